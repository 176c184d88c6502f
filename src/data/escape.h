// The region outside which an orbit of the task `field` has escaped.
#pragma once

#include "data/sampler.h"

// Returns an interval for each coordinate, or null on an error. It depends on neither the seed nor the
// sample counts of `spec`.
[[nodiscard]] const Interval *escape_create_bounds(Arena *arena, const System *system, const DataSpec *spec,
                                                   Error *error);
