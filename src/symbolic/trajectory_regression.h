// Fits a sparse formula to noisy trajectories: multiple shooting with the kept terms, alternating with the
// selection of terms on the problem that is linearised in all of them.
#pragma once

#include "shooting/fit.h"
#include "symbolic/regression.h"

typedef struct {
    const TermLibrary *library;
    const Series *series; // It is standardised, by `units`.
    const SeriesUnits *units;
    ShootingSpec shooting;
} TrajectoryProblem;

// `model` has the library's equations, whose weights are the coefficients in the user's units. The fit starts
// from its terms, or from all if it has none, and sets its weights, noise and steps. Fails if a term is not
// finite on the rows.
[[nodiscard]] bool trajectory_regression_fit(const TrajectoryProblem *problem, ShootingModel *model,
                                             FormulaFit *fit, Error *error);
