// The steps of a run that only the model formula has.
#pragma once

#include "models/predictor.h"
#include "run/run.h"
#include "shooting/fit.h"
#include "train/problem.h"

// Sets the parameters of `problem` by regression on the training pairs, or on a noisy recording's rows.
// `stop` may be null.
[[nodiscard]] bool formula_fit_pairs(Arena *arena, const Settings *settings, const Dataset *dataset,
                                     const Problem *problem, const atomic_bool *stop, Error *error);
// Fits `model` to the standardised `series`, from its current terms if it has any.
[[nodiscard]] bool formula_fit_trajectories(Arena *arena, const Settings *settings,
                                            const TrajectoryModel *model, const Series *series,
                                            const ShootingSpec *spec, Error *error);
// Sets the formula's columns and parameter_count in `result`. `predictor` was created from `parameters`.
void formula_fit_describe(Arena *arena, const Settings *settings, const Predictor *predictor,
                          const double *parameters, RunResult *result);
// Returns the cost of formula_fit_pairs.
RunEstimate formula_fit_estimate_cost(const Settings *settings, double pair_count);
