// The source whose data come from a recording.
#include "data/recording.h"
#include "data/source_ops.h"

#include <string.h>

// The revision of the split, and of the selection of parameters on the validation set.
static constexpr int RECORDING_REVISION = 1;

// Returns the step to the next row, or 0 if the two rows are not a pair.
static double get_step(const Recording *recording, size_t row) {
    return recording->values[row * recording_get_row_width(recording)];
}

static void copy_state(const Recording *recording, size_t row, double *state) {
    size_t dimension = (size_t)recording->dimension;
    memcpy(state, recording->values + row * recording_get_row_width(recording) + 1,
           dimension * sizeof *state);
}

static size_t get_covariate_count(const Recording *recording) {
    return (size_t)recording->input_count + (size_t)recording->parameter_count;
}

// Copies the inputs and parameters of `row` to item `index` of `covariates`.
static void copy_covariates(const Recording *recording, size_t row, double *covariates, size_t index) {
    size_t count = get_covariate_count(recording);
    memcpy(covariates + index * count,
           recording->values + (row + 1) * recording_get_row_width(recording) - count,
           count * sizeof *covariates);
}

static bool recorded_describe_spec(Arena *, const SourceSpec *spec, SourceInfo *info, Error *) {
    const Recording *recording = spec->recording;
    *info = (SourceInfo){
        .canonical = {.recording = recording},
        .dimension = recording->dimension,
        .n = recording_get_position_count(recording),
        .revision = SOURCE_REVISION + RECORDING_REVISION,
        .map_time = recording->step,
        .max_step = recording->max_step,
        .is_time_fixed = true,
        .default_task = recording->is_uniform ? TASK_MAP : TASK_STEPPED,
        .unsupported_reason[TASK_MAP] =
            recording->is_uniform ? nullptr : "the recording's steps are uneven, so use task=stepped",
        .field_batch_size = DEFAULT_FIELD_BATCH_SIZE,
        .has_orbits = true,
        .rollout_start = ROLLOUT_START_TEST,
    };
    return true;
}

static size_t recorded_count_train_samples(const SourceSpec *spec, const DataSpec *) {
    return spec->recording->train_pair_count;
}

static bool recorded_initialise_source(Arena *, const SourceSpec *spec, DataSource *source, Error *) {
    source->recording = spec->recording;
    source->dimension = spec->recording->dimension;
    return true;
}

static Samples extract_pairs(Arena *arena, const Recording *recording, size_t first_row, size_t pair_count) {
    size_t dimension = (size_t)recording->dimension;
    Samples pairs = {
        .count = pair_count,
        .x = ARENA_NEW(arena, double, pair_count *dimension),
        .t = ARENA_NEW(arena, double, pair_count),
        .y = ARENA_NEW(arena, double, pair_count *dimension),
        .covariate_count = get_covariate_count(recording),
        .covariates = ARENA_NEW(arena, double, 2 * pair_count * get_covariate_count(recording)),
    };
    for (size_t i = 0, row = first_row; i < pair_count; row++) {
        if (!recording_get_sample_flags(recording)[row])
            continue;
        copy_state(recording, row, pairs.x + i * dimension);
        copy_state(recording, row + 1, pairs.y + i * dimension);
        copy_covariates(recording, row, pairs.covariates, 2 * i);
        copy_covariates(recording, row + 1, pairs.covariates, 2 * i + 1);
        pairs.t[i++] = get_step(recording, row);
    }
    return pairs;
}

static bool recorded_create_samples(Arena *arena, const DataSource *source, const DataSpec *,
                                    Dataset *dataset, Error *) {
    const Recording *recording = source->recording;
    dataset->train = extract_pairs(arena, recording, 0, recording->train_pair_count);
    dataset->validation =
        extract_pairs(arena, recording, recording->first_validation_row, recording->validation_pair_count);
    dataset->test = extract_pairs(arena, recording, recording->first_test_row, recording->test_pair_count);
    return true;
}

// Limits `*step_count` to the longest sequence of consecutive test pairs. Fills `start_rows` with every row
// at which a sequence of that length starts, and returns their number.
static size_t find_segment_starts(const Recording *recording, size_t *step_count, size_t *start_rows) {
    size_t max_length = 0, start_count = 0;
    for (size_t row = recording->first_test_row, length = 0; row < recording->row_count; row++) {
        length = get_step(recording, row) != 0 ? length + 1 : 0;
        if (length > max_length && length <= *step_count) {
            max_length = length;
            start_count = 0;
        }
        if (length >= max_length && length > 0)
            start_rows[start_count++] = row + 1 - max_length;
    }
    *step_count = max_length;
    return start_count;
}

// The orbits are gap-free segments of the test rows, whose starts are evenly spaced among all possible ones.
static bool recorded_create_orbits(Arena *arena, const DataSource *source, const DataSpec *, const Dataset *,
                                   const RolloutSpec *spec, Orbits *orbits, Error *) {
    const Recording *recording = source->recording;
    size_t dimension = (size_t)recording->dimension, step_count = spec->step_count;
    size_t *start_rows = ARENA_NEW(arena, size_t, recording->test_pair_count);
    size_t start_count = find_segment_starts(recording, &step_count, start_rows),
           point_count = step_count + 1;
    size_t orbit_count = spec->orbit_count < start_count ? spec->orbit_count : start_count;
    *orbits = orbits_allocate(arena, orbit_count, step_count, dimension);
    orbits->covariates =
        arena_allocate(arena, orbit_count * point_count * get_covariate_count(recording), sizeof(double));
    for (size_t orbit = 0; orbit < orbit_count; orbit++) {
        size_t first_row = start_rows[orbit * start_count / orbit_count];
        double time = 0;
        for (size_t point = 0; point < point_count; point++) {
            copy_state(recording, first_row + point,
                       orbits->states + (orbit * point_count + point) * dimension);
            copy_covariates(recording, first_row + point, orbits->covariates, orbit * point_count + point);
            orbits->times[orbit * point_count + point] = time;
            time += get_step(recording, first_row + point);
        }
    }
    return true;
}

const DataSourceOps recorded_source_ops = {
    .describe_spec = recorded_describe_spec,
    .count_train_samples = recorded_count_train_samples,
    .initialise_source = recorded_initialise_source,
    .create_samples = recorded_create_samples,
    .create_orbits = recorded_create_orbits,
};
