// The input of the trainer.
#pragma once

#include <stddef.h>
#include <stdint.h>

// The phases run in this order. Each has a row in the table of trainer.c.
typedef enum { PHASE_ADAM, PHASE_LBFGS, PHASE_BROYDEN, PHASE_COUNT } Phase;

typedef struct {
    size_t step_counts[PHASE_COUNT]; // a phase with 0 steps is skipped
    double learning_rate, final_learning_rate;
    double max_gradient_norm;                   // Adam clips longer gradients; 0 disables clipping
    double weight_decay;                        // Adam adds this multiple of the parameters to the gradient
    size_t batch_size;                          // the samples in an Adam step; 0 for all
    double norm;                                // see LossTerms
    uint64_t seed;                              // of the initial parameters and the batches
    size_t max_segment_length, iteration_count; // See ShootingSpec.
    const double *initial_parameters;           // if not null, all parameters, in place of random ones
} TrainingSpec;
