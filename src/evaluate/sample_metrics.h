// The metrics that are computed from the training, validation and test samples.
#pragma once

#include "evaluate/metric_inputs.h"
#include "evaluate/metrics.h"

// Sets the entries of `metrics` before METRIC_FIRST_OF_ROLLOUTS that apply to the model.
void metrics_evaluate_samples(Arena *arena, const MetricInputs *inputs, double metrics[METRIC_COUNT]);
// Of the dataset, this needs only the validation set.
double metrics_compute_validation_mse(Arena *arena, const MetricInputs *inputs);
