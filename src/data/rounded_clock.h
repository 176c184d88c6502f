// The detection of a uniform clock that was rounded, such as 30 frames a second written with two decimals.
#pragma once

#include "data/trajectories.h"

// If the steps are uneven only because the times were rounded, replaces each step that is not a gap by the
// step of the uniform grid, and returns the unit of the times' last digit. Otherwise returns 0.
double rounded_clock_restore_steps(Trajectories *trajectories);
