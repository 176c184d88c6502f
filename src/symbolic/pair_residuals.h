// The weighted residuals of a formula on pairs of states, and their linearisation in its coefficients. The
// Jacobian is reduced tile by tile, so it is never stored whole.
#pragma once

#include "symbolic/collocation.h"
#include "symbolic/regression.h"

typedef struct {
    const RegressionProblem *problem;
    size_t dimension;
    double *weights; // [dimension]: the factor on each coordinate's residual
    double max_step; // of the collocation
} PairResiduals;

// The upper triangle R of the QR factorisation of [Jacobian, residual], column-major with `size` rows.
typedef struct {
    size_t size; // It is the number of terms plus 1.
    double *values;
} TriangularSystem;

// Sets `images` [count, dimension] to the flow of the formula with `coefficients`; NaN where it diverges.
void pair_residuals_predict(const PairResiduals *residuals, const double *coefficients, double *images);
// Returns the weighted sum of the squares of `a` - `b`, which are [count, dimension]. NaN gives infinity.
double pair_residuals_sum_squares(const PairResiduals *residuals, const double *a, const double *b);

// Linearises at `coefficients` in the directions `terms` [term_count], which are velocities. If
// `coefficients` is null, the model is the implicit midpoint rule, which is linear, and is linearised at 0.
TriangularSystem pair_residuals_linearise(Arena *arena, const PairResiduals *residuals,
                                          const double *coefficients, const Program *const *terms,
                                          size_t term_count);
