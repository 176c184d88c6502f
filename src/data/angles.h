// Periodic coordinates: the key `angles`, the detection of wrapped angles, and their unwrapping.
#pragma once

#include "data/trajectories.h"

#include <math.h>

constexpr double RADIAN_PERIOD = 2 * M_PI;

// Parses the key `angles`, which is "none" or a list such as "q1 q2:360", into `periods` [position_count]. An
// angle without a period gets 2 pi. The entries of other coordinates are not changed.
[[nodiscard]] bool angles_parse(const char *string, int position_count, double *periods, Error *error);
// Returns the key `angles` for `periods` [position_count], or "" if all are 0.
const char *angles_format(Arena *arena, const double *periods, int position_count);

// Fills `periods` [position_count], which must be zeroed, from the key `angles`, or by detection if that is
// null or "". Then removes the jumps of each angle from the states, and adds their number to `wrap_count`.
[[nodiscard]] bool angles_unwrap(Trajectories *trajectories, const GapInfo *gaps, const char *angles,
                                 int position_count, double *periods, size_t *wrap_count, Error *error);
