// The estimation of velocities from recorded positions.
#pragma once

#include "data/trajectories.h"

// Doubles the dimension of `trajectories` by appending dq/dt to each state: the derivative of the
// least-squares parabola through the five nearest rows that no gap separates from it. With two such rows it
// is their difference quotient, and with one it is 0.
void velocities_append_estimates(Arena *arena, Trajectories *trajectories, const GapInfo *gaps);
