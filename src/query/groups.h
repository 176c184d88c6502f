// Partitions runs into groups that differ only in their seed, and finds the factors that distinguish them.
#pragma once

#include "query/best_run.h"
#include "query/factors.h"

// The runs to be grouped. The metric matters, because the rollout keys change only the rollout metrics.
typedef struct {
    Arena *arena;
    Selection selection;
    FactorList factors; // These are the result of factor_list_create.
    int metric_column;
} Grouping;

typedef struct {
    size_t representative; // This run's levels label the group. It comes first, for factor_list_sort_runs.
    RunIndices runs;       // The runs are in order of seed.
    bool has_best_run;     // If this is true, `representative` is the best run.
    Metric ranking_metric; // The best run is the best by this metric.
} RunGroup;

typedef struct {
    RunGroup *items;
    size_t count;
} GroupList;

Grouping grouping_create(Arena *arena, Selection selection, int metric_column);

// Returns the varying factors that can label a group. A key precedes the keys whose defaults it determines.
FactorList grouping_find_label_candidates(const Grouping *grouping);
// Returns the label candidates that a user can set.
FactorList grouping_find_varying_settings(const Grouping *grouping);
// Returns the varying factors, other than the seed, that can change the metric.
FactorList grouping_find_identity(const Grouping *grouping);
// Returns a group for each distinct combination of the levels of `identity`, sorted by them.
GroupList grouping_partition_runs(const Grouping *grouping, FactorList identity);

// An empty level marks a key that does not apply to a run.
typedef enum { EMPTY_LEVELS_COUNTED, EMPTY_LEVELS_IGNORED } EmptyLevelPolicy;

// Returns a group for each of `runs`.
GroupList group_list_create_singletons(Arena *arena, RunIndices runs);
void group_list_sort(GroupList groups, FactorList order);
// Returns the groups from `first_index` on that are adjacent to it and equal to it in `factors`.
GroupList group_list_get_partition(GroupList groups, size_t first_index, FactorList factors);
// Returns true if `factor` differs between two groups that are equal in `labels`. `groups` must be sorted by
// `labels`.
bool group_list_is_split_by(GroupList groups, FactorList labels, const Factor *factor,
                            EmptyLevelPolicy policy);
// Returns `labels`, extended by each of `candidates` that splits groups which the earlier labels do not.
// Sorts `groups` by the result.
FactorList group_list_extend_labels(Arena *arena, GroupList groups, FactorList labels, FactorList candidates,
                                    EmptyLevelPolicy policy);
// Sorts `groups` by `factors`, and returns one run for each distinct combination of their levels.
RunIndices group_list_find_distinct_runs(Arena *arena, GroupList groups, FactorList factors);
// Returns the run count that all groups share, or 0 if their counts differ.
size_t group_list_get_common_size(GroupList groups);
