// Integrates segments by the classical Runge-Kutta method, one in each lane of a vector, and propagates their
// sensitivities. Inputs are linear between rows.
#pragma once

#include "shooting/equations.h"

#include <stdatomic.h>

// Residuals follow Student's t distribution with this many degrees of freedom, so outliers have little
// weight.
constexpr double STUDENT_DEGREES = 8;
// The standard deviation of Gaussian noise is this multiple of the scale that is fitted to it.
constexpr double STUDENT_SCALE_TO_DEVIATION = 1.11;
// A standardised residual beyond this, or NaN, belongs to a diverged segment and has a constant cost.
constexpr double MAX_RESIDUAL = 1e3;

typedef struct Propagator Propagator;

// The weights are those of the equations, then the readout [n, n + 1]: row i is row i of C and then d_i, in
// p = C dq/dt + d.
static inline int propagator_count_weights(const Equations *equations, int n) {
    return equations->weight_count + (equations->is_state_observed ? 0 : n * (n + 1));
}

typedef struct {
    const double *weights;
    double max_step; // of the Runge-Kutta method
    const Series *series;
    SegmentList segments;
    const double *initial_states; // [segment, 2n]
    const atomic_bool *stop;      // Once it is set, the results are incomplete. It may be null.
} PropagatorPass;

// J is the Jacobian of the residuals r in a segment's initial state and the W weights that are not frozen.
// Its rows and r are divided by the noise, and reweighted for Student's distribution.
typedef struct {
    // [W + 1, W + 1], column-major: the lower triangle of the sum of [J_weights r]' [J_weights r], with 0 in
    // place of r' r.
    double *matrix;
    double *blocks;        // [segment, 2n, 2n + W + 1]: J_state' [J_state J_weights r].
    const bool *is_frozen; // for each weight
    // J' J is estimated from one in at most this many rows of the series. J' r always has all of them.
    int max_sampling_interval;
} NormalEquations;

typedef struct {
    Propagator *(*create)(Arena *arena, Equations *equations, int n);
    // Sets `outputs` [row, output_count] and, unless it is null, `states` [row, 2n], for the rows of one
    // segment after another.
    void (*simulate_segments)(Propagator *propagator, const PropagatorPass *pass, double *outputs,
                              double *states);
    // Sets `normal` for the noise levels `noise` [output_count]. The Jacobian is never stored whole.
    void (*linearise_segments)(Propagator *propagator, const PropagatorPass *pass, const double *noise,
                               const NormalEquations *normal);
} PropagatorOps;

BACKEND_DECLARE(PropagatorOps, propagator_ops);
