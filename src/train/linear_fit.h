// The least-squares parameters of the model linear.
#pragma once

#include "train/tiled_samples.h"

// Sets the tensors A and b in `parameters` to the minimiser of the squared error on `samples`: the one of
// least norm if there are several, and NaN if LAPACK fails.
void linear_fit_parameters(Arena *arena, const Model *model, const TiledSamples *samples, Target target,
                           double *parameters);
