// A model with its initial parameters, and its losses on a dataset.
#pragma once

#include "train/loss.h"

typedef struct {
    ModelConfig model; // problem_create chooses its `substep_count`
    uint64_t seed;     // of the initial parameters
    double norm;       // of the training loss
    int thread_count;
    // If not null, all parameters of the model. Their normalisation is kept, since their meaning depends on
    // it.
    const double *initial_parameters;
} ProblemSpec;

typedef struct {
    const Model *model;
    double *parameters;
    Loss *loss;
    LossTerms train;      // normalised except on a built-in system, so that the user's units do not matter
    LossTerms validation; // the normalised mean squared error; `samples` is null except on a recording
    LossTerms test;       // always the mean squared error in the user's units
} Problem;

Problem problem_create(Arena *arena, const ProblemSpec *spec, const Dataset *dataset);
