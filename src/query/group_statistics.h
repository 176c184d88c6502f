// Reduces the runs of a group to the values of one table cell.
#pragma once

#include "query/groups.h"

typedef struct {
    // These cover the runs that have the metric, or only the best run if the group has one. They are NaN if
    // there is no such run.
    double median, min, max;
    size_t diverged_count;
    size_t below_threshold_count;
} GroupStatistics;

// `threshold` may be NaN, which no value is below.
GroupStatistics group_compute_statistics(const Grouping *grouping, const RunGroup *group, double threshold);
// Returns the final pair types of a conjugated flow: "EH", or the counts "EE:1 EH:4" if the runs differ.
const char *group_format_types(const Grouping *grouping, const RunGroup *group);
// Returns true if any run has pair types.
bool selection_has_types(Selection selection);
