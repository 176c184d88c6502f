// The exact flow of Phi(I) for n commuting integrals I: the flow of each I_j for the time theta_j, where
// theta = h grad Phi(I) is constant along the way (Lemma 1 of the main paper).
#pragma once

#include "layers/stage.h"
#include "potentials/potential.h"

typedef struct Flow Flow;

// The methods of one kind of integral. They read I and theta from the Flow. `finish_gradient` is optional.
typedef struct {
    size_t flow_bytes; // the size of the struct whose first member is the Flow
    double sign;       // the generator is sign Phi(I)
    // If I is q or p itself, this returns those rows, and `compute_integrals` and `compute_integrals_bar` are
    // null.
    Row *(*select_integrals)(State x);
    void (*compute_integrals)(Flow *self, const EvalContext *context, State x);
    State (*apply_flow)(Flow *self, const EvalContext *context, State x);
    // Updates `x_bar` at fixed theta. Returns theta_bar, which it may store in `scratch` [n rows].
    const Row *(*apply_flow_bar)(Flow *self, const EvalContext *context, State x, State x_bar, Row *scratch);
    void (*compute_integrals_bar)(Flow *self, const EvalContext *context, State x, const Row *integrals_bar,
                                  State x_bar);
    void (*finish_gradient)(Flow *self, const EvalContext *context);
} IntegralOps;

struct Flow {
    Stage stage;
    const IntegralOps *ops;
    Potential *potential;
    Row *integrals, *theta; // n rows each; `apply_flow` may overwrite `theta`
    State output;
};

// Appends the flow of `potential` as a zeroed struct of `ops->flow_bytes`. The flow uses the first 2n rows of
// SCRATCH_LAYER.
Flow *chain_add_flow(Chain *chain, const IntegralOps *ops, Potential *potential);
