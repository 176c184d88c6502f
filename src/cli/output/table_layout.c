#include "cli/output/table_layout.h"

#include "archive/columns.h"
#include "query/group_statistics.h"

#include <math.h>
#include <stdckdint.h>

static constexpr size_t MAX_CELL_COUNT = 10'000'000;

static void add_factor_names(OutputTable *table, FactorList factors) {
    for (size_t i = 0; i < factors.count; i++)
        output_table_add_string(table, factors.items[i]->name);
}

static void add_factor_levels(OutputTable *table, FactorList factors, size_t run_index) {
    for (size_t i = 0; i < factors.count; i++)
        output_table_add_string(table, factor_get_level(factors.items[i], run_index));
}

// Returns `labels`, with the round if the selection has a short run.
static FactorList append_round_label(const Grouping *grouping, FactorList labels) {
    const Factor *round = grouping->factors.items[KEY_ROUND];
    bool has_short_run = round->level_count && *round->levels[round->level_count - 1]; // "" is sorted first.
    return has_short_run ? factor_list_append(grouping->arena, labels, round) : labels;
}

static void add_long_rows(OutputTable *table, const TableView *view) {
    static const char *const statistic_names[] = {"median", "min", "max", "runs", "diverged", "below"};
    const Pivot *pivot = &view->pivot;
    const Grouping *grouping = pivot->grouping;
    bool has_best_runs = pivot->query.should_select_best,
         has_types = selection_has_types(grouping->selection);
    size_t statistic_count = COUNT_OF(statistic_names) - (isnan(view->threshold) ? 1 : 0);
    FactorList labels = append_round_label(grouping, pivot_find_group_labels(pivot));
    group_list_sort(pivot->groups, labels);
    if (has_best_runs)
        factor_list_add(table->arena, &labels, grouping->factors.items[KEY_SEED]);
    add_factor_names(table, labels);
    for (size_t i = 0; i < statistic_count; i++)
        output_table_add_string(table, statistic_names[i]);
    if (has_types)
        output_table_add_string(table, "types");
    if (has_best_runs)
        output_table_add_string(table, "id");
    output_table_end_row(table);
    for (size_t group_index = 0; group_index < pivot->groups.count; group_index++) {
        const RunGroup *group = &pivot->groups.items[group_index];
        GroupStatistics statistics = group_compute_statistics(grouping, group, view->threshold);
        double values[] = {statistics.median,
                           statistics.min,
                           statistics.max,
                           (double)group->runs.count,
                           (double)statistics.diverged_count,
                           (double)statistics.below_threshold_count};
        for (size_t i = 0; i < labels.count; i++)
            output_table_add_string(table, pivot_get_level(pivot, group, labels.items[i]));
        for (size_t i = 0; i < statistic_count; i++)
            output_table_add_number(table, values[i]);
        if (has_types)
            output_table_add_string(table, group_format_types(grouping, group));
        if (has_best_runs)
            output_table_add_string(
                table, group->has_best_run ? grouping->selection.rows[group->representative]->id : "");
    }
}

static const char *format_run_count(Arena *arena, size_t count) {
    return arena_printf(arena, "%zu run%s", count, string_get_plural_suffix(count));
}

// `common_size` is the result of group_list_get_common_size. If it is 0, the cell gives its own run count.
static const char *format_cell(const OutputTable *table, const TableView *view, const RunGroup *group,
                               size_t common_size) {
    Arena *arena = table->arena;
    const OutputFormat *format = table->format;
    const Grouping *grouping = view->pivot.grouping;
    const PivotQuery *query = &view->pivot.query;
    if (query->should_select_best && !group->has_best_run)
        return "none finished";
    GroupStatistics statistics = group_compute_statistics(grouping, group, view->threshold);
    const char *cell = format->format_number(arena, statistics.median);
    if (statistics.min < statistics.max)
        cell = arena_printf(arena, "%s [%s, %s]", cell, format->format_number(arena, statistics.min),
                            format->format_number(arena, statistics.max));
    if (!isnan(view->threshold))
        cell = arena_printf(arena, "%zu/%zu: %s", statistics.below_threshold_count, group->runs.count, cell);
    const char *notes[5] = {}, *types = group_format_types(grouping, group);
    size_t note_count = 0;
    if (query->best_over.count)
        notes[note_count++] = factor_list_format_label(arena, pivot_find_choice_labels(&view->pivot, group),
                                                       group->representative);
    if (query->should_select_best)
        notes[note_count++] = arena_printf(
            arena, "seed %s", factor_get_level(grouping->factors.items[KEY_SEED], group->representative));
    if (!common_size && isnan(view->threshold))
        notes[note_count++] = format_run_count(arena, group->runs.count);
    if (statistics.diverged_count)
        notes[note_count++] = arena_printf(arena, "%zu diverged", statistics.diverged_count);
    if (*types)
        notes[note_count++] = arena_printf(arena, "types %s", types);
    return note_count
               ? arena_printf(arena, "%s (%s)", cell,
                              format->escape_string(arena, string_join(arena, notes, note_count, ", ")))
               : cell;
}

// The default metric can differ between cells.
static const char *format_ranking(Arena *arena, const Pivot *pivot) {
    StringSet names = {};
    for (size_t i = 0; i < pivot->groups.count; i++)
        string_set_add(arena, &names, metric_table[pivot->groups.items[i].ranking_metric].name);
    bool is_by_median = pivot->query.best_over.count && pivot->query.best_by == RANKING_DEFAULT;
    return arena_printf(arena,
                        is_by_median ? "at the best seed of the lowest median %s of" : "at the lowest %s of",
                        string_join(arena, names.strings, names.count, " or "));
}

static const char *format_caption(Arena *arena, const TableView *view, size_t common_size) {
    const Grouping *grouping = view->pivot.grouping;
    const PivotQuery *query = &view->pivot.query;
    const Factor *system = grouping->factors.items[KEY_SYSTEM];
    bool needs_system = system->level_count == 1 && !factor_list_contains(query->rows, system) &&
                        !factor_list_contains(query->columns, system);
    return arena_printf(
        arena, "%s%s: %s%s %s%s", column_get_info(grouping->metric_column).name,
        needs_system ? arena_printf(arena, " on %s", system->levels[0]) : "",
        isnan(view->threshold) ? "" : arena_printf(arena, "runs under %g, and ", view->threshold),
        query->should_select_best ? format_ranking(arena, &view->pivot) : "median [min, max] of",
        common_size ? format_run_count(arena, common_size) : "the runs", view->conditions);
}

static bool add_pivot_cells(OutputTable *table, const TableView *view, Error *error) {
    Arena *arena = table->arena;
    GroupList groups = view->pivot.groups;
    FactorList row_factors = view->pivot.query.rows, column_factors = view->pivot.query.columns;
    RunIndices rows = group_list_find_distinct_runs(arena, groups, row_factors);
    RunIndices columns = group_list_find_distinct_runs(arena, groups, column_factors);
    size_t cell_count = 0;
    if (ckd_mul(&cell_count, rows.count, columns.count) || cell_count > MAX_CELL_COUNT)
        return error_set_input(error,
                               "%zu rows of %zu columns exceed the limit of %zu cells; use --format csv",
                               rows.count, columns.count, MAX_CELL_COUNT);
    group_list_sort(groups, factor_list_concatenate(arena, row_factors, column_factors));
    size_t common_size = group_list_get_common_size(groups);
    table->caption = format_caption(arena, view, common_size);
    add_factor_names(table, row_factors);
    for (size_t j = 0; j < columns.count; j++)
        output_table_add_string(table, column_factors.count
                                           ? factor_list_format_label(arena, column_factors, columns.items[j])
                                           : column_get_info(view->pivot.grouping->metric_column).name);
    output_table_end_row(table);
    const RunGroup *next = groups.items, *end = groups.items + groups.count;
    for (size_t i = 0; i < rows.count; i++) {
        add_factor_levels(table, row_factors, rows.items[i]);
        for (size_t j = 0; j < columns.count; j++) {
            bool has_group =
                next < end &&
                factor_list_compare_runs(row_factors, next->representative, rows.items[i]) == 0 &&
                factor_list_compare_runs(column_factors, next->representative, columns.items[j]) == 0;
            output_table_add_cell(table, has_group ? format_cell(table, view, next++, common_size) : "");
        }
    }
    return true;
}

bool table_layout_add_groups(OutputTable *table, const TableView *view, Error *error) {
    if (!table->format->is_long && view->pivot.groups.count)
        return add_pivot_cells(table, view, error);
    add_long_rows(table, view);
    return true;
}

void table_layout_add_stopped_candidates(OutputTable *table, Selection stopped, bool is_sweep_unfinished) {
    Arena *arena = table->arena;
    const char *metric_name = metric_table[METRIC_VALIDATION_MSE].name;
    Grouping grouping = grouping_create(arena, stopped, column_lookup(metric_name, &(Error){}));
    GroupList groups = grouping_partition_runs(&grouping, grouping_find_identity(&grouping));
    const Factor *const *factors = grouping.factors.items;
    FactorList leading = {}, settings = grouping_find_varying_settings(&grouping), step_counts = {};
    if (factors[KEY_SYSTEM]->level_count > 1)
        factor_list_add(arena, &leading, factors[KEY_SYSTEM]);
    factor_list_add(arena, &leading, factors[KEY_MODEL]);
    // The step counts vary with the round, so they label only the candidates that nothing else distinguishes.
    for (Key key = KEY_ADAM; key <= KEY_BROYDEN; key++)
        factor_list_add(arena, &step_counts, factors[key]);
    factor_list_add(arena, &step_counts, factors[KEY_ITERATIONS]);
    settings =
        factor_list_concatenate(arena, factor_list_subtract(arena, settings, step_counts), step_counts);
    FactorList labels = group_list_extend_labels(arena, groups, leading, settings, EMPTY_LEVELS_IGNORED);
    table->caption = arena_printf(arena, "candidates that %s, with the median error of their last short runs",
                                  is_sweep_unfinished ? "are stopped or waiting in an unfinished search"
                                                      : "a search stopped");
    add_factor_names(table, labels);
    output_table_add_string(table, is_sweep_unfinished ? "has completed" : "stopped after");
    output_table_add_string(table, metric_name);
    output_table_end_row(table);
    for (const RunGroup *group = groups.items; group < groups.items + groups.count; group++) {
        add_factor_levels(table, labels, group->representative);
        output_table_add_string(
            table,
            arena_printf(arena, "round %s", factor_get_level(factors[KEY_ROUND], group->representative)));
        output_table_add_number(table, group_compute_statistics(&grouping, group, NAN).median);
    }
}

static bool is_result_column(const Grouping *grouping, const OutputFormat *format, int column) {
    Column info = column_get_info(column);
    if (string_equals(info.name, "types"))
        return format->is_long || selection_has_types(grouping->selection);
    if (string_equals(info.name, "status") || column == grouping->metric_column)
        return true;
    if (format->is_long)
        return info.is_measure || string_equals(info.name, "reason") || string_equals(info.name, "formula") ||
               string_equals(info.name, "formula_fit") || string_equals(info.name, "equations");
    return string_equals(info.name, "seconds") ||
           string_equals(info.name, metric_table[METRIC_TRAIN_MSE].name) ||
           string_equals(info.name, metric_table[METRIC_VALIDATION_MSE].name);
}

void table_layout_add_runs(OutputTable *table, const Pivot *pivot) {
    const Grouping *grouping = pivot->grouping;
    FactorList labels = pivot_find_run_labels(pivot);
    RunIndices runs = pivot_list_runs(pivot, labels);
    if (table->format->is_long)
        labels = grouping->factors;
    labels = append_round_label(grouping, labels);
    int result_columns[COLUMN_COUNT];
    size_t result_column_count = 0;
    output_table_add_string(table, "id");
    add_factor_names(table, labels);
    for (int column = 0; column < COLUMN_COUNT; column++) {
        if (is_result_column(grouping, table->format, column)) {
            result_columns[result_column_count++] = column;
            output_table_add_string(table, column_get_info(column).name);
        }
    }
    output_table_end_row(table);
    for (size_t i = 0; i < runs.count; i++) {
        const SummaryRow *row = grouping->selection.rows[runs.items[i]];
        output_table_add_string(table, row->id);
        add_factor_levels(table, labels, runs.items[i]);
        for (size_t j = 0; j < result_column_count; j++) {
            if (column_get_info(result_columns[j]).is_measure)
                output_table_add_number(table, row_get_number(row, result_columns[j]));
            else
                output_table_add_string(table, row_get_string(row, result_columns[j]));
        }
    }
}
