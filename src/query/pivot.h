// Arranges groups as a table: each group is one cell, identified by its row and column factors.
#pragma once

#include "query/groups.h"

typedef struct {
    FactorList rows, columns;
    bool should_select_best; // Each group is then represented by its best run.
    FactorList best_over;    // The best run is selected over these factors as well as the seed.
    Metric best_by;          // This is the argument of selection_rank_runs.
} PivotQuery;

typedef struct {
    const Grouping *grouping;
    // This is the caller's query, with the row and column factors added that distinguish the groups.
    PivotQuery query;
    FactorList varying_settings; // This is the result of grouping_find_varying_settings.
    GroupList groups;
} Pivot;

// `grouping` must outlive `pivot`. Fails if a best run is to be selected among runs that are not comparable.
[[nodiscard]] bool pivot_create(const Grouping *grouping, PivotQuery query, Pivot *pivot, Error *error);

// These return the label columns of a table with a row for each group, and with a row for each run.
FactorList pivot_find_group_labels(const Pivot *pivot);
FactorList pivot_find_run_labels(const Pivot *pivot);
// Returns the factors that distinguish the best run of `group` from the other candidates, without the seed.
FactorList pivot_find_choice_labels(const Pivot *pivot, const RunGroup *group);
// Returns every run, or each group's best run if the query selects one, sorted by `order`.
RunIndices pivot_list_runs(const Pivot *pivot, FactorList order);
// Returns the level of `factor` for `group`. It is "" if it depends on a best run that the group lacks.
const char *pivot_get_level(const Pivot *pivot, const RunGroup *group, const Factor *factor);
