// The limited-memory BFGS method.
#pragma once

#include "optim/pair_kernel.h"
#include "optim/quasi_newton.h"

// The revision is part of a run's id. Increment it when the method's mathematics changes.
constexpr int LBFGS_REVISION = 1;

// The recursion is limited by memory bandwidth, so pairs that are rounded to float halve its time.
typedef enum { PAIRS_IN_DOUBLE, PAIRS_IN_FLOAT } PairPrecision;

typedef struct {
    void *s, *y;  // [size], as in AcceptedStep, in the type of `pair_ops`.
    double sy;    // Their inner product.
    double alpha; // Scratch for the two-loop recursion.
} CurvaturePair;

typedef struct {
    QuasiNewtonState iteration;
    const PairOps *pair_ops;
    CurvaturePair *pairs; // A ring buffer: pair k is at index k % `pair_capacity`.
    size_t pair_capacity;
    size_t pair_count; // The number of pairs since the last restart, including those overwritten.
} LbfgsState;

// Returns the state before the first iteration. The method keeps the last `history_length` > 0 pairs.
LbfgsState lbfgs_create_state(Arena *arena, size_t size, size_t max_iteration_count, size_t history_length,
                              PairPrecision precision);

// Updates `w` as quasi_newton_minimise describes.
void lbfgs_minimise(LbfgsState *state, const Objective *objective, double *w);

// Saves or restores `state` as it is when the observer is called.
void lbfgs_transfer_state(StateStream *stream, LbfgsState *state);
