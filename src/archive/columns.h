// A summary row as named columns. The journal, /summary and a run's attributes all store columns by name,
// so keys and metrics can be added or reordered without a new format.
#pragma once

#include "archive/summary.h"
#include "base/string_set.h"

typedef struct {
    const char *name;
    KeyType type;    // The type in the HDF5 file.
    bool is_measure; // SummaryRow holds a measure as a double, and any other column as a string.
} Column;

// The columns are the id, the keys, the status, the metrics, the wall and CPU seconds, and the annotations.
constexpr int ANNOTATION_COUNT = 11;
constexpr int COLUMN_COUNT = 1 + KEY_COUNT + 1 + METRIC_COUNT + 2 + ANNOTATION_COUNT;

Column column_get_info(int column);
// Returns the column names; the index of a name is its column.
StringSet column_create_name_set(Arena *arena);

// Returns a row with the status RUN_FAILED, empty strings and NaN measures.
SummaryRow row_create_empty(Arena *arena);
// Sets the keys of `row` to the requested `key_values`, and computes its three ids from them. The row keeps
// its own rollout_orbits, rollout_steps and rollout_from, if it has them: they describe the rollouts that
// ran.
void row_set_keys(Arena *arena, SummaryRow *row, const char **key_values);
// Orders two SummaryRows by id, for qsort and bsearch.
int row_compare_ids(const void *a, const void *b);

const char *row_get_string(const SummaryRow *row, int column);
// Stores `string` without copying it. Returns false for an unknown status.
bool row_set_string(SummaryRow *row, int column, const char *string);
// `column` must be numeric. If it does not apply to the run, an integer column gives -1 and a real one NaN.
double row_get_number(const SummaryRow *row, int column);
void row_set_measure(SummaryRow *row, int column, double value);

// Whether the ids of `row` are well-formed, and thus safe as HDF5 link names.
bool row_is_valid(const SummaryRow *row);
