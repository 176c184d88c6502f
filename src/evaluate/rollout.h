// Rollouts of a trained model from the initial states of true orbits, and their metrics.
#pragma once

#include "base/array.h"
#include "evaluate/metric_inputs.h"
#include "evaluate/metrics.h"

typedef struct {
    Array states; // `rollout` [orbits, points, dimension]; NaN from where a rollout diverges
    // `rollout_errors` [orbits, points, columns]: the RMS error, the true invariants, and the learned energy
    // if the model has one. The attribute `columns` names them.
    Array errors;
} RolloutArrays;

// Sets the entries of `metrics` from METRIC_FIRST_OF_ROLLOUTS that apply; they must be NaN on entry.
// `true_orbits` must have at least one orbit.
RolloutArrays metrics_evaluate_rollouts(Arena *arena, const MetricInputs *inputs, const Orbits *true_orbits,
                                        double metrics[METRIC_COUNT]);
