// The rows of a recording in standardised units, and their division into segments.
#pragma once

#include "base/arena.h"

// The largest n that is fitted to whole trajectories. The work for each row grows as n^5.
constexpr int MAX_SHOOTING_N = 16;
constexpr int MAX_SHOOTING_COVARIATES = 16; // inputs and parameters together

typedef struct {
    int n, input_count, parameter_count;
    int output_count; // The observed coordinates are the first n or 2n of a row's state.
} SeriesShape;

typedef struct {
    SeriesShape shape;
    size_t row_count;
    // It is [row_count, series_get_width]: the step to the next row (0 at the end of a trajectory), q, p, the
    // inputs and the parameters. The state fitter skips an output that is NaN.
    double *values;
} Series;

// Consecutive rows of one trajectory.
typedef struct {
    size_t first_row, row_count;
} Segment;

typedef struct {
    Segment *items;
    size_t count;
} SegmentList;

constexpr int MAX_SERIES_WIDTH = 1 + 2 * MAX_SHOOTING_N + MAX_SHOOTING_COVARIATES;

// Column j of a series is standardised as (value - centres[j]) / scales[j]; scales[0] is the unit of time.
typedef struct {
    double centres[MAX_SERIES_WIDTH], scales[MAX_SERIES_WIDTH];
    double angle_scales[MAX_SHOOTING_N]; // the radians in a standardised unit of q, or 0 if q is no angle
} SeriesUnits;

static inline int series_get_covariate_count(const SeriesShape *shape) {
    return shape->input_count + shape->parameter_count;
}

static inline size_t series_get_width(const SeriesShape *shape) {
    return 1 + 2 * (size_t)shape->n + (size_t)series_get_covariate_count(shape);
}

static inline double *series_get_row(const Series *series, size_t row) {
    return series->values + row * series_get_width(&series->shape);
}

// Returns a view of `row_count` rows from `first_row`.
static inline Series series_slice(const Series *series, size_t first_row, size_t row_count) {
    return (Series){series->shape, row_count, series_get_row(series, first_row)};
}

// Returns the units in which each column has variance 1 and dq/dt has an RMS near 1. `periods` [n] is 0 for a
// position that is no angle. An unobserved p gets the unit of dq/dt.
SeriesUnits series_fit_units(const Series *series, const double *periods);
Series series_standardise(Arena *arena, const Series *series, const SeriesUnits *units);

// Returns the mean step between rows, or 0 if no trajectory has two.
double series_compute_mean_step(const Series *series);
// Returns the number of rows of a standardised series in 0.1 units of time, and at least 1. The lengths of
// segments and windows are multiplied by it, so that their duration does not shrink with denser sampling.
size_t series_compute_stride(const Series *series);

// Cuts each trajectory into equal segments of at most `max_length` rows.
SegmentList series_cut_segments(Arena *arena, const Series *series, size_t max_length);
size_t segments_find_max_length(SegmentList segments);
// Keeps at most `max_count` segments, evenly spaced.
void segments_thin(SegmentList *segments, size_t max_count);
// Returns every `stride`-th row of `segments`, each of which becomes a trajectory.
Series series_extract_segments(Arena *arena, const Series *series, SegmentList segments, size_t stride);

// Sets `state` [2n] to q and dq/dt at the first row of `segment`, from a line through its first `row_count`
// rows. With a single row, dq/dt is 0.
void series_estimate_state(const Series *series, Segment segment, size_t row_count, double *state);
