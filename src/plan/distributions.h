// uniform(a,b), loguniform(a,b) and randint(a,b) in a grid's values, and the trials that sample them.
#pragma once

#include "plan/sweep_file.h"

// Sets `trial_count` to the value of `trials`, or to 0 if `grid` has no distribution.
[[nodiscard]] bool distributions_count_trials(const Grid *grid, size_t *trial_count, Error *error);
bool axis_has_distribution(const Axis *axis);
// Sets `trial` to `grid` with each distribution replaced by its value at Sobol point `trial_index`. The axes
// that had one are canonicalised, and the others are shared with `grid`.
[[nodiscard]] bool distributions_sample_grid(Arena *arena, const Grid *grid, size_t trial_index, Grid *trial,
                                             Error *error);
