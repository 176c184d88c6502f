// Validates a table of `predict --along` against a model, and orders its rows by trajectory.
#pragma once

#include "data/grouping.h"
#include "library/evaluator_pool.h"

typedef struct {
    Series series;                  // in the data's units, with angles unwrapped
    const GroupedObservation *rows; // [series.row_count]: the origin of each row
} AlongTable;

[[nodiscard]] bool along_table_create(Arena *arena, const symsweep_model *model,
                                      const Observations *observations, AlongTable *table, Error *error);
