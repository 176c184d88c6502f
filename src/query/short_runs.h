// The short runs of a search: those of its early rounds, which train for a part of the budget.
#pragma once

#include "query/filter.h"

static inline bool row_is_short_run(const SummaryRow *row) {
    return *row->key_values[KEY_ROUND];
}

void selection_remove_short_runs(Selection *selection);
// Returns the short runs in `selection` of the candidates that have no longer run in `summary`.
Selection selection_find_stopped_runs(Arena *arena, Summary summary, Selection selection);
