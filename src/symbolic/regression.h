// Fits a sparse formula to pairs of states: Gauss-Newton through the flow, alternating with the selection of
// terms on the linearised problem.
#pragma once

#include "base/task_control.h"
#include "symbolic/term_library.h"

// Parameter vectors store these values.
typedef enum {
    FORMULA_FIT_EXACT,       // The residual is at the level of rounding errors.
    FORMULA_FIT_NOISE,       // No structure was detected in the residual.
    FORMULA_FIT_APPROXIMATE, // The library does not contain the system.
    FORMULA_FIT_COUNT,
} FormulaFit;

typedef struct {
    const TermLibrary *library;
    size_t count;
    const double *x, *t, *y; // `y` follows `x` after the time `t`. States are [count, 2n].
    const double *scales;    // [2n]: the size of each coordinate
    const atomic_bool *stop; // Once it is set, the result is incomplete. It may be null.
} RegressionProblem;

typedef struct {
    double *coefficients; // [library->count]; 0 for a term that is not kept
    double max_step;      // the collocation step of the fit
    FormulaFit fit;
} RegressionResult;

// Fails if a term is not finite on the pairs.
[[nodiscard]] bool regression_fit_pairs(Arena *arena, const RegressionProblem *problem,
                                        RegressionResult *result, Error *error);
// Returns the approximate number of floating-point operations of a fit.
double regression_estimate_flops(const TermLibrarySpec *spec, double pair_count);
