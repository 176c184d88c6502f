#include "data/recording.h"

#include "data/angles.h"
#include "data/overlaps.h"
#include "data/rounded_clock.h"
#include "data/split.h"
#include "data/velocities.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <xxhash.h>

// Copies the rows of `subset` to the rows from `*next_row`, which it advances. Adds the steps of their
// samples to `recording->step`, and returns their sample count.
static size_t append_subset(Recording *recording, const Trajectories *trajectories, const double *steps,
                            const Split *split, Subset subset, size_t *next_row) {
    size_t pair_count = 0, dimension = trajectories->dimension;
    bool *is_sample = (bool *)recording_get_sample_flags(recording);
    for (size_t row = 0; row < trajectories->row_count; row++) {
        if (split->subsets[row] != subset)
            continue;
        double *values = recording->values + *next_row * recording_get_row_width(recording);
        values[0] = steps[row] != 0 && split->subsets[row + 1] == subset ? steps[row] : 0;
        for (size_t i = 0; i < dimension; i++)
            values[1 + i] = trajectories->states[row * dimension + i] + 0.0; // -0 must hash as 0.
        for (size_t i = 0; i < trajectories->covariate_count; i++)
            values[1 + dimension + i] =
                trajectories->covariates[row * trajectories->covariate_count + i] + 0.0;
        bool is_shared = values[0] != 0 && (split->is_excluded[row] || split->is_excluded[row + 1]);
        recording->report.shared_pair_count += is_shared;
        is_sample[(*next_row)++] = values[0] != 0 && !is_shared;
        pair_count += values[0] != 0 && !is_shared;
        recording->step += is_shared ? 0 : values[0];
        recording->max_step = fmax(recording->max_step, values[0]);
    }
    return pair_count;
}

// Returns a hash of the roles of the columns. It is 0 if they are only q and p and none is an angle, so that
// the ids of such recordings do not depend on it.
static uint64_t hash_column_roles(const Recording *recording) {
    uint64_t roles = (uint64_t)recording->input_count << 32 | (uint64_t)recording->parameter_count << 1 |
                     recording->is_positions_only;
    size_t position_count = (size_t)recording_get_position_count(recording);
    bool has_roles = roles != 0;
    for (size_t i = 0; i < position_count; i++)
        has_roles |= recording->periods[i] != 0;
    return has_roles ? XXH3_64bits_withSeed(recording->periods, position_count * sizeof(double), roles) : 0;
}

static void compute_hash(Recording *recording) {
    XXH128_hash_t hash =
        XXH3_128bits_withSeed(recording->values, recording_get_bytes(recording) - sizeof *recording,
                              (recording->first_test_row << 16 | (size_t)recording->dimension) ^
                                  recording->first_validation_row << 40 ^ hash_column_roles(recording));
    snprintf(recording->hash, sizeof recording->hash, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
}

// Fills `trajectories`, `gaps` and those fields of `header` that do not depend on the split.
static bool preprocess_observations(Arena *arena, const Observations *observations,
                                    Trajectories *trajectories, GapInfo *gaps, Recording *header,
                                    Error *error) {
    if (!trajectories_create(arena, observations, trajectories, error))
        return false;
    double clock_resolution = rounded_clock_restore_steps(trajectories);
    *gaps = trajectories_detect_gaps(arena, trajectories);
    *header = (Recording){
        .is_uniform = gaps->is_uniform,
        .is_positions_only = observations->is_positions_only,
        .dimension = observations->dimension * (observations->is_positions_only ? 2 : 1),
        .input_count = observations->input_count,
        .parameter_count = observations->parameter_count,
        .report = {.missing_row_count = trajectories->missing_row_count,
                   .duplicate_row_count = trajectories->duplicate_row_count,
                   .gap_count = gaps->gap_count,
                   .clock_resolution = clock_resolution},
    };
    int position_count = recording_get_position_count(header);
    if (position_count > MAX_N)
        return error_set_input(error,
                               "the state has %d coordinates; n, or an odd dimension, is limited to %d",
                               header->dimension, MAX_N);
    if (!angles_unwrap(trajectories, gaps, observations->angles, position_count, header->periods,
                       &header->report.wrap_count, error))
        return false;
    if (observations->is_positions_only)
        velocities_append_estimates(arena, trajectories, gaps);
    header->report.duplicate_row_count += overlaps_merge(arena, trajectories, gaps);
    header->row_count = header->report.row_count = trajectories->row_count;
    for (size_t row = 0; row < trajectories->row_count; row++)
        header->report.trajectory_count += trajectories->steps[row] == 0;
    return true;
}

static const Recording *build_recording(Arena *arena, Arena *scratch, const Observations *observations,
                                        Error *error) {
    Trajectories trajectories;
    GapInfo gaps;
    Recording header;
    if (!preprocess_observations(scratch, observations, &trajectories, &gaps, &header, error))
        return nullptr;
    Split split = split_assign_rows(scratch, &trajectories);
    Recording *recording = arena_allocate(arena, 1, recording_get_bytes(&header));
    *recording = header;
    size_t next_row = 0;
    size_t train_count = append_subset(recording, &trajectories, gaps.steps, &split, SUBSET_TRAIN, &next_row);
    recording->first_validation_row = next_row;
    size_t validation_count =
        append_subset(recording, &trajectories, gaps.steps, &split, SUBSET_VALIDATION, &next_row);
    recording->first_test_row = next_row;
    size_t test_count = append_subset(recording, &trajectories, gaps.steps, &split, SUBSET_TEST, &next_row);
    if (train_count == 0 || validation_count == 0 || test_count == 0) {
        error_set_input(error,
                        "too few distinct rows between gaps: the split has %zu training, %zu validation and "
                        "%zu test pairs",
                        train_count, validation_count, test_count);
        return nullptr;
    }
    recording->train_pair_count = train_count;
    recording->validation_pair_count = validation_count;
    recording->test_pair_count = test_count;
    recording->step /= (double)(train_count + validation_count + test_count);
    compute_hash(recording);
    return recording;
}

const Recording *recording_create_from_observations(Arena *arena, const Observations *observations,
                                                    Error *error) {
    Arena scratch = {};
    const Recording *recording = build_recording(arena, &scratch, observations, error);
    arena_free(&scratch);
    return recording;
}
