#include "query/group_statistics.h"

#include "archive/columns.h"
#include "base/statistics.h"

#include <math.h>

GroupStatistics group_compute_statistics(const Grouping *grouping, const RunGroup *group, double threshold) {
    GroupStatistics statistics = {.median = NAN, .min = NAN, .max = NAN};
    double *values = ARENA_NEW(grouping->arena, double, group->runs.count);
    size_t count = 0;
    for (size_t i = 0; i < group->runs.count; i++) {
        const SummaryRow *row = grouping->selection.rows[group->runs.items[i]];
        double value = row_get_number(row, grouping->metric_column);
        statistics.diverged_count += row->status == RUN_DIVERGED;
        statistics.below_threshold_count += value < threshold;
        if (!isnan(value) && (!group->has_best_run || group->runs.items[i] == group->representative))
            values[count++] = value;
    }
    if (!count)
        return statistics;
    statistics.median = statistics_compute_median(values, count); // This sorts `values`.
    statistics.min = values[0];
    statistics.max = values[count - 1];
    return statistics;
}

const char *group_format_types(const Grouping *grouping, const RunGroup *group) {
    Arena *arena = grouping->arena;
    const SummaryRow **rows = grouping->selection.rows;
    RunIndices runs = group->runs;
    const char *representative_types = rows[group->representative]->types;
    bool is_uniform = true;
    for (size_t i = 0; i < runs.count; i++)
        is_uniform = is_uniform && string_equals(rows[runs.items[i]]->types, representative_types);
    if (is_uniform || group->has_best_run)
        return representative_types;
    const char **values = ARENA_NEW(arena, const char *, runs.count);
    for (size_t i = 0; i < runs.count; i++)
        values[i] = rows[runs.items[i]]->types;
    const Factor *types = factor_create(arena, "types", KEY_MODEL, values, runs.count);
    size_t *counts = ARENA_NEW(arena, size_t, types->level_count);
    for (size_t i = 0; i < runs.count; i++)
        counts[types->level_indices[i]]++;
    StringList parts = {};
    for (size_t i = 0; i < types->level_count; i++)
        if (*types->levels[i])
            *ARENA_PUSH(arena, parts.items, parts.count) =
                arena_printf(arena, "%s:%zu", types->levels[i], counts[i]);
    return string_join(arena, parts.items, parts.count, " ");
}

bool selection_has_types(Selection selection) {
    for (size_t i = 0; i < selection.count; i++)
        if (*selection.rows[i]->types)
            return true;
    return false;
}
