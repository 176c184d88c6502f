// The range of each coordinate in a model's training data, which symsweep_check_orbits compares states with.
#pragma once

#include "library/evaluator_pool.h"

#define TRAINING_RANGE_NAME "training_range"

// Returns the array TRAINING_RANGE_NAME of shape [2, dimension]: the minima, then the maxima. They are
// infinite if `dataset` has no training samples.
Array training_range_compute(Arena *arena, const Settings *settings, const ArrayList *dataset);
// Returns the array for a ring of `site_count` sites, each of which has the range of all sites of `range`.
Array training_range_resize(Arena *arena, const Array *range, size_t site_count);
// Sets `model->bounds` from `model->training_range`.
void training_range_set_bounds(symsweep_model *model, const Predictor *predictor);
