#pragma once

#include "archive/lease.h"

typedef struct {
    size_t run_count, waiting_count; // These describe the output after the merge.
    size_t added_count, differing_count;
} MergeReport;

// Keeps one copy of each run: a result in preference to a failure, otherwise the copy in the earliest source.
// The output keeps its runs, and precedes all sources unless it is one of them. Differing copies are logged.
[[nodiscard]] bool archive_merge(Arena *arena, const char *const *source_paths, size_t source_count,
                                 const char *output_path, const TaskControl *control, MergeReport *report,
                                 Error *error);
