// A dense self-scaled Broyden method with Al-Baali's choice of parameters.
#pragma once

#include "optim/quasi_newton.h"

// The revision is part of a run's id. Increment it when the method's mathematics changes.
constexpr int BROYDEN_REVISION = 2;

constexpr int BROYDEN_MAX_PENDING_COLUMNS = 64;

// The inverse Hessian is H = scale (dense + A A' - B B'). Updates accumulate in the columns of A and B and
// are applied by level-3 BLAS calls, so most iterations read `dense` once and do not write it.
typedef struct {
    QuasiNewtonState iteration;
    double scale;
    double *dense; // [size, size], column-major; only the lower triangle is used.
    // [size, BROYDEN_MAX_PENDING_COLUMNS], column-major. A is its first `added_count` columns, and B is its
    // last `subtracted_count` columns.
    double *pending;
    int added_count, subtracted_count;
    double *hg, *hy;    // [size]: H times the gradient, and H times y.
    bool is_step_stale; // The objective has changed since `iteration.last_step`.
} BroydenState;

typedef struct {
    double theta; // The member of the Broyden family: 0 is BFGS and 1 is DFP.
    double phi;   // The same member, as the weight in the update of the inverse Hessian.
    double tau;   // The update divides the old inverse Hessian by it.
} BroydenScaling;

// Returns Al-Baali's parameters for `b` = s' H^-1 s / s'y and `h` = y' H y / s'y. They satisfy tau theta
// <= 1.
BroydenScaling broyden_compute_scaling(double b, double h, int size);

// Returns the state before the first iteration. It holds more than `size`^2 doubles.
BroydenState broyden_create_state(Arena *arena, size_t size, size_t max_iteration_count);

// Updates `w` as quasi_newton_minimise describes.
void broyden_minimise(BroydenState *state, const Objective *objective, double *w);

// Prepares `state` for a call of broyden_minimise with a similar objective, or from another `w`. The inverse
// Hessian is kept, without the update by the last step.
void broyden_discard_last_step(BroydenState *state);

// Saves or restores `state` as it is when the observer is called.
void broyden_transfer_state(StateStream *stream, BroydenState *state);
