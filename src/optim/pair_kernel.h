// Arithmetic on the vectors that L-BFGS stores. Sums are in double precision, whatever the stored type.
#pragma once

#include "backends/backend.h"

#include <stddef.h>

// Each vector has `size` entries, and `stored` has `value_bytes` for each.
typedef struct {
    size_t value_bytes;
    void (*store_vector)(int size, const double *x, void *stored);
    double (*compute_dot)(int size, const void *stored, const double *x);
    void (*add_multiple)(int size, double factor, const void *stored, double *x); // x += factor stored
} PairOps;

BACKEND_DECLARE(PairOps, float_pair_ops);
