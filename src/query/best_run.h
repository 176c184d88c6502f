// The ranking by which every command, the library and the report choose among runs. It reads only summary
// rows, so a caller may rank rows that are in no archive.
#pragma once

#include "query/filter.h"
#include "settings/ids.h"

typedef struct {
    size_t *items; // Each item is an index into a Selection.
    size_t count;
} RunIndices;

// This value of `best_by` selects the default ranking.
constexpr Metric RANKING_DEFAULT = METRIC_COUNT;

typedef struct {
    RunIndices runs; // These are finished runs, best first.
    Metric metric;   // The runs are ordered by this metric.
} Ranking;

// Ranks the finished `runs`, lowest value first. Ties keep their order.
//
// The default ranking uses `window_error` if every finished run has it, and else `validation_mse`. It orders
// the settings by their median over the seeds, in which a diverged run is infinite, and the seeds of a
// setting by their own value. Runs without a validation set (those of recordings in format 1) come last, or
// are ordered by `train_mse` if there is no other run. Any other `best_by` orders the single runs that have
// that metric. By default, a `validation_mse` far above that of a `linear` run raises a `window_error`.
Ranking selection_rank_runs(Arena *arena, Selection selection, RunIndices runs, Metric best_by);
// Fails unless the errors of `runs` are measured on the same problem. The message names the key to filter by.
[[nodiscard]] bool selection_validate_comparable(Arena *arena, Selection selection, RunIndices runs,
                                                 Error *error);
// Validates and ranks all runs of `selection`. Fails if the ranking is empty.
[[nodiscard]] bool selection_find_best_runs(Arena *arena, Selection selection, Metric best_by,
                                            Ranking *ranking, Error *error);
// Sets `best_by` to the metric `name`, or to RANKING_DEFAULT if `name` is null.
[[nodiscard]] bool ranking_parse_metric(const char *name, Metric *best_by, Error *error);

// Returns true if runs that differ in `key` are validated on different samples or in different units.
bool key_defines_problem(Key key, const char *const *key_values);
// Hashes the keys that define the problem. Runs with equal results have comparable errors.
Id id_compute_problem(const char *const *key_values);

// Returns the indices 0 to `count` - 1.
RunIndices run_indices_create_range(Arena *arena, size_t count);
