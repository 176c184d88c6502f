// An evaluator is a model's workspace. Each call acquires its own, so that threads evaluate concurrently.
#pragma once

#include "archive/array_group.h"
#include "base/array.h"
#include "base/serialise.h"
#include "models/predictor.h"
#include "settings/keys.h"
#include "settings/settings.h"
#include "symsweep.h"

#include <pthread.h>

typedef struct Evaluator {
    struct Evaluator *next;
    Arena arena; // The evaluator itself is allocated from this.
    Predictor *predictor;
    Predictor *stepped_predictor; // It is `predictor`, except that a formula takes any step even as a map.
    System *system;               // It is null if the model was trained on a recording, or resized.
    double *invariants;           // The shape is [TILE, invariant_count].
    double *states;               // The shape is [TILE, dimension].
} Evaluator;

struct symsweep_model {
    Arena arena; // The model itself is allocated from this.
    symsweep_info info;
    const char *const *key_values;
    Settings settings;
    Bytes encoded; // The model is decoded from these bytes, and its strings point into them.
    SummaryRow row;
    Bytes groups[ARRAY_GROUP_COUNT]; // These are the run's stored arrays, from array_list_encode.
    const Array *parameters, *training_range;
    const Array *parameter_range; // The shape is [2, parameter_count]. It is null without parameter columns.
    double *bounds;               // The shape is [2, dimension]: `training_range`, widened by a margin.
    pthread_mutex_t mutex;        // This protects `idle_evaluators`.
    Evaluator *idle_evaluators;
};

// Returns an idle evaluator, or creates one. Returns null on failure.
Evaluator *evaluator_pool_acquire(symsweep_model *model, symsweep_error *error);
void evaluator_pool_release(symsweep_model *model, Evaluator *evaluator);
// Frees the evaluators, all of which must have been released.
void evaluator_pool_free(symsweep_model *model);
