// Applying the records of journals to an archive that is being opened.
#pragma once

#include "archive/archive_internal.h"

// Applies the records of `journal` to `archive`. Journals must be replayed in timestamp order.
[[nodiscard]] bool archive_replay_journal(Archive *archive, const Journal *journal, Error *error);
// Adds the replayed runs to the summary. It is called once, after the last journal.
void archive_merge_journal_rows(Archive *archive);
