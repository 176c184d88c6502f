// Adam (Kingma and Ba, 2015), with gradient clipping and an exponentially decaying learning rate.
#pragma once

#include "base/state_stream.h"
#include "optim/objective.h"

// The revision is part of a run's id. Increment it when the method's mathematics changes.
constexpr int ADAM_REVISION = 1;

typedef struct {
    size_t step_count;
    double rate;         // The learning rate of the first step.
    double final_rate;   // The learning rate would reach this value at step `step_count`.
    double clip;         // The maximum norm of the gradient; 0 disables clipping.
    double weight_decay; // This multiple of `w` is added to the gradient before clipping.
} AdamSpec;

typedef struct {
    AdamSpec spec;
    size_t step_index;                            // The index of the next step.
    double *first_moment, *second_moment;         // [size], without bias correction.
    double first_decay_power, second_decay_power; // Each decay rate to the power `step_index`.
    double *gradient;                             // [size], scratch.
} AdamState;

// Returns the state before the first step, for an objective of `size` variables.
AdamState adam_create_state(Arena *arena, size_t size, AdamSpec spec);

// Updates `w` for the remaining steps of `state`. Observes the value before each step, and returns without
// taking that step if the value is not finite or the observer stops it. A later call resumes there.
void adam_minimise(AdamState *state, const Objective *objective, double *w);

// Saves or restores `state` as it is before an evaluation. `size` is that of adam_create_state.
void adam_transfer_state(StateStream *stream, AdamState *state, size_t size);
