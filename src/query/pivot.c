#include "query/pivot.h"

static const Factor *get_factor(const Pivot *pivot, Key key) {
    return pivot->grouping->factors.items[key];
}

static bool is_best_over(const Pivot *pivot, Key key) {
    return factor_list_contains(pivot->query.best_over, get_factor(pivot, key));
}

// Returns the system and the model, without the parts of them that the best run is selected over.
static FactorList find_primary_labels(const Pivot *pivot) {
    Arena *arena = pivot->grouping->arena;
    FactorList labels = {};
    if (!is_best_over(pivot, KEY_N))
        factor_list_add(arena, &labels, get_factor(pivot, KEY_SYSTEM));
    if (!is_best_over(pivot, KEY_MODEL)) {
        Key model_key = is_best_over(pivot, KEY_DEPTH)    ? KEY_FAMILY
                        : is_best_over(pivot, KEY_FAMILY) ? KEY_DEPTH
                                                          : KEY_MODEL;
        factor_list_add(arena, &labels, get_factor(pivot, model_key));
    }
    return factor_list_subtract(arena, labels, pivot->query.best_over);
}

static bool is_best_over_datasets(const Pivot *pivot) {
    for (size_t i = 0; i < pivot->query.best_over.count; i++)
        if (key_table[pivot->query.best_over.items[i]->key].scope & IN_DATASET_ID)
            return true;
    return false;
}

static Id compute_seedless_dataset_id(const char *const *key_values) {
    const char *hashed_values[KEY_COUNT];
    memcpy(hashed_values, key_values, sizeof hashed_values);
    hashed_values[KEY_SEED] = "";
    return id_compute_dataset(hashed_values);
}

static const Factor *create_id_factor(Arena *arena, Selection selection,
                                      Id (*compute_id)(const char *const *)) {
    const char **ids = ARENA_NEW(arena, const char *, selection.count);
    for (size_t i = 0; i < selection.count; i++)
        ids[i] = arena_copy(arena, compute_id(selection.rows[i]->key_values).string, sizeof(Id), 1);
    return factor_create(arena, "dataset", KEY_DATA_HASH, ids, selection.count);
}

static bool is_best_over_problems(const Pivot *pivot) {
    Selection selection = pivot->grouping->selection;
    for (size_t i = 0; i < pivot->query.best_over.count; i++)
        for (size_t run_index = 0; run_index < selection.count; run_index++)
            if (key_defines_problem(pivot->query.best_over.items[i]->key,
                                    selection.rows[run_index]->key_values))
                return true;
    return is_best_over(pivot, KEY_N) || is_best_over(pivot, KEY_DATA);
}

// Merges the groups that differ only in the `best_over` factors and in the factors that these determine.
static void merge_groups(Pivot *pivot) {
    const Grouping *grouping = pivot->grouping;
    Arena *arena = grouping->arena;
    FactorList labels = factor_list_concatenate(arena, find_primary_labels(pivot), pivot->query.best_over);
    labels = group_list_extend_labels(arena, pivot->groups, labels, grouping_find_label_candidates(grouping),
                                      EMPTY_LEVELS_COUNTED);
    FactorList identity = factor_list_subtract(arena, labels, pivot->query.best_over);
    // Datasets compete only on request. A request to merge problems is rejected by select_best_run.
    if (!is_best_over_problems(pivot))
        factor_list_add(arena, &identity,
                        create_id_factor(arena, grouping->selection,
                                         is_best_over_datasets(pivot) ? id_compute_problem
                                                                      : compute_seedless_dataset_id));
    pivot->groups = grouping_partition_runs(grouping, identity);
}

static bool select_best_run(const Pivot *pivot, RunGroup *group, Error *error) {
    const Grouping *grouping = pivot->grouping;
    if (!selection_validate_comparable(grouping->arena, grouping->selection, group->runs, error))
        return false;
    Ranking ranking =
        selection_rank_runs(grouping->arena, grouping->selection, group->runs, pivot->query.best_by);
    group->has_best_run = ranking.runs.count > 0;
    group->ranking_metric = ranking.metric;
    if (group->has_best_run)
        group->representative = ranking.runs.items[0];
    return true;
}

// By default the systems are the columns and the models are the rows.
static void apply_default_axes(Pivot *pivot, FactorList primary_labels) {
    Arena *arena = pivot->grouping->arena;
    PivotQuery *query = &pivot->query;
    const Factor *system = get_factor(pivot, KEY_SYSTEM);
    if (!query->columns.count && factor_list_contains(primary_labels, system) &&
        !factor_list_contains(query->rows, system)) {
        FactorList *axis = query->rows.count || primary_labels.count > 1 ? &query->columns : &query->rows;
        *axis = factor_list_append(arena, *axis, system);
    }
    if (query->rows.count)
        return;
    query->rows = factor_list_subtract(arena, primary_labels, query->columns);
    if (system->level_count == 1)
        query->rows = factor_list_remove(arena, query->rows, system);
}

// Returns the settings in which two models on one system differ. They are shown although the model already
// distinguishes the groups, since the comparison would otherwise mislead.
static FactorList find_confounded_settings(const Pivot *pivot, FactorList labels) {
    Arena *arena = pivot->grouping->arena;
    const Factor *model = get_factor(pivot, KEY_MODEL);
    FactorList other_labels =
        factor_list_append(arena, factor_list_remove(arena, labels, model), get_factor(pivot, KEY_SYSTEM));
    FactorList settings = factor_list_remove(arena, pivot->varying_settings, model);
    FactorList extended_labels =
        group_list_extend_labels(arena, pivot->groups, other_labels, settings, EMPTY_LEVELS_IGNORED);
    return factor_list_subtract(arena, extended_labels, other_labels);
}

static void complete_axes(Pivot *pivot) {
    Arena *arena = pivot->grouping->arena;
    PivotQuery *query = &pivot->query;
    FactorList primary_labels = find_primary_labels(pivot);
    apply_default_axes(pivot, primary_labels);
    FactorList labels = factor_list_concatenate(arena, query->columns, query->rows);
    labels = group_list_extend_labels(arena, pivot->groups, labels, primary_labels, EMPTY_LEVELS_COUNTED);
    if (!query->best_over.count)
        labels = factor_list_concatenate(arena, labels, find_confounded_settings(pivot, labels));
    FactorList candidates =
        factor_list_subtract(arena, grouping_find_label_candidates(pivot->grouping), query->best_over);
    labels = group_list_extend_labels(arena, pivot->groups, labels, candidates, EMPTY_LEVELS_COUNTED);
    query->rows = factor_list_subtract(arena, labels, query->columns);
}

bool pivot_create(const Grouping *grouping, PivotQuery query, Pivot *pivot, Error *error) {
    const Factor *seed = grouping->factors.items[KEY_SEED];
    FactorList identity = grouping_find_identity(grouping);
    if (factor_list_contains(query.rows, seed) || factor_list_contains(query.columns, seed))
        factor_list_add(grouping->arena, &identity, seed);
    query.best_over = factor_list_remove(grouping->arena, query.best_over, seed);
    *pivot = (Pivot){.grouping = grouping,
                     .query = query,
                     .varying_settings = grouping_find_varying_settings(grouping),
                     .groups = grouping_partition_runs(grouping, identity)};
    if (query.best_over.count)
        merge_groups(pivot);
    for (size_t i = 0; query.should_select_best && i < pivot->groups.count; i++)
        if (!select_best_run(pivot, &pivot->groups.items[i], error))
            return false;
    complete_axes(pivot);
    return true;
}

FactorList pivot_find_choice_labels(const Pivot *pivot, const RunGroup *group) {
    if (!pivot->query.best_over.count)
        return (FactorList){};
    Arena *arena = pivot->grouping->arena;
    GroupList candidates = group_list_create_singletons(arena, group->runs);
    // As in find_confounded_settings, the model does not hide a setting in which two models differ.
    FactorList settings = factor_list_remove(arena, pivot->varying_settings, get_factor(pivot, KEY_MODEL));
    return factor_list_concatenate(
        arena, pivot->query.best_over,
        group_list_extend_labels(arena, candidates, (FactorList){}, settings, EMPTY_LEVELS_IGNORED));
}

static FactorList list_labels(const Pivot *pivot, FactorList settings) {
    Arena *arena = pivot->grouping->arena;
    FactorList labels = {};
    factor_list_add(arena, &labels, get_factor(pivot, KEY_SYSTEM));
    factor_list_add(arena, &labels, get_factor(pivot, KEY_MODEL));
    factor_list_add_all(arena, &labels, settings);
    factor_list_add_all(arena, &labels, pivot->query.columns);
    factor_list_add_all(arena, &labels, pivot->query.rows);
    factor_list_add_all(arena, &labels, pivot->query.best_over);
    return labels;
}

FactorList pivot_find_group_labels(const Pivot *pivot) {
    return list_labels(pivot, pivot->varying_settings);
}

FactorList pivot_find_run_labels(const Pivot *pivot) {
    FactorList settings = pivot->query.best_over.count ? pivot->varying_settings : (FactorList){};
    return factor_list_append(pivot->grouping->arena, list_labels(pivot, settings),
                              get_factor(pivot, KEY_SEED));
}

RunIndices pivot_list_runs(const Pivot *pivot, FactorList order) {
    RunIndices runs = run_indices_create_range(pivot->grouping->arena, pivot->grouping->selection.count);
    if (pivot->query.should_select_best) {
        runs.count = 0;
        for (size_t i = 0; i < pivot->groups.count; i++)
            if (pivot->groups.items[i].has_best_run)
                runs.items[runs.count++] = pivot->groups.items[i].representative;
    }
    factor_list_sort_runs(order, runs.items, runs.count, sizeof *runs.items);
    return runs;
}

const char *pivot_get_level(const Pivot *pivot, const RunGroup *group, const Factor *factor) {
    bool is_undefined = pivot->query.should_select_best && !group->has_best_run &&
                        (factor->key == KEY_SEED || factor_list_contains(pivot->query.best_over, factor));
    return is_undefined ? "" : factor_get_level(factor, group->representative);
}
