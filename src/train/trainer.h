// Trains one model through the phases of a TrainingSpec.
#pragma once

#include "base/array.h"
#include "base/checkpointer.h"
#include "base/task_control.h"
#include "train/problem.h"
#include "train/training_spec.h"

typedef struct {
    Array parameters, loss, test_loss;
    bool is_complete;
} TrainingResult;

// Updates `problem->parameters` in place. Returns an incomplete result once `stop` is set, or if the state
// that `checkpointer` resumes does not fit. Both may be null.
TrainingResult trainer_run(Arena *arena, const TrainingSpec *spec, const Problem *problem,
                           const atomic_bool *stop, Checkpointer *checkpointer);

// Returns the revisions of the optimisers that `spec` uses, as in "adam1 lbfgs1", for the run's id.
const char *trainer_format_revisions(Arena *arena, const TrainingSpec *spec);

// Estimates, for scheduling.
typedef struct {
    double step_count;
    double gradient_count;  // single-sample gradients; a loss without a gradient counts as half of one
    double optimiser_flops; // excludes the model's arithmetic
    double optimiser_bytes;
} TrainingCost;

TrainingCost trainer_estimate_cost(const TrainingSpec *spec, size_t parameter_count, double train_count,
                                   double test_count);
