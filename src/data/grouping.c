#include "data/grouping.h"

#include "base/string_set.h"

#include <math.h>

// The open trajectory of one label. A time is NaN until a row provides it.
typedef struct {
    size_t trajectory_index;
    double second_time, last_time;
} LabelState;

// A clock has been reset if it falls below the second time of the trajectory.
static bool is_clock_reset(const LabelState *state, double time) {
    return time < state->last_time && time < state->second_time;
}

// Fills `trajectory_indices`, [observations->count], and returns the number of trajectories.
static size_t assign_trajectories(Arena *arena, const Observations *observations,
                                  size_t *trajectory_indices) {
    StringSet labels = {};
    LabelState *states = nullptr;
    size_t state_count = 0, trajectory_count = 0, label_index = 0;
    for (size_t i = 0; i < observations->count; i++) {
        const Observation *row = &observations->items[i];
        if (row->label && (i == 0 || row->label != row[-1].label))
            label_index = string_set_add(arena, &labels, row->label);
        bool is_new_label = label_index >= state_count;
        LabelState *state = is_new_label ? ARENA_PUSH(arena, states, state_count) : &states[label_index];
        if (is_new_label || is_clock_reset(state, row->time))
            *state =
                (LabelState){.trajectory_index = trajectory_count++, .second_time = NAN, .last_time = NAN};
        if (isnan(state->second_time) && row->time > state->last_time)
            state->second_time = row->time;
        if (!isnan(row->time))
            state->last_time = row->time;
        trajectory_indices[i] = state->trajectory_index;
    }
    return trajectory_count;
}

// Returns the smallest power of ten that makes `step` an integer, or 0 if it needs more than 15 decimals.
static double get_decimal_scale(double step) {
    double scale = 1;
    for (int decimal_count = 0; decimal_count <= 15; decimal_count++, scale *= 10)
        if (round(step * scale) / scale == step)
            return scale;
    return 0;
}

// The multiples are computed in decimal, so they equal the numbers that a clock column would parse to.
static void assign_fixed_times(GroupedObservation *grouped, size_t count, double step) {
    double scale = get_decimal_scale(step);
    for (size_t i = 0, first = 0; i < count; i++) {
        first = grouped[i].is_first ? i : first;
        double index = (double)(i - first);
        grouped[i].time = scale > 0 ? index * round(step * scale) / scale : index * step;
    }
}

// This is a counting sort by trajectory.
const GroupedObservation *grouping_sort_observations(Arena *arena, const Observations *observations) {
    size_t count = observations->count, *trajectory_indices = ARENA_NEW(arena, size_t, count);
    size_t trajectory_count = assign_trajectories(arena, observations, trajectory_indices);
    size_t *offsets = ARENA_NEW(arena, size_t, trajectory_count + 1);
    GroupedObservation *grouped = ARENA_NEW(arena, GroupedObservation, count);
    for (size_t i = 0; i < count; i++)
        offsets[trajectory_indices[i] + 1]++;
    for (size_t k = 0; k < trajectory_count; k++) {
        grouped[offsets[k]].is_first = true;
        offsets[k + 1] += offsets[k];
    }
    for (size_t i = 0; i < count; i++) {
        GroupedObservation *entry = &grouped[offsets[trajectory_indices[i]]++];
        entry->observation = &observations->items[i];
        entry->time = observations->items[i].time;
    }
    if (observations->fixed_step > 0)
        assign_fixed_times(grouped, count, observations->fixed_step);
    return grouped;
}
