// The master's storage of checkpoints and progress. A failure to write is logged and ends no sweep.
#pragma once

#include "archive/checkpoint_files.h"
#include "base/string_set.h"
#include "base/task_control.h"
#include "sweep/rank_table.h"

typedef struct {
    Arena *arena;
    const TaskControl *control;
    const char *directory;
    StringSet saved_ids;    // The runs that have had a checkpoint since the store was opened.
    StringList ended_ids;   // Those of them whose result awaits a sync.
    RunSnapshot *snapshots; // The latest of each rank.
    bool has_new_progress, has_logged_failure;
} CheckpointStore;

// Removes the checkpoints of the runs that `archive` has. The caller must hold the archive's lease.
CheckpointStore checkpoint_store_open(Arena *arena, const char *archive_path, const Archive *archive,
                                      int rank_count, const TaskControl *control);
void checkpoint_store_close(const CheckpointStore *store);

// Sets `checkpoint` to that from which `rank` resumes `run`, unless there is none or it is damaged. Fails if
// it cannot be read.
[[nodiscard]] bool checkpoint_store_load(CheckpointStore *store, Arena *scratch, int rank,
                                         const PlannedRun *run, Bytes *checkpoint, Error *error);
// Records the `report` that `rank` has sent for `run`. Returns true if it was saved as a checkpoint.
bool checkpoint_store_add_report(CheckpointStore *store, int rank, const PlannedRun *run, Bytes report);
// Writes the progress of the runs in `ranks`, if it has changed.
void checkpoint_store_write_progress(CheckpointStore *store, Arena *scratch, const RankTable *ranks);

// Marks the checkpoint of `run` for checkpoint_store_remove_ended, which must follow the sync of its result.
void checkpoint_store_end_run(CheckpointStore *store, const PlannedRun *run);
void checkpoint_store_remove_ended(CheckpointStore *store);
