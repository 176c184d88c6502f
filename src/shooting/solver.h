// Levenberg-Marquardt on a model's weights and the initial states of segments, which a Schur complement
// eliminates. The cost is the sum of 9 log(1 + r^2 / 8) over the residuals r in units of their noise, plus
// the priors' penalties: up to a constant, -2 log of the posterior density.
#pragma once

#include "base/replay_log.h"
#include "shooting/shooting_model.h"

typedef struct Solver Solver;

// A prior of this precision pins its weight to the mean, where the linearisation skips it.
constexpr double SOLVER_PINNED_PRECISION = 1e18;

typedef enum {
    SOLVER_FIXED_PRIORS,
    SOLVER_COARSE, // The priors are fixed, and the fit only has to reach the basin of the minimum.
    // Each iteration first updates the precisions of the priors' groups. A weight that they prune is skipped
    // until the solver is called in another way.
    SOLVER_LEARNED_PRIORS,
} SolverMode;

// The mean absolute standardised residual after each iteration.
typedef struct {
    Arena *arena;
    double *values;
    size_t count;
} SolverHistory;

typedef struct {
    ShootingModel
        *model; // The solver changes its weights, noise and priors. So may the caller, between calls.
    const Series *series;
    SegmentList segments;    // They must cover the rows of `series` in order.
    double *initial_states;  // [segment, 2n], updated in place
    SolverHistory *history;  // It may be null.
    const atomic_bool *stop; // It may be null.
    ReplayLog *replay_log;   // It may be null; otherwise `history` is required.
} SolverProblem;

// The solver's memory is proportional to the rows, plus the segments times the weights.
Solver *solver_create(Arena *arena, const SolverProblem *problem);
// Takes at most `iteration_count` steps, and updates the noise after each. Returns false if it was stopped or
// could not factorise the normal equations.
bool solver_minimise(Solver *solver, SolverMode mode, size_t iteration_count);
// Returns -log of the marginal likelihood in Laplace's approximation, up to a constant, or NaN on failure.
double solver_compute_negative_log_evidence(Solver *solver);
// Sets the model's `correlation_length` from the autocorrelation of its residuals at a lag of one row.
void solver_estimate_correlation(Solver *solver);
// Sets `states` [row, 2n] to the state at each row.
void solver_compute_states(Solver *solver, double *states);

// The cost of the residuals at the weights w + d, minimised over the initial states, is approximately
// `cost` + 2 `gradient` . d + d' `matrix` d. The priors are not included.
typedef struct {
    double cost;
    double *matrix;   // [weight_count, weight_count]
    double *gradient; // [weight_count]
} ReducedSystem;

// Linearises at the current weights. `system` is valid until the next call of the solver. Returns false if a
// segment's block cannot be factorised.
[[nodiscard]] bool solver_compute_reduced_system(Solver *solver, ReducedSystem *system);
