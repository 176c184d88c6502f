#include "data/split.h"

#include "data/overlaps.h"

#include <math.h>

static constexpr double held_out_fractions[] = {[SUBSET_VALIDATION] = 0.15, [SUBSET_TEST] = 0.2};
static constexpr size_t MIN_TRAJECTORY_COUNT = 5; // Fewer trajectories are split within each.
// A subset keeps its repeated states if less than this fraction of its pairs would remain without them.
static constexpr double MIN_REMAINING_FRACTION = 0.25;

static size_t count_trajectories(const Trajectories *trajectories) {
    size_t trajectory_count = 0;
    for (size_t first = 0; first < trajectories->row_count;
         first = trajectories_get_last_row(trajectories, first) + 1)
        trajectory_count += trajectories->steps[first] != 0;
    return trajectory_count;
}

// Assigns the last trajectories before `end_row` to `subset`, and returns the first row of these. Returns 0,
// and assigns nothing, if no boundary gives a size within a factor of 2 of the subset's fraction.
static size_t hold_out_trajectories(const Trajectories *trajectories, size_t end_row, Subset subset,
                                    Subset *subsets) {
    double target_count = held_out_fractions[subset] * (double)trajectories->row_count;
    double target_row = (double)end_row - target_count;
    size_t first_row = 0;
    for (size_t first = 0; first < end_row; first = trajectories_get_last_row(trajectories, first) + 1)
        if (fabs((double)first - target_row) < fabs((double)first_row - target_row))
            first_row = first;
    double ratio = (double)(end_row - first_row) / target_count;
    if (ratio < 0.5 || ratio > 2)
        return 0;
    for (size_t row = first_row; row < end_row; row++)
        subsets[row] = subset;
    return first_row;
}

static size_t count_training_rows(const Subset *subsets, size_t first, size_t last) {
    size_t count = 0;
    while (first + count <= last && subsets[first + count] == SUBSET_TRAIN)
        count++;
    return count;
}

// Assigns the last training rows of each trajectory to `subset`: at least one pair, if that leaves a training
// pair. If every trajectory is too short for that, the last one gives all its training rows.
static void hold_out_ends(const Trajectories *trajectories, Subset subset, Subset *subsets) {
    size_t total_count = 0, short_first_row = 0, short_row_count = 0;
    for (size_t first = 0, last = 0; first < trajectories->row_count; first = last + 1) {
        last = trajectories_get_last_row(trajectories, first);
        size_t train_count = count_training_rows(subsets, first, last);
        size_t count = (size_t)fmax(2, round(held_out_fractions[subset] * (double)(last + 1 - first)));
        for (size_t i = 1; train_count >= count + 2 && i <= count; i++, total_count++)
            subsets[first + train_count - i] = subset;
        if (train_count >= 2) {
            short_first_row = first;
            short_row_count = train_count;
        }
    }
    for (size_t i = 0; total_count == 0 && i < short_row_count; i++)
        subsets[short_first_row + i] = subset;
}

// Copies were merged before the split. If most states of a subset still occur in another, the values are so
// coarsely rounded that independent observations coincide, and excluding them would leave a biased remainder.
static void restore_coarse_subset(const Trajectories *trajectories, const Subset *subsets, Subset subset,
                                  bool *is_excluded) {
    double pair_count = 0, remaining_count = 0;
    for (size_t row = 0; row < trajectories->row_count; row++) {
        if (trajectories->steps[row] == 0 || subsets[row] != subset || subsets[row + 1] != subset)
            continue;
        pair_count++;
        remaining_count += !is_excluded[row] && !is_excluded[row + 1];
    }
    for (size_t row = 0; row < trajectories->row_count; row++)
        if (subsets[row] == subset && remaining_count < MIN_REMAINING_FRACTION * pair_count)
            is_excluded[row] = false;
}

static const bool *exclude_shared_states(Arena *arena, const Trajectories *trajectories,
                                         const Subset *subsets) {
    size_t row_count = trajectories->row_count;
    const size_t *first_rows = overlaps_find_first_rows(arena, trajectories);
    Subset *owners = arena_copy(arena, subsets, row_count, sizeof *owners); // of the state of each first row
    for (size_t row = 0; row < row_count; row++)
        if (subsets[row] < owners[first_rows[row]])
            owners[first_rows[row]] = subsets[row];
    bool *is_excluded = ARENA_NEW(arena, bool, row_count);
    for (size_t row = 0; row < row_count; row++)
        is_excluded[row] = subsets[row] != owners[first_rows[row]];
    restore_coarse_subset(trajectories, subsets, SUBSET_VALIDATION, is_excluded);
    restore_coarse_subset(trajectories, subsets, SUBSET_TEST, is_excluded);
    return is_excluded;
}

Split split_assign_rows(Arena *arena, const Trajectories *trajectories) {
    Subset *subsets = ARENA_NEW(arena, Subset, trajectories->row_count);
    // The rows before `end_row` are complete trajectories; it is 0 once trajectories are split within.
    size_t end_row = count_trajectories(trajectories) < MIN_TRAJECTORY_COUNT ? 0 : trajectories->row_count;
    for (Subset subset = SUBSET_TEST; subset != SUBSET_TRAIN; subset--) {
        end_row = hold_out_trajectories(trajectories, end_row, subset, subsets);
        if (end_row == 0)
            hold_out_ends(trajectories, subset, subsets);
    }
    return (Split){.subsets = subsets, .is_excluded = exclude_shared_states(arena, trajectories, subsets)};
}
