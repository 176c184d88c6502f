// Exposes each back end's kernels to the tests, since the library does not export them.
#pragma once

#include "backends/backend.h"
#include "backends/tile.h"

constexpr int ELEMENTARY_FUNCTION_COUNT = 4;
constexpr int PROBE_MAX_N = 8;

typedef struct {
    // Sets the four rows of `y` to tanh, exp, sin and cos of the row `x`.
    void (*evaluate_elementary)(const Row *x, Row *y);
    // Solves A x = b and A' x_transposed = b, for `n` up to PROBE_MAX_N.
    void (*solve_systems)(int n, const Row *a, const Row *b, Row *x, Row *x_transposed);
    double (*compute_min_singular_value)(const Row *a, int n, double upper_bound, Row *scratch);
} KernelProbe;

BACKEND_DECLARE(KernelProbe, kernel_probe);
