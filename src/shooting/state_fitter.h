// Fits the initial state of each segment to its rows, for any model with fixed weights.
#pragma once

#include "shooting/series.h"

#include <stdatomic.h>

// A model in standardised units, whose state has 2n coordinates.
typedef struct {
    // Sets `outputs` [row, output_count] for the rows of one segment after another, from `initial_states`.
    void (*simulate_segments)(void *context, const Series *series, SegmentList segments,
                              const double *initial_states, double *outputs);
    void *context;
    int n;
    const double *noise;    // [2n]: the standard deviation of each output
    bool is_state_observed; // The second half of the state is p, rather than roughly dq/dt.
} Simulator;

typedef struct StateFitter StateFitter;

// The fitter accepts segments of up to `max_length` rows, and never allocates again.
StateFitter *state_fitter_create(Arena *arena, const Simulator *simulator, size_t max_length);
// Makes the fits end sooner, for a caller that refines their states.
void state_fitter_use_coarse_tolerance(StateFitter *fitter);
// Sets `states` [segment, 2n] by Levenberg-Marquardt on the first 8 `stride` rows of each segment, then on
// twice as many, and so on. The result for a segment does not depend on the others. `stop` may be null.
void state_fitter_fit(StateFitter *fitter, const Series *series, SegmentList segments, size_t stride,
                      const atomic_bool *stop, double *states);
