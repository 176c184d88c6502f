// Complete observations ordered by trajectory and time, and the detection of gaps in them.
#pragma once

#include "data/observations.h"

typedef struct {
    size_t dimension, row_count;
    size_t covariate_count; // This is the number of inputs and parameters.
    double *states;         // It is [row_count, dimension].
    double *covariates;     // It is [row_count, covariate_count].
    double *steps;          // It is [row_count]: the time to the next row, or 0 in a trajectory's last row.
    double *times;          // It is [row_count].
    double median_step;
    bool has_clock; // It is false for paired observations, in which a long step is not a gap.
    size_t missing_row_count, duplicate_row_count; // These rows were skipped.
} Trajectories;

// Trajectories may be interleaved in `observations`. Skips rows with missing values, repeated rows and
// repeated trajectories. Fails if the time does not increase or a parameter changes within a trajectory, or
// if too few pairs remain.
[[nodiscard]] bool trajectories_create(Arena *arena, const Observations *observations,
                                       Trajectories *trajectories, Error *error);

// Returns the index of the last row of the trajectory that contains `row`.
size_t trajectories_get_last_row(const Trajectories *trajectories, size_t row);

// Returns true if `step` differs from `nominal_step` by more than 5%, the limit for uniform steps.
bool trajectories_exceeds_step_tolerance(double step, double nominal_step);

// Among uniform steps, a step is a gap if it exceeds this multiple of the median.
constexpr double UNIFORM_GAP_FACTOR = 1.5;

typedef struct {
    bool is_uniform;     // Every step that is not a gap is within the tolerance of the median.
    const double *steps; // These are the steps of the trajectories, with 0 for each gap.
    size_t gap_count;
} GapInfo;

GapInfo trajectories_detect_gaps(Arena *arena, const Trajectories *trajectories);
