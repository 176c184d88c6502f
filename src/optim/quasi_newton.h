// The iteration that the quasi-Newton methods share. A method supplies only the search direction.
#pragma once

#include "base/state_stream.h"
#include "optim/objective.h"

// The last step that the line search accepted. Each vector has `size` entries.
typedef struct {
    int size;
    double *gradient;              // The gradient after the step.
    double *s, *y;                 // The changes of `w` and of the gradient.
    double length;                 // `s` is this multiple of the search direction.
    double directional_derivative; // The gradient before the step times `s`.
} AcceptedStep;

// Both functions write the next search direction to `direction`. `context` is the method's state.
typedef struct {
    // Resets the inverse Hessian to the identity, and reads only the size and the gradient of `step`.
    void (*reset_hessian)(void *context, const AcceptedStep *step, double *direction);
    // Updates the inverse Hessian with `step`.
    void (*update_hessian)(void *context, const AcceptedStep *step, double *direction);
} QuasiNewtonOps;

typedef struct {
    size_t iteration_count, max_iteration_count;
    bool should_restart; // No step is accepted yet, or the last line search failed.
    double
        initial_length; // The first trial of a line search, except after a restart. A method may change it.
    AcceptedStep last_step;
    double *direction, *trial_w, *trial_gradient; // [size], scratch.
} QuasiNewtonState;

QuasiNewtonState quasi_newton_create_state(Arena *arena, size_t size, size_t max_iteration_count);

// Updates `w` for the remaining iterations of `state`, and observes the value after each. Returns early, at
// the last accepted `w`, if the observer stops it or the line search fails after a restart. A later call with
// that `w` resumes there.
void quasi_newton_minimise(QuasiNewtonState *state, const QuasiNewtonOps *ops, void *context,
                           const Objective *objective, double *w);

// Saves or restores `state` as it is when the observer is called.
void quasi_newton_transfer_state(StateStream *stream, QuasiNewtonState *state);
