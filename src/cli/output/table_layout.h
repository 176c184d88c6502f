// Converts a pivot to the cells of an output table.
#pragma once

#include "cli/output/output_table.h"
#include "query/pivot.h"

typedef struct {
    Pivot pivot;
    double threshold;       // This is the value of --below, or NaN.
    const char *conditions; // The caption ends with this, such as " with train_mse<1".
} TableView;

// Adds a cell for each group, or a row for each in a long format. Fails above a limit on the cell count.
[[nodiscard]] bool table_layout_add_groups(OutputTable *table, const TableView *view, Error *error);
// Adds a row for each candidate of `stopped`, which is a result of selection_find_stopped_runs. In an
// unfinished sweep, some of them may be waiting instead.
void table_layout_add_stopped_candidates(OutputTable *table, Selection stopped, bool is_sweep_unfinished);
// Adds a row for each run.
void table_layout_add_runs(OutputTable *table, const Pivot *pivot);
