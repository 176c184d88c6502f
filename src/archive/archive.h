// Reading an archive together with its journals. A reader takes no lock and never blocks a writer; it sees
// the runs that had ended when it was opened. Calls must not be concurrent, because HDF5 is not thread-safe.
#pragma once

#include "archive/array_group.h"
#include "archive/sweep_source.h"
#include "archive/work_queue.h"
#include "base/array.h"
#include "base/serialise.h"

typedef struct Archive Archive;

// Returns null on failure. The archive and its summary belong to `arena`; closing releases only the files.
[[nodiscard]] Archive *archive_open(Arena *arena, const char *path, Error *error);
void archive_close(Archive *archive);

Summary archive_get_summary(const Archive *archive);
// Returns null if no run has this `id`.
const SummaryRow *archive_find_run(const Archive *archive, const char *id);

// `path` comes from array_group_format_path.
bool archive_has_group(const Archive *archive, const char *path);
// Reads the arrays of `group` in name order, and verifies their checksums. `arrays` is empty if the run has
// no such group.
[[nodiscard]] bool archive_read_arrays(const Archive *archive, Arena *arena, const SummaryRow *row,
                                       ArrayGroup group, ArrayList *arrays, Error *error);

// Like archive_read_arrays, but returns the arrays in the form of array_list_encode.
[[nodiscard]] bool archive_read_encoded(const Archive *archive, Arena *arena, const SummaryRow *row,
                                        ArrayGroup group, Bytes *bytes, Error *error);

SweepSources archive_get_sweeps(const Archive *archive);
const WorkQueue *archive_get_work_queue(const Archive *archive);
// Returns the number of journals that a compaction would absorb.
size_t archive_count_journals(const Archive *archive);
