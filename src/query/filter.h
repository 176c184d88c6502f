// Selects the rows of a summary by their keys and metrics.
#pragma once

#include "archive/summary.h"

// A run is identified by its index in `rows`.
typedef struct {
    const SummaryRow **rows;
    size_t count;
} Selection;

Selection selection_create(Arena *arena, Summary summary);

// Selects the runs that match all `filters`. A filter is KEY=VALUE[,VALUE...], with values in any form that a
// sweep accepts; `id`, `status` and `types` count as keys. Fails if a filter removes every remaining run.
//
// It omits the short runs of a search, unless a filter names `id`, `round` or `candidate`. The filter
// status=stopped selects the result of selection_find_stopped_runs, which may be empty.
[[nodiscard]] bool filter_select_runs(Arena *arena, Summary summary, const char *const *filters,
                                      size_t filter_count, Selection *selection, Error *error);
// Does the same, but treats a short run like any other.
[[nodiscard]] bool filter_match_runs(Arena *arena, Summary summary, const char *const *filters,
                                     size_t filter_count, Selection *selection, Error *error);
// Keeps the runs that satisfy `condition`, an inequality on a metric such as "train_mse<1e-4".
[[nodiscard]] bool selection_apply_condition(Arena *arena, Selection *selection, const char *condition,
                                             Error *error);
// Removes the failed runs, which have no metrics, and returns their count.
size_t selection_remove_failed_runs(Selection *selection);

// Both return a column index of archive/columns.h, or -1. The second accepts only metrics and `seconds`.
[[nodiscard]] int column_lookup(const char *name, Error *error);
[[nodiscard]] int column_lookup_metric(const char *name, Error *error);
// Returns true if the metric in `column` is measured on rollouts, so that it depends on the rollout keys.
bool column_is_rollout_metric(int column);

static inline const char *row_get_system_label(const SummaryRow *row) {
    return key_values_get_system_label(row->key_values);
}

// Returns the value of `key` as filters and labels see it: the system's label replaces KEY_SYSTEM.
static inline const char *row_get_displayed_value(const SummaryRow *row, Key key) {
    if (key == KEY_SYSTEM)
        return row_get_system_label(row);
    // A run that was stored before a key existed must match the runs that have its default. Every format
    // stores `broyden` wherever it applies.
    const char *value = row->key_values[key], *omitted_value = key_table[key].omitted_value;
    return !*value && omitted_value && key != KEY_BROYDEN ? omitted_value : value;
}
