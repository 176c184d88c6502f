// The master's storage: it records starts and results in the archive, and decides when to sync and compact.
#pragma once

#include "archive/writer.h"
#include "sweep/job_codec.h"
#include "sweep/schedule.h"

typedef struct {
    const char *path;
    const TaskControl *control;
    ArchiveWriter *writer;
    WorkQueue queue;       // It mirrors the work queue that a reader would replay from the journal.
    size_t unsynced_count; // The results that were appended since the last sync.
    double last_sync_seconds, last_compaction_seconds;
} ResultStore;

// `store` keeps `path` and `control`. It needs closing only if this call succeeds.
[[nodiscard]] bool result_store_open(ResultStore *store, Arena *arena, const char *path,
                                     const TaskControl *control, Error *error);
void result_store_close(ResultStore *store);

// Adopts `queue` and records it with `source`. Writes nothing if neither it nor the stored queue has an item.
[[nodiscard]] bool result_store_begin_sweep(ResultStore *store, Arena *scratch, const SweepSource *source,
                                            WorkQueue queue, Error *error);

// Records a queue of `additions` and the items that have not ended. The queue is allocated from `arena`.
[[nodiscard]] bool result_store_extend_queue(ResultStore *store, Arena *arena, Arena *scratch,
                                             WorkQueue additions, Error *error);

// Completes `job` for `assignment`: the groups that the archive lacks, and the stored arrays if it needs
// them. Then records the start of the run.
[[nodiscard]] bool result_store_start_job(ResultStore *store, Arena *scratch, const Assignment *assignment,
                                          Job *job, Error *error);
// Records an orderly stop of a started run, which then does not count as an unfinished attempt.
[[nodiscard]] bool result_store_release_job(ResultStore *store, Arena *scratch, const Assignment *assignment,
                                            Error *error);
// Records that a run in flight has saved a checkpoint. Its earlier unfinished attempts then no longer count,
// since they did not end at a crash that the run repeats.
[[nodiscard]] bool result_store_reset_attempts(ResultStore *store, Arena *scratch,
                                               const Assignment *assignment, Error *error);
// Reads the stored result of `assignment`, with the keys of the assignment in its row.
[[nodiscard]] bool result_store_read_relabelled(const ResultStore *store, Arena *scratch,
                                                const Assignment *assignment, JobResult *result,
                                                Error *error);
// Appends `result`. If only the rollouts are new, its row first receives the stored provenance and time.
[[nodiscard]] bool result_store_add(ResultStore *store, const Assignment *assignment, JobResult *result,
                                    Error *error);

// Whether there are unsynced results, and the minimum interval between syncs has elapsed.
bool result_store_is_sync_due(const ResultStore *store);
[[nodiscard]] bool result_store_sync(ResultStore *store, Error *error);
// Compacts if the compaction interval has elapsed. A failure is only logged while the writer is usable.
[[nodiscard]] bool result_store_compact_if_due(ResultStore *store, Error *error);
// The compaction at the end of a sweep. If `is_stopping` or the stop flag is set, a long one is skipped or
// cancelled; the call then succeeds, and `*is_compacted` is false.
[[nodiscard]] bool result_store_compact_final(ResultStore *store, bool is_stopping, bool *is_compacted,
                                              Error *error);
