// Tests for NaN and infinity.
#pragma once

#include <math.h>
#include <stddef.h>

static inline bool are_all_finite(const double *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!isfinite(values[i]))
            return false;
    return true;
}

// Maps a failed computation's NaN to infinity, so that it compares as the largest error.
static inline double replace_nan_with_infinity(double value) {
    return isnan(value) ? INFINITY : value;
}
