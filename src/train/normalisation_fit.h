// Chooses the normalisation of a model from its training samples.
#pragma once

#include "train/tiled_samples.h"

// Returns the values of the tensor `units` (models/normalisation.h), under which the states and their
// derivatives are of order one. They are the identity if the model has no normalisation.
const double *normalisation_fit(Arena *arena, const ModelConfig *config, const Samples *samples,
                                Target target);

typedef struct {
    size_t dimension;
    Target target;
    const double *box_centre, *box_half_width; // Each is [dimension], or null for a recording.
    bool has_equal_areas;                      // Every pair (q_i, p_i) gets the same product of scales.
} CommonScaleSpec;

// Returns scales [dimension] that depend on no model, so that they can weight the errors of all models alike.
// A coordinate that is constant or holds only rounding errors takes its scale from the others.
const double *normalisation_fit_common_scales(Arena *arena, const Samples *samples, CommonScaleSpec spec);
