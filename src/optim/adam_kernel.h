// Adam's element-wise update. It is vectorised because it is a large part of a step with few samples.
#pragma once

#include "backends/backend.h"

#include <stddef.h>

constexpr double ADAM_FIRST_DECAY = 0.9;
constexpr double ADAM_SECOND_DECAY = 0.999;

typedef struct {
    size_t size;
    double *first_moment, *second_moment; // [size], updated in place.
    double gradient_scale;                // The clipping factor.
    double rate;                          // The learning rate times the first moment's bias correction.
    double second_correction;             // The second moment's bias correction.
} AdamUpdate;

typedef struct {
    void (*apply_update)(const AdamUpdate *update, const double *gradient, double *w);
} AdamOps;

BACKEND_DECLARE(AdamOps, adam_ops);
