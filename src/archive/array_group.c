#include "archive/array_group.h"

const char *array_group_format_path(Arena *arena, const SummaryRow *row, ArrayGroup group) {
    if (group == ARRAY_GROUP_RUN)
        return arena_printf(arena, "runs/%s", row->id);
    if (group == ARRAY_GROUP_DATASET)
        return arena_printf(arena, "datasets/%s", row->dataset);
    return arena_printf(arena, "datasets/%s/%s", row->dataset, row->true_orbits);
}
