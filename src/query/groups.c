#include "query/groups.h"

Grouping grouping_create(Arena *arena, Selection selection, int metric_column) {
    return (Grouping){.arena = arena,
                      .selection = selection,
                      .factors = factor_list_create(arena, selection),
                      .metric_column = metric_column};
}

static bool affects_metric(const Grouping *grouping, const Factor *factor) {
    unsigned scope = key_table[factor->key].scope;
    return factor->key != KEY_SEED &&
           ((scope & IN_RUN_ID) ||
            ((scope & IN_ROLLOUT_ID) && column_is_rollout_metric(grouping->metric_column)));
}

FactorList grouping_find_label_candidates(const Grouping *grouping) {
    static const Key leading_keys[] = {KEY_SYSTEM, KEY_MODEL, KEY_TASK, KEY_BUDGET};
    Arena *arena = grouping->arena;
    FactorList factors = grouping->factors, ordered = {}, candidates = {};
    for (size_t i = 0; i < COUNT_OF(leading_keys); i++)
        factor_list_add(arena, &ordered, factors.items[leading_keys[i]]);
    FactorList constants = {factors.items + KEY_COUNT, factors.count - KEY_COUNT};
    factor_list_add_all(arena, &ordered, constants);
    factor_list_add_all(arena, &ordered, factors);
    for (size_t i = 0; i < ordered.count; i++) {
        const Factor *factor = ordered.items[i];
        if (factor->level_count > 1 && (affects_metric(grouping, factor) || factor->key == KEY_BUDGET ||
                                        factor->key == KEY_DATA || factor->key == KEY_INIT_FROM))
            factor_list_add(arena, &candidates, factor);
    }
    return candidates;
}

FactorList grouping_find_varying_settings(const Grouping *grouping) {
    FactorList candidates = grouping_find_label_candidates(grouping), settings = {};
    for (size_t i = 0; i < candidates.count; i++)
        if (candidates.items[i]->key < KEY_FIRST_DERIVED)
            factor_list_add(grouping->arena, &settings, candidates.items[i]);
    return settings;
}

FactorList grouping_find_identity(const Grouping *grouping) {
    FactorList candidates = grouping_find_label_candidates(grouping), identity = {};
    for (size_t i = 0; i < candidates.count; i++)
        if (affects_metric(grouping, candidates.items[i]))
            factor_list_add(grouping->arena, &identity, candidates.items[i]);
    return identity;
}

GroupList grouping_partition_runs(const Grouping *grouping, FactorList identity) {
    Arena *arena = grouping->arena;
    RunIndices runs = run_indices_create_range(arena, grouping->selection.count);
    FactorList order = factor_list_append(arena, identity, grouping->factors.items[KEY_SEED]);
    factor_list_sort_runs(order, runs.items, runs.count, sizeof *runs.items);
    GroupList groups = {};
    for (size_t i = 0; i < runs.count; i++) {
        if (i == 0 || factor_list_compare_runs(identity, runs.items[i - 1], runs.items[i]) != 0)
            *ARENA_PUSH(arena, groups.items, groups.count) =
                (RunGroup){.representative = runs.items[i], .runs = {runs.items + i, 0}};
        groups.items[groups.count - 1].runs.count++;
    }
    return groups;
}

GroupList group_list_create_singletons(Arena *arena, RunIndices runs) {
    GroupList groups = {ARENA_NEW(arena, RunGroup, runs.count), runs.count};
    for (size_t i = 0; i < runs.count; i++)
        groups.items[i] = (RunGroup){.representative = runs.items[i], .runs = {runs.items + i, 1}};
    return groups;
}

void group_list_sort(GroupList groups, FactorList order) {
    factor_list_sort_runs(order, groups.items, groups.count, sizeof *groups.items);
}

GroupList group_list_get_partition(GroupList groups, size_t first_index, FactorList factors) {
    GroupList partition = {groups.items + first_index, 1};
    while (first_index + partition.count < groups.count &&
           factor_list_compare_runs(factors, partition.items[0].representative,
                                    partition.items[partition.count].representative) == 0)
        partition.count++;
    return partition;
}

bool group_list_is_split_by(GroupList groups, FactorList labels, const Factor *factor,
                            EmptyLevelPolicy policy) {
    const char *previous_level = nullptr;
    for (size_t i = 0; i < groups.count; i++) {
        size_t run_index = groups.items[i].representative;
        const char *level = factor_get_level(factor, run_index);
        if (i && factor_list_compare_runs(labels, groups.items[i - 1].representative, run_index) != 0)
            previous_level = nullptr;
        if (!*level && policy == EMPTY_LEVELS_IGNORED)
            continue;
        if (previous_level && previous_level != level) // Equal levels share one pointer.
            return true;
        previous_level = level;
    }
    return false;
}

FactorList group_list_extend_labels(Arena *arena, GroupList groups, FactorList labels, FactorList candidates,
                                    EmptyLevelPolicy policy) {
    group_list_sort(groups, labels);
    for (size_t i = 0; i < candidates.count; i++) {
        if (group_list_is_split_by(groups, labels, candidates.items[i], policy)) {
            labels = factor_list_append(arena, labels, candidates.items[i]);
            group_list_sort(groups, labels);
        }
    }
    return labels;
}

RunIndices group_list_find_distinct_runs(Arena *arena, GroupList groups, FactorList factors) {
    group_list_sort(groups, factors);
    RunIndices runs = {ARENA_NEW(arena, size_t, groups.count), 0};
    for (size_t i = 0; i < groups.count; i += group_list_get_partition(groups, i, factors).count)
        runs.items[runs.count++] = groups.items[i].representative;
    return runs;
}

size_t group_list_get_common_size(GroupList groups) {
    for (size_t i = 1; i < groups.count; i++)
        if (groups.items[i].runs.count != groups.items[0].runs.count)
            return 0;
    return groups.count ? groups.items[0].runs.count : 0;
}
