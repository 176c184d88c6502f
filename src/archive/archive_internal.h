// The fields of Archive, which only this directory uses.
#pragma once

#include "archive/archive.h"
#include "archive/journal.h"
#include "base/string_set.h"
#include "base/strings.h"
#include "io/hdf.h"

#include <sys/stat.h>

constexpr int64_t UNKNOWN_BYTES = -1;
// On NFS, a file that another node replaces or removes fails with ESTALE, and must be opened again by name.
constexpr int MAX_REOPEN_COUNT = 3;

// The state of the journal that the HDF5 file names while a sweep is open.
typedef enum { OPEN_JOURNAL_NONE, OPEN_JOURNAL_PRESENT, OPEN_JOURNAL_MISSING } OpenJournalState;

// The archive as it was opened again after its files became stale. `archive` is null until then.
typedef struct {
    Arena arena;
    Archive *archive;
} ReopenedArchive;

// A group of arrays that is in a journal and not yet in the HDF5 file.
typedef struct {
    const JournalEntry *entry;
    SummaryRow row;                 // It is set only for RECORD_RUN.
    const SummaryRow *replaced_row; // The copy of the run in the HDF5 file, or null.
} JournalGroup;

struct Archive {
    Arena *arena;
    const char *name; // The path as the user gave it.
    const char *path; // The resolved path.
    HdfFile hdf;
    struct stat file_status; // That of the open HDF5 file.
    ReopenedArchive *reopened;
    const char *uuid;
    const char *absorbed_timestamps; // The journals that the last compaction absorbed.
    const char *open_journal_timestamp;
    OpenJournalState open_journal_state;
    const char *corrupt_journal_path; // A journal whose dropped end is complete but corrupt, or null.
    StringList deleted_ids;           // The runs that /summary lists and /runs lacks.
    int64_t unreachable_bytes;        // The estimate in the HDF5 file, or UNKNOWN_BYTES.
    StringSet columns;
    const char *unknown_column; // A column of a newer symsweep, or null.

    // These include the records of the journals.
    Summary summary;
    SweepSources sweeps;
    WorkQueue work_queue;

    StringList journal_paths;
    StringList foreign_journal_paths; // These belong to an earlier archive with the same path.
    Journal *open_journals;
    size_t open_journal_count;

    // `journal_groups` is indexed like `journal_group_paths`.
    JournalGroup *journal_groups;
    StringSet journal_group_paths;
};

// Fails if the archive has an unknown column, which a compaction would lose.
[[nodiscard]] bool archive_validate_writable(const Archive *archive, Error *error);
// Returns null if the group at `path` is not in a journal.
JournalGroup *journal_group_find(const Archive *archive, const char *path);
[[nodiscard]] bool journal_group_read(const JournalEntry *entry, Arena *arena, ArrayList *arrays,
                                      Error *error);
// Like archive_read_arrays, but an absent dataset is empty, and stale files are not opened again.
[[nodiscard]] bool archive_read_group(const Archive *archive, Arena *arena, const SummaryRow *row,
                                      ArrayGroup group, ArrayList *arrays, Error *error);
// Reports that `object_name` cannot be read from the HDF5 file: as an I/O error if a system call failed, or
// else as damage. Sets errno to the cause, or to 0. Returns false.
bool archive_report_damage(const Archive *archive, const char *object_name, Error *error);
