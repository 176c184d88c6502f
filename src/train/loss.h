// The loss of a model on tiled samples, and its gradient. The tiles form chunks whose sums are added in a
// fixed order, so the result's bits do not depend on the thread count.
#pragma once

#include "train/tiled_samples.h"

typedef struct Loss Loss;

// The first thread uses `model`, which was created from `config`; each other thread gets its own model.
// Series are fitted to `probe`; if it is null, every potential is evaluated directly.
Loss *loss_create(Arena *arena, const ModelConfig *config, Model *model, const TiledSamples *probe,
                  int thread_count);

typedef struct {
    const TiledSamples *samples;
    const double *scales; // [dimension]: the factor on each coordinate's error
    double norm;
} LossTerms;

// Returns (mean of |error|^norm)^(2 / norm). Fills `gradient` [trained parameters] unless it is null.
double loss_evaluate(Loss *loss, LossTerms terms, const double *parameters, double *gradient);
