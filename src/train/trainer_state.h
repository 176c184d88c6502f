// The state of a training run, and its checkpoints.
#pragma once

#include "base/checkpointer.h"
#include "optim/adam.h"
#include "optim/broyden.h"
#include "optim/lbfgs.h"
#include "train/history.h"
#include "train/penalty.h"
#include "train/problem.h"
#include "train/sample_schedule.h"
#include "train/training_spec.h"
#include "train/validation.h"

// At most one of these is set: the state of the optimiser that is running.
typedef struct {
    AdamState *adam;
    LbfgsState *lbfgs;
    BroydenState *broyden;
} ActiveOptimiser;

typedef struct {
    Arena *arena;
    const TrainingSpec *spec;
    const Problem *problem;
    const atomic_bool *stop;
    size_t trained_count;
    double *trial_parameters; // the optimiser's `w`, followed by the fixed parameters
    LossTerms train;          // excludes the samples of `validation`
    Validation *validation;   // null if no samples are held out
    Validation *best;         // selects among all steps on a recording's validation set; otherwise null
    History history;

    TiledSamples batch;
    size_t *sample_indices; // a permutation of the samples of `train`; the batch is its prefix
    Random batch_random;

    Penalty penalty;
    SampleSchedule schedule;
    TiledSamples subset; // the samples of the open window of `schedule`

    Phase phase;
    size_t phase_step_counts[PHASE_COUNT]; // of the phases before `phase`
    size_t phase_first_step;               // the index in `history` at which `phase` began
    bool is_refitting;                     // the penalised phase has reached its steps on all samples
    bool has_rewound; // those steps began at parameters that were selected more than a window earlier
    ActiveOptimiser optimiser;

    Checkpointer *checkpointer; // may be null
    bool is_resuming;           // the optimiser's part of a checkpoint has yet to be restored
    bool has_stopped;           // by the stop flag, or by a checkpoint that does not fit
} Trainer;

// Restores all of the checkpointer's state, if it has one, except the optimiser's.
void trainer_state_restore(Trainer *trainer);
// Makes the new `optimiser` the active one, and restores it if the trainer is resuming.
void trainer_state_start_optimiser(Trainer *trainer, ActiveOptimiser optimiser);
// Reports the progress, and saves the state if that is due. Returns false once the trainer has stopped.
bool trainer_state_update_checkpoint(Trainer *trainer, const char *phase_name);
