// A trained model in the data's units. It is not thread-safe, and allocates only in predictor_create. States
// are [count, dimension].
#pragma once

#include "models/model.h"
#include "models/normalisation.h"
#include "models/trajectory_model.h"

#include <stdatomic.h>

typedef struct Predictor Predictor;

typedef enum { DIRECTION_FORWARD, DIRECTION_INVERSE } Direction;

// State k uses step size `per_sample[k]`, or `uniform` if `per_sample` is null. A fixed-time map ignores
// both.
typedef struct {
    const double *per_sample;
    double uniform;
    // [count, 2, inputs and parameters], at the start and the end of each step; null if the model has none.
    const double *covariates;
} StepSizes;

// A rollout has `step_count` + 1 points on each orbit. Point k of orbit j is the state at index
// j `orbit_stride` + k `point_stride` of a buffer, so the strides count states.
typedef struct {
    size_t orbit_count, step_count;
    size_t orbit_stride, point_stride;
    // The time of each point, indexed like the states; or null for steps of size `uniform_step`.
    const double *times;
    double uniform_step;
    // For a model with inputs or parameters, one of these is set: both kinds at each point, indexed like the
    // states, or the parameters of each orbit.
    const double *covariates, *orbit_parameters;
    Direction direction;
    const atomic_bool *stop; // Once it is set, the remaining points are not written. It may be null.
} PredictorRollout;

// `parameters` must outlive the predictor. Returns null if `parameter_count` differs from the model's.
[[nodiscard]] Predictor *predictor_create(Arena *arena, const ModelConfig *config, const double *parameters,
                                          size_t parameter_count, Error *error);

// Advances each state by one step; a vector field is integrated. `images` may alias `states`. An image is NaN
// if its orbit becomes stiff or singular, or if the iteration for the inverse does not converge.
void predictor_step(Predictor *predictor, const double *states, StepSizes steps, Direction direction,
                    double *images, size_t count);
// Fills points 1 to `step_count` of each orbit in `states` from point 0. Each point is a step from the
// previous one, except that a flow with `times` reaches each point in one step from point 0.
void predictor_compute_rollout(Predictor *predictor, const PredictorRollout *rollout, double *states);
// Sets `jacobians` [count, dimension, dimension] for the forward step, with a row for each image coordinate.
void predictor_compute_jacobians(Predictor *predictor, const double *states, StepSizes steps,
                                 double *jacobians, size_t count);
// Sets `velocities` to dx/dt. The model must be a vector field, and no trajectory model.
void predictor_compute_field(Predictor *predictor, const double *states, double *velocities, size_t count);
// Sets `energies` [count]. Returns false if the model has no learned energy: node, or a fixed-time map.
bool predictor_compute_energy(Predictor *predictor, const double *states, double *energies, size_t count);

// Returns the smallest singular value of the linear systems that the model solves at `states`; NaN if none.
double predictor_compute_min_singular_value(Predictor *predictor, const double *states, StepSizes steps,
                                            size_t count);
Normalisation predictor_get_normalisation(const Predictor *predictor);
// Returns null if the model was trained on pairs of states or on derivatives.
const TrajectoryModel *predictor_find_trajectory_model(const Predictor *predictor);
const Model *predictor_get_model(const Predictor *predictor);
