// The groups of arrays that belong to a run: its own, its dataset's, and the true orbits of its rollouts.
#pragma once

#include "archive/summary.h"

typedef enum { ARRAY_GROUP_RUN, ARRAY_GROUP_DATASET, ARRAY_GROUP_TRUE_ORBITS, ARRAY_GROUP_COUNT } ArrayGroup;

// Returns the HDF5 path of `group` for the run in `row`, without a leading slash.
const char *array_group_format_path(Arena *arena, const SummaryRow *row, ArrayGroup group);
