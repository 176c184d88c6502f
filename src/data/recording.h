// A user's trajectories after gap detection and the split, in a form that can be sent to other ranks.
#pragma once

#include "base/limits.h"
#include "data/observations.h"

// What the conversion of the observations found. It is reported to the user, and affects nothing else.
typedef struct {
    size_t trajectory_count, row_count;
    size_t missing_row_count, duplicate_row_count, gap_count;
    size_t
        shared_pair_count; // These held-out pairs are no samples, as another subset has one of their states.
    size_t wrap_count;     // This is the number of jumps that were removed from angles.
    double clock_resolution; // It is 0 unless the step was fitted to a rounded clock.
} RecordingReport;

// A recording is one block of recording_get_bytes bytes, without pointers. To evaluate a trained model
// without the file, a recording needs no rows: only `dimension`, `is_uniform`, `step` and `max_step`.
typedef struct Recording {
    char hash[33];          // It depends on the content, and not on the file's name, format or column order.
    bool is_uniform;        // See GapInfo.
    bool is_positions_only; // The file has no momenta, so the second half of each state is an estimate of
                            // dq/dt.
    int dimension;
    int input_count, parameter_count;
    double periods[MAX_N]; // This is the period of each position, or 0 if it is not an angle.
    RecordingReport report;
    double step, max_step; // These are the mean and the maximum over all pairs.
    size_t train_pair_count, validation_pair_count, test_pair_count; // These are the numbers of samples.
    // The training rows come first, then the validation rows, then the test rows. No pair spans two of these.
    size_t row_count, first_validation_row, first_test_row;
    // It is [row_count, recording_get_row_width]: the step to the next row (0 if the two are not a pair), the
    // state, the inputs and the parameters. The flags of recording_get_sample_flags follow it.
    double values[];
} Recording;

static inline size_t recording_get_row_width(const Recording *recording) {
    return 1 + (size_t)(recording->dimension + recording->input_count + recording->parameter_count);
}

// Returns n. A state of odd dimension has no momenta, so all its coordinates count as positions.
static inline int recording_get_position_count(const Recording *recording) {
    return recording->dimension % 2 ? recording->dimension : recording->dimension / 2;
}

static inline size_t recording_get_bytes(const Recording *recording) {
    return sizeof *recording +
           recording->row_count * (recording_get_row_width(recording) * sizeof(double) + sizeof(bool));
}

// Returns [row_count]: whether a row and the next are a sample. A pair is none if one of its states occurs in
// an earlier subset. Its rows stay, so that rollouts and fits have whole trajectories.
static inline const bool *recording_get_sample_flags(const Recording *recording) {
    return (const bool *)(recording->values + recording->row_count * recording_get_row_width(recording));
}

// Returns null on an error. The result does not refer to `observations`, and is all that remains in `arena`.
[[nodiscard]] const Recording *
recording_create_from_observations(Arena *arena, const Observations *observations, Error *error);
