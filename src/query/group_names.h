// Names each group by its problem and its label, as the report shows it.
#pragma once

#include "query/groups.h"

typedef struct {
    const char *problem; // This is the system, with the data keys that distinguish the system's datasets.
    const char *label;   // This is the model, with the keys that distinguish the problem's groups.
} GroupName;

// Sorts `groups` into the natural order of their names, and returns the names in that order. The names omit
// the factors in `omitted`. Omitting `n` removes the size from the system, and `depth` that of the model.
const GroupName *group_list_assign_names(const Grouping *grouping, GroupList groups, FactorList omitted);
