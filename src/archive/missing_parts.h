// Detecting what was separated from an archive or deleted from it by hand.
#pragma once

#include "archive/archive_internal.h"

// Sets `open_journal_state` from the root attributes and the opened journals.
[[nodiscard]] bool archive_find_open_journal(Archive *archive, Error *error);
// Moves the runs without a group from the summary of the HDF5 file to `deleted_ids`.
[[nodiscard]] bool archive_drop_deleted_runs(Archive *archive, Error *error);
// Sets the warning of the summary. It is called once, after the journals are replayed.
void archive_describe_missing_parts(Archive *archive);
// Fails if the journal that `archive` names is missing.
[[nodiscard]] bool archive_validate_complete(const Archive *archive, Error *error);
