#include "data/trajectories.h"

#include "base/statistics.h"
#include "base/string_set.h"
#include "data/grouping.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

static constexpr size_t MIN_PAIR_COUNT = 5;
static constexpr double STEP_TOLERANCE = 0.05;
static constexpr double NONUNIFORM_GAP_FACTOR = 5;
// Long steps are the sampling pattern, and not gaps, if at least this many and this fraction of all steps are
// long but within MAX_GAP_FACTOR medians.
static constexpr size_t MIN_PATTERN_STEP_COUNT = 3;
static constexpr double MIN_PATTERN_FRACTION = 0.15;
static constexpr double MAX_GAP_FACTOR = 20;

static bool has_missing_value(const Observations *observations, const Observation *observation) {
    for (size_t i = 0; i < observations_get_value_count(observations); i++)
        if (isnan(observation->values[i]))
            return true;
    return false;
}

static bool has_same_values(const Observations *observations, const Observation *a, const Observation *b) {
    return memcmp(a->values, b->values, observations_get_value_count(observations) * sizeof(double)) == 0;
}

static void append_row(Trajectories *trajectories, const double *values, double time) {
    size_t row = trajectories->row_count++, dimension = trajectories->dimension;
    memcpy(trajectories->states + row * dimension, values, dimension * sizeof *values);
    for (size_t i = 0; i < trajectories->covariate_count; i++)
        trajectories->covariates[row * trajectories->covariate_count + i] = values[dimension + i];
    trajectories->times[row] = time;
}

static bool validate_successor(const Observations *observations, const GroupedObservation *previous,
                               const GroupedObservation *current, Error *error) {
    const char *noun = observations->location_name;
    const Observation *before = previous->observation, *after = current->observation;
    double step = current->time - previous->time;
    if (!(step > 0 && isfinite(step)))
        return error_set_input(
            error, "%s %zu: the time %.15g does not follow %.15g in %s %zu; sort the rows by time%s%s", noun,
            after->line, current->time, previous->time, noun, before->line,
            after->label ? "" : ", or add a column `trajectory`",
            step == 0 ? "; if the clock is too coarse, skip it with _ in columns and set the key time" : "");
    for (int i = 0; i < observations->parameter_count; i++) {
        int index = observations->dimension + observations->input_count + i;
        if (after->values[index] != before->values[index])
            return error_set_input(error,
                                   "%s %zu: parameter%d changes from %.15g to %.15g within a trajectory; "
                                   "start a new trajectory there, or name the column input",
                                   noun, after->line, i + 1, before->values[index], after->values[index]);
    }
    return true;
}

static bool append_ordered_rows(Arena *arena, const Observations *observations, Trajectories *trajectories,
                                Error *error) {
    const GroupedObservation *grouped = grouping_sort_observations(arena, observations), *previous = nullptr;
    for (const GroupedObservation *current = grouped; current < grouped + observations->count; current++) {
        if (current->is_first)
            previous = nullptr;
        if (has_missing_value(observations, current->observation)) {
            trajectories->missing_row_count++;
            continue;
        }
        if (previous && current->time == previous->time &&
            has_same_values(observations, previous->observation, current->observation)) {
            trajectories->duplicate_row_count++;
            continue;
        }
        if (previous) {
            if (!validate_successor(observations, previous, current, error))
                return false;
            trajectories->steps[trajectories->row_count - 1] = current->time - previous->time;
        }
        append_row(trajectories, current->observation->values, current->time);
        previous = current;
    }
    return true;
}

// A pair that starts at the end state of the previous pair continues its trajectory.
static void append_pairs(const Observations *observations, Trajectories *trajectories) {
    const Observation *previous_end = nullptr;
    for (size_t i = 0; i < observations->count; i += 2) {
        const Observation *start = &observations->items[i], *end = start + 1;
        if (has_missing_value(observations, start) || has_missing_value(observations, end)) {
            trajectories->missing_row_count++;
            continue;
        }
        if (!previous_end || !has_same_values(observations, previous_end, start))
            append_row(trajectories, start->values, 0);
        trajectories->steps[trajectories->row_count - 1] = end->time - start->time;
        append_row(trajectories, end->values, 0);
        previous_end = end;
    }
}

static void move_rows(double *matrix, size_t width, size_t target_row, size_t source_row, size_t row_count) {
    memmove(matrix + target_row * width, matrix + source_row * width, row_count * width * sizeof *matrix);
}

// Trajectories are compared without their times, since a copy may have another time origin.
static void remove_duplicate_trajectories(Arena *arena, Trajectories *trajectories) {
    StringSet hashes = {};
    size_t kept_count = 0, dimension = trajectories->dimension,
           covariate_count = trajectories->covariate_count;
    for (size_t first = 0, row_count = 0; first < trajectories->row_count; first += row_count) {
        row_count = trajectories_get_last_row(trajectories, first) + 1 - first;
        XXH128_hash_t hash = XXH3_128bits_withSeed(
            trajectories->states + first * dimension, row_count * dimension * sizeof(double),
            XXH3_64bits(trajectories->covariates + first * covariate_count,
                        row_count * covariate_count * sizeof(double)));
        char digits[33];
        snprintf(digits, sizeof digits, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
        size_t unique_count = hashes.count;
        if (string_set_add(arena, &hashes, digits) < unique_count) {
            trajectories->duplicate_row_count += row_count;
            continue;
        }
        move_rows(trajectories->states, dimension, kept_count, first, row_count);
        move_rows(trajectories->covariates, covariate_count, kept_count, first, row_count);
        move_rows(trajectories->steps, 1, kept_count, first, row_count);
        move_rows(trajectories->times, 1, kept_count, first, row_count);
        kept_count += row_count;
    }
    trajectories->row_count = kept_count;
}

bool trajectories_create(Arena *arena, const Observations *observations, Trajectories *trajectories,
                         Error *error) {
    size_t capacity = observations->count, dimension = (size_t)observations->dimension;
    size_t covariate_count = observations_get_value_count(observations) - dimension;
    *trajectories = (Trajectories){
        .dimension = dimension,
        .covariate_count = covariate_count,
        .states = arena_allocate(arena, capacity * dimension, sizeof(double)),
        .covariates = arena_allocate(arena, capacity * covariate_count, sizeof(double)),
        .steps = ARENA_NEW(arena, double, capacity),
        .times = ARENA_NEW(arena, double, capacity),
        .has_clock = !observations->is_paired,
    };
    if (observations->is_paired)
        append_pairs(observations, trajectories);
    else if (!append_ordered_rows(arena, observations, trajectories, error))
        return false;
    remove_duplicate_trajectories(arena, trajectories);
    double *pair_steps = ARENA_NEW(arena, double, trajectories->row_count);
    size_t pair_count = 0;
    for (size_t row = 0; row < trajectories->row_count; row++)
        if (trajectories->steps[row] != 0)
            pair_steps[pair_count++] = trajectories->steps[row];
    if (pair_count < MIN_PAIR_COUNT)
        return error_set_input(
            error,
            "only %zu pairs of states are consecutive in time; at least %zu are needed (%zu "
            "rows, of which %zu have missing values and %zu are duplicates)",
            pair_count, MIN_PAIR_COUNT, observations->count / (observations->is_paired ? 2 : 1),
            trajectories->missing_row_count, trajectories->duplicate_row_count);
    trajectories->median_step = statistics_compute_median(pair_steps, pair_count);
    return true;
}

size_t trajectories_get_last_row(const Trajectories *trajectories, size_t row) {
    while (trajectories->steps[row] != 0)
        row++;
    return row;
}

// The second factor absorbs the rounding error of a step that is exactly at the limit.
bool trajectories_exceeds_step_tolerance(double step, double nominal_step) {
    return fabs(step - nominal_step) > STEP_TOLERANCE * nominal_step * (1 + 1e-9);
}

// Returns true if the steps over `gap_factor` medians are too frequent to be gaps. A step of 0 is ignored.
static bool has_long_step_pattern(const double *steps, size_t count, double median_step, double gap_factor) {
    size_t long_count = 0, pair_count = 0;
    for (size_t i = 0; i < count; i++) {
        pair_count += steps[i] != 0;
        long_count += steps[i] > gap_factor * median_step && steps[i] <= MAX_GAP_FACTOR * median_step;
    }
    return long_count >= MIN_PATTERN_STEP_COUNT &&
           (double)long_count >= MIN_PATTERN_FRACTION * (double)pair_count;
}

// A trajectory in which most steps are long has a different sampling rate, so those steps are not gaps.
static bool has_uniform_steps(const Trajectories *trajectories, double median_step) {
    for (size_t first = 0, last = 0; first < trajectories->row_count; first = last + 1) {
        size_t gap_count = 0;
        last = trajectories_get_last_row(trajectories, first);
        for (size_t row = first; row < last; row++) {
            if (trajectories->has_clock && trajectories->steps[row] > UNIFORM_GAP_FACTOR * median_step)
                gap_count++;
            else if (trajectories_exceeds_step_tolerance(trajectories->steps[row], median_step))
                return false;
        }
        if (gap_count > 1 && 2 * gap_count > last - first)
            return false;
    }
    return !has_long_step_pattern(trajectories->steps, trajectories->row_count, median_step,
                                  UNIFORM_GAP_FACTOR);
}

// Returns the longest step that is not a gap among the uneven `steps` of one trajectory, and reorders them.
static double compute_nonuniform_step_limit(double *steps, size_t count) {
    double median_step = statistics_compute_median(steps, count);
    return median_step * (has_long_step_pattern(steps, count, median_step, NONUNIFORM_GAP_FACTOR)
                              ? MAX_GAP_FACTOR
                              : NONUNIFORM_GAP_FACTOR);
}

// If the nonzero `steps` differ only by the rounding errors of their times, replaces each by their mean in 12
// digits. The times k h and the single step h thus give the same recording.
static void equalise_steps(double *steps, size_t count, double median_step) {
    constexpr double MAX_ROUNDING_ERROR = 1e-9;
    double deviation_sum = 0, step_count = 0;
    for (size_t row = 0; row < count; row++) {
        if (steps[row] == 0)
            continue;
        if (fabs(steps[row] - median_step) > MAX_ROUNDING_ERROR * median_step)
            return;
        deviation_sum += steps[row] - median_step;
        step_count++;
    }
    char digits[32];
    snprintf(digits, sizeof digits, "%.11e", median_step + deviation_sum / step_count);
    double mean_step = strtod(digits, nullptr);
    for (size_t row = 0; row < count; row++)
        steps[row] = steps[row] == 0 ? 0 : mean_step;
}

GapInfo trajectories_detect_gaps(Arena *arena, const Trajectories *trajectories) {
    double median_step = trajectories->median_step;
    double *steps = arena_copy(arena, trajectories->steps, trajectories->row_count, sizeof *steps);
    GapInfo gaps = {.is_uniform = has_uniform_steps(trajectories, median_step), .steps = steps};
    for (size_t first = 0, last = 0; trajectories->has_clock && first < trajectories->row_count;
         first = last + 1) {
        last = trajectories_get_last_row(trajectories, first);
        if (last == first)
            continue;
        double max_step = gaps.is_uniform ? UNIFORM_GAP_FACTOR * median_step
                                          : compute_nonuniform_step_limit(steps + first, last - first);
        for (size_t row = first; row < last; row++) {
            steps[row] = trajectories->steps[row] > max_step ? 0 : trajectories->steps[row];
            gaps.gap_count += steps[row] == 0;
        }
    }
    equalise_steps(steps, trajectories->row_count, median_step);
    return gaps;
}
