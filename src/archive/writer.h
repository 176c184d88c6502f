// Writing an archive: records are appended to a journal, and a compaction moves them into the HDF5 file.
#pragma once

#include "archive/archive.h"
#include "archive/lease.h"
#include "archive/record.h"

typedef struct ArchiveWriter ArchiveWriter;

// Acquires the lease, and creates the archive if it does not exist. Logs the warning of its
// summary. Returns null on failure.
[[nodiscard]] ArchiveWriter *writer_open(Arena *arena, const char *path, const TaskControl *control,
                                         Error *error);
void writer_close(ArchiveWriter *writer);

// Returns the archive as of the last compaction or of writer_open. The next compaction frees it and its rows.
const Archive *writer_get_archive(const ArchiveWriter *writer);
// Whether the archive or the records appended so far have this `group` of the run in `row`.
bool writer_has_group(const ArchiveWriter *writer, const SummaryRow *row, ArrayGroup group);

// Whether an append, a sync or a reload has failed. Only writer_sync and writer_close may then be called.
bool writer_has_failed(const ArchiveWriter *writer);
[[nodiscard]] bool writer_append(ArchiveWriter *writer, Record record, Error *error);
// Appends the `groups` that the archive lacks, then the run. Each is from array_list_encode, or empty.
[[nodiscard]] bool writer_add_run(ArchiveWriter *writer, const SummaryRow *row,
                                  const Bytes groups[ARRAY_GROUP_COUNT], Error *error);
// Makes all appended records durable.
[[nodiscard]] bool writer_sync(ArchiveWriter *writer, Error *error);

// Returns the estimated duration of writer_compact.
double writer_estimate_compaction_seconds(const ArchiveWriter *writer);
// The last compaction, when no run is in flight. It does nothing if there is no journal and nothing is
// missing. Fails once `*stop` is set; the journals then remain.
[[nodiscard]] bool writer_compact(ArchiveWriter *writer, const atomic_bool *stop, Error *error);
// Like writer_compact, but keeps every dataset and all true orbits, and opens the next journal.
[[nodiscard]] bool writer_compact_and_continue(ArchiveWriter *writer, const atomic_bool *stop, Error *error);
// Compacts the archive without `rows`, which point into its summary, and without the groups that only they
// use. No record may have been appended.
[[nodiscard]] bool writer_remove_runs(ArchiveWriter *writer, const SummaryRow *const *rows, size_t count,
                                      Error *error);
