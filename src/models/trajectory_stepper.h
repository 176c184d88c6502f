// Steps observed states (q, p) with a model whose own state is partly latent: it fits the latent state to
// each observed one, and integrates from there.
#pragma once

#include "models/trajectory_model.h"

typedef struct TrajectoryStepper TrajectoryStepper;

// `model` must outlive the stepper.
TrajectoryStepper *trajectory_stepper_create(Arena *arena, const TrajectoryModel *model);
// Sets `images` from `states`, both [count, 2n] in the data's units, for at most TILE states. `steps` is
// [count], and may be negative. `covariates` [count, 2, covariate count] holds the inputs and parameters at
// the start and at the end of each step; it may be null if there are none. `images` may alias `states`.
void trajectory_stepper_advance(TrajectoryStepper *stepper, const double *states, const double *steps,
                                const double *covariates, double *images, size_t count);
