// Equations with their weights and noise levels, in standardised units. A model is not thread-safe.
#pragma once

#include "shooting/propagator.h"
#include "shooting/state_fitter.h"

typedef struct {
    Equations *equations;
    int n, weight_count;
    double *weights;                  // [weight_count]; see propagator_count_weights
    WeightPrior *priors;              // [weight_count]
    double noise[2 * MAX_SHOOTING_N]; // the standard deviation of each output
    // This many consecutive residuals hold the information of an independent one, so the penalties of the
    // priors are multiplied by it.
    double correlation_length;
    double max_step;         // of the Runge-Kutta method
    double segment_duration; // that of the longest segments that the fit could follow
    const PropagatorOps *ops;
    Propagator *propagator;
} ShootingModel;

// Returns a model with the initial weights of `equations`, and the readout p = dq/dt.
ShootingModel *shooting_model_create(Arena *arena, Equations *equations, int n);
// Sets the readout, and its prior mean, to a regression of p on estimates of dq/dt, if `series` has p.
void shooting_model_initialise_readout(ShootingModel *model, const Series *series);
// Returns the geometric mean of the noise levels.
double shooting_model_compute_mean_noise(const ShootingModel *model, int output_count);
// The simulator refers to `model`, and uses its current weights.
Simulator shooting_model_get_simulator(ShootingModel *model);
// Returns the row-major [n, n + 1] affine map from the recorded p to the second half of the state: a matrix,
// with the offsets in its last column. Returns null if there is no such map.
const double *shooting_model_invert_readout(Arena *arena, const ShootingModel *model);
