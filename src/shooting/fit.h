// Fits a model to trajectories by multiple shooting, with segments whose length doubles.
#pragma once

#include "shooting/solver.h"

// The doubling of the length only has to find the basin of the minimum, so it uses about this many rows.
constexpr size_t MAX_SEARCH_ROWS = 8192;

typedef struct {
    size_t max_segment_length; // in rows, times series_compute_stride
    size_t iteration_count;    // for each length
    SolverHistory *history;    // It may be null.
    const atomic_bool *stop;   // It may be null.
    ReplayLog *replay_log;     // See SolverProblem.
} ShootingSpec;

// Fits `model` to the standardised `series`, from its current weights. The length stops doubling once the
// noise estimate grows, as it does with chaos, random forces or a wrong model. Returns the solver of the last
// stage, which covers all rows, so that the caller can change the priors and continue.
Solver *shooting_fit(Arena *arena, ShootingModel *model, const Series *series, const ShootingSpec *spec);
// Repeats only that last stage, which learns the priors' precisions, for a fitted model on any rows.
Solver *shooting_refit(Arena *arena, ShootingModel *model, const Series *series, const ShootingSpec *spec);

// The flops of one iteration, on the rows of the search over lengths and on all rows.
typedef struct {
    double search_flops, full_flops;
} ShootingCost;

// `series` may have any units. `scaled_step` is the mean step between its rows, standardised.
ShootingCost shooting_estimate_cost(const Series *series, double scaled_step, double weight_count);
