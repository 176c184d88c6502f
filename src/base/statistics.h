// Statistics of samples.
#pragma once

#include <stddef.h>

// Sorts `values` in ascending order. No value may be NaN.
void statistics_sort_values(double *values, size_t count);
// Sorts `values` in place. `count` must be at least 1, and no value may be NaN.
double statistics_compute_median(double *values, size_t count);
// Returns the population standard deviation of `count` values that are `stride` apart.
double statistics_compute_standard_deviation(const double *values, size_t count, size_t stride);
