#include "sweep/checkpoint_store.h"

#include "base/clock.h"
#include "sweep/job_report.h"

#include <stdio.h>

CheckpointStore checkpoint_store_open(Arena *arena, const char *archive_path, const Archive *archive,
                                      int rank_count, const TaskControl *control) {
    CheckpointStore store = {.arena = arena,
                             .control = control,
                             .directory = checkpoint_files_get_directory(arena, archive_path),
                             .snapshots = ARENA_NEW(arena, RunSnapshot, (size_t)rank_count)};
    StringList ids = checkpoint_files_list_ids(arena, store.directory);
    for (size_t i = 0; i < ids.count; i++) {
        const SummaryRow *row = archive_find_run(archive, ids.items[i]);
        if (row && row->status != RUN_FAILED)
            checkpoint_files_remove(store.directory, ids.items[i]);
        else
            string_set_add(arena, &store.saved_ids, ids.items[i]);
    }
    checkpoint_files_clean_directory(store.directory);
    return store;
}

void checkpoint_store_close(const CheckpointStore *store) {
    if (store->directory)
        checkpoint_files_clean_directory(store->directory);
}

bool checkpoint_store_load(CheckpointStore *store, Arena *scratch, int rank, const PlannedRun *run,
                           Bytes *checkpoint, Error *error) {
    if (string_set_find(&store->saved_ids, run->id.string) == store->saved_ids.count ||
        checkpoint_files_read(scratch, store->directory, run->id.string, &store->snapshots[rank], checkpoint,
                              error))
        return true;
    if (error->kind != ERROR_INPUT) // An I/O error may be transient, so the checkpoint is kept.
        return false;
    store->control->log_message("%s; the run restarts from its beginning", error->message);
    *error = (Error){};
    return true;
}

static RunSnapshot create_snapshot(const PlannedRun *run, const ReportHeader *header) {
    RunSnapshot snapshot = {.id = run->id,
                            .progress = header->progress,
                            .run_seconds = header->seconds,
                            .unix_seconds = clock_get_unix_seconds()};
    char *label = snapshot.label;
    size_t length =
        (size_t)snprintf(label, sizeof snapshot.label, "%s, seed %s, %s", run->key_values[KEY_MODEL],
                         run->key_values[KEY_SEED], key_values_get_system_label(run->key_values));
    if (length >= sizeof snapshot.label) // The truncation may have split a UTF-8 sequence.
        for (length = sizeof snapshot.label - 1; length && (unsigned char)label[length - 1] >= 0x80;)
            label[--length] = '\0';
    return snapshot;
}

bool checkpoint_store_add_report(CheckpointStore *store, int rank, const PlannedRun *run, Bytes report) {
    ReportHeader header = job_report_decode_header(&(Decoder){.remaining = report});
    store->snapshots[rank] = create_snapshot(run, &header);
    store->has_new_progress = true;
    if (header.kind == REPORT_PROGRESS)
        return false;
    Error error;
    if (checkpoint_files_write(store->directory, &store->snapshots[rank], report, &error)) {
        string_set_add(store->arena, &store->saved_ids, run->id.string);
        return true;
    }
    if (!store->has_logged_failure)
        store->control->log_message("warning: %s; an interrupted run resumes from its last saved checkpoint",
                                    error.message);
    store->has_logged_failure = true;
    return false;
}

void checkpoint_store_write_progress(CheckpointStore *store, Arena *scratch, const RankTable *ranks) {
    if (!store->has_new_progress)
        return;
    store->has_new_progress = false;
    RunSnapshots snapshots = {};
    for (int rank = 0; rank < ranks->rank_count; rank++) {
        const Assignment *assignment = ranks->slots[rank].assignment;
        if (assignment && string_equals(assignment->run->id.string, store->snapshots[rank].id.string))
            *ARENA_PUSH(scratch, snapshots.items, snapshots.count) = store->snapshots[rank];
    }
    checkpoint_files_write_progress(scratch, store->directory, snapshots);
}

void checkpoint_store_end_run(CheckpointStore *store, const PlannedRun *run) {
    size_t index = string_set_find(&store->saved_ids, run->id.string);
    if (index < store->saved_ids.count)
        *ARENA_PUSH(store->arena, store->ended_ids.items, store->ended_ids.count) =
            store->saved_ids.strings[index];
}

void checkpoint_store_remove_ended(CheckpointStore *store) {
    for (size_t i = 0; i < store->ended_ids.count; i++)
        checkpoint_files_remove(store->directory, store->ended_ids.items[i]);
    store->ended_ids = (StringList){};
}
