// A compaction never modifies the archive: it writes a temporary file, which the writer renames over it.
#pragma once

#include "archive/archive.h"

#include <stdatomic.h>

typedef struct {
    const char *temp_path;
    const char *open_journal_path; // The journal that the new file names, or null.
    const atomic_bool *stop;       // It may be null.
    // Whether the groups that no run uses may be dropped. Runs in flight rely on the groups that exist.
    bool can_drop_groups;
    const Summary *kept_runs; // If it is not null, the other runs are removed.
} CompactionSpec;

// Each writes and syncs a new file at `spec->temp_path`. The caller removes it after a failure or a stop.
[[nodiscard]] bool compaction_write_empty(Arena *arena, const CompactionSpec *spec, Error *error);
// Copies `archive` without adding its journals, so that only the name of the open journal changes.
[[nodiscard]] bool compaction_write_copy(const Archive *archive, const CompactionSpec *spec, Error *error);
[[nodiscard]] bool compaction_write_journals(const Archive *archive, const CompactionSpec *spec,
                                             Error *error);
