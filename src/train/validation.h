// Samples that are held out of training, and the selection of parameters by their loss.
#pragma once

#include "train/loss.h"

typedef struct {
    LossTerms terms;
    size_t parameter_count;
    double *selected_parameters; // [parameter_count]
    double min_loss;
    double tolerance; // a later loss is selected if it exceeds `min_loss` by at most this fraction
} Validation;

// Returns a Validation that selects the parameters of the lowest loss on `terms`.
Validation *validation_create(Arena *arena, LossTerms terms, size_t parameter_count);

// Moves the last tenth of the samples of `train` to a new Validation, whose tolerance is their sampling
// error. With fewer than ten samples, it returns null and leaves `train` unchanged.
Validation *validation_hold_out(Arena *arena, LossTerms *train, size_t parameter_count);

// Selects `w` if `loss`, its validation loss, is within the tolerance of the minimum so far. Returns whether
// it did.
bool validation_select(Validation *validation, const double *w, double loss);
