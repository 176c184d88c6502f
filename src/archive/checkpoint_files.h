// The directory ARCHIVE.checkpoints: the latest checkpoint of each unfinished run, and the progress of the
// runs in flight. A checkpoint is replaced by a rename, so a kill leaves the old one or the new one.
#pragma once

#include "archive/work_queue.h"
#include "base/checkpointer.h"
#include "base/strings.h"
#include "settings/ids.h"

typedef struct {
    Id id;
    char label[127]; // The run's model, seed and system, for the user.
    RunProgress progress;
    double run_seconds, unix_seconds; // The run's time so far, in all its attempts, and the time of day.
} RunSnapshot;

typedef struct {
    RunSnapshot *items;
    size_t count;
} RunSnapshots;

// Returns the path of the directory, which need not exist.
const char *checkpoint_files_get_directory(Arena *arena, const char *archive_path);

// Returns the ids of the runs that have a checkpoint.
StringList checkpoint_files_list_ids(Arena *arena, const char *directory);
// Replaces the checkpoint of `snapshot->id` durably with `body`.
[[nodiscard]] bool checkpoint_files_write(const char *directory, const RunSnapshot *snapshot, Bytes body,
                                          Error *error);
// Reads and verifies the checkpoint of the run `id`. If `body` is null, it reads only `snapshot`. The error
// is ERROR_INPUT if the content is unusable.
[[nodiscard]] bool checkpoint_files_read(Arena *arena, const char *directory, const char *id,
                                         RunSnapshot *snapshot, Bytes *body, Error *error);
// Returns the snapshots of the checkpoints of the runs in `queue`, and sets those items' saved times.
RunSnapshots checkpoint_files_read_queued(Arena *arena, const char *directory, const WorkQueue *queue);
void checkpoint_files_remove(const char *directory, const char *id);

// The progress is only displayed, so it is not synced, and a failure to write or read it is ignored.
void checkpoint_files_write_progress(Arena *arena, const char *directory, RunSnapshots snapshots);
RunSnapshots checkpoint_files_read_progress(Arena *arena, const char *directory);
// Removes the progress and any incomplete file, and then `directory` if it has no checkpoint.
void checkpoint_files_clean_directory(const char *directory);
