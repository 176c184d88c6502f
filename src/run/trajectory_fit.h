// The steps of a run that use a recording as whole trajectories.
#pragma once

#include "base/array.h"
#include "evaluate/metric_inputs.h"
#include "evaluate/metrics.h"
#include "run/run.h"
#include "shooting/series.h"

// The run array with window_error and validation_mse, from before the validation rows joined the fit.
constexpr char HELD_OUT_ARRAY_NAME[] = "held_out_errors";

// Returns the training rows of a recording of even dimension, in its own units.
Series trajectory_fit_view_training_rows(const struct Recording *recording);

// Fits a model that has `create_equations` to the training rows, evaluates it on the validation rows, and
// fits it again to both. Adds `parameters`, `loss`, `test_loss` and NOISE_ARRAY_NAME and HELD_OUT_ARRAY_NAME
// to `arrays`. With a checkpointer, it also returns false if it was stopped.
[[nodiscard]] bool trajectory_fit_run(Arena *arena, const Settings *settings, const Dataset *dataset,
                                      const RunOptions *options, ArrayList *arrays, Error *error);

// Sets window_error for any model of a recording with canonical pairs and n up to MAX_SHOOTING_N. If `arrays`
// has the held-out errors, they replace both it and validation_mse.
void trajectory_fit_evaluate(Arena *arena, const Settings *settings, const MetricInputs *inputs,
                             const ArrayList *arrays, double metrics[METRIC_COUNT]);

// Returns the flops of a formula's fit to the trajectories of `recording`.
double trajectory_fit_estimate_formula_flops(const struct Recording *recording, double term_count);
// Returns the floating-point operations and the memory that the fit needs.
RunEstimate trajectory_fit_estimate_cost(const Settings *settings);
