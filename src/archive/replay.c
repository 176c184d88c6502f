#include "archive/replay.h"

#include "archive/columns.h"
#include "archive/format.h"
#include "archive/row_codec.h"
#include "io/files.h"

#include <stdlib.h>

static JournalGroup *add_journal_group(Archive *archive, const char *path) {
    size_t index = string_set_add(archive->arena, &archive->journal_group_paths, path);
    archive->journal_groups =
        arena_grow(archive->arena, archive->journal_groups, index, sizeof(JournalGroup));
    return &archive->journal_groups[index];
}

static bool replay_group(Archive *archive, const JournalEntry *entry) {
    Decoder head = {.remaining = entry->head};
    const char *path = decoder_read_string(&head);
    if (strncmp(path, "datasets/", strlen("datasets/")) != 0)
        return false;
    if (!archive_has_group(archive, path))
        add_journal_group(archive, path)->entry = entry;
    return true;
}

static bool replay_run(Archive *archive, const JournalEntry *entry) {
    SummaryRow row;
    if (!row_decode(archive->arena, &archive->columns, entry->head, &row, &archive->unknown_column) ||
        !row_is_valid(&row))
        return false;
    work_queue_end_item(&archive->work_queue, row.id, row.status == RUN_FINISHED ? row.seconds : 0);
    const char *path = array_group_format_path(archive->arena, &row, ARRAY_GROUP_RUN);
    JournalGroup *group = journal_group_find(archive, path);
    const SummaryRow *previous_row = group ? &group->row : archive_find_run(archive, row.id);
    if (previous_row && previous_row->status != RUN_FAILED && row.status == RUN_FAILED)
        return true; // A failure never replaces a result.
    *(group ? group : add_journal_group(archive, path)) = (JournalGroup){.entry = entry, .row = row};
    return true;
}

static bool replay_sweep(Archive *archive, const JournalEntry *entry) {
    SweepSource sweep;
    if (!record_decode_sweep(entry->head, &sweep))
        return false;
    SweepSources *sweeps = &archive->sweeps;
    for (size_t i = 0; i < sweeps->count; i++)
        if (string_equals(sweeps->items[i].command, sweep.command) &&
            string_equals(sweeps->items[i].text, sweep.text))
            return true;
    *ARENA_PUSH(archive->arena, sweeps->items, sweeps->count) = sweep;
    return true;
}

static bool replay_entry(Archive *archive, const JournalEntry *entry) {
    Decoder head = {.remaining = entry->head};
    switch (entry->kind) {
    case RECORD_SWEEP:
        return replay_sweep(archive, entry);
    case RECORD_WORK_QUEUE:
        return record_decode_work_queue(archive->arena, entry->head, &archive->work_queue);
    case RECORD_START: {
        const char *id = decoder_read_string(&head);
        work_queue_start_item(&archive->work_queue, id, decoder_read_real(&head));
        return !head.has_failed;
    }
    case RECORD_RELEASE:
        work_queue_release_item(&archive->work_queue, decoder_read_string(&head));
        return !head.has_failed;
    case RECORD_GROUP:
        return replay_group(archive, entry);
    case RECORD_RUN:
        return replay_run(archive, entry);
    default:
        return false;
    }
}

static bool read_header(const JournalEntry *entry, const char **uuid, Error *error) {
    Decoder head = {.remaining = entry->head};
    uint64_t version = decoder_read_integer(&head);
    *uuid = decoder_read_string(&head);
    if (entry->kind == RECORD_HEADER && version > FORMAT_VERSION)
        return error_set_newer_format(error, entry->journal->path, version);
    return (entry->kind == RECORD_HEADER && !head.has_failed) ||
           journal_report_damage(entry->journal, 0, error);
}

bool archive_replay_journal(Archive *archive, const Journal *journal, Error *error) {
    JournalEntries entries = {};
    const char *uuid = archive->uuid;
    // A writer can die after a compaction but before it deletes the absorbed journals.
    bool is_absorbed = strstr(archive->absorbed_timestamps, path_get_timestamp(journal->path));
    if (!is_absorbed && !journal_scan(journal, archive->arena, &entries, error))
        return false;
    if (entries.count && !read_header(entries.items, &uuid, error))
        return false;
    bool has_same_uuid = string_equals(uuid, archive->uuid);
    if (has_same_uuid && entries.has_corrupt_end)
        archive->corrupt_journal_path = journal->path;
    StringList *paths = has_same_uuid ? &archive->journal_paths : &archive->foreign_journal_paths;
    *ARENA_PUSH(archive->arena, paths->items, paths->count) = journal->path;
    for (size_t i = 1; has_same_uuid && i < entries.count; i++)
        if (!replay_entry(archive, &entries.items[i]))
            return journal_report_damage(journal, entries.items[i].offset, error);
    return true;
}

void archive_merge_journal_rows(Archive *archive) {
    if (!archive->journal_group_paths.count)
        return;
    Summary stored = archive->summary;
    Summary merged = {
        .rows = ARENA_NEW(archive->arena, SummaryRow, stored.count + archive->journal_group_paths.count),
        .count = stored.count};
    memcpy(merged.rows, stored.rows, stored.count * sizeof *stored.rows);
    for (size_t i = 0; i < archive->journal_group_paths.count; i++) {
        JournalGroup *group = &archive->journal_groups[i];
        if (group->entry->kind != RECORD_RUN)
            continue;
        const SummaryRow *previous_row = archive_find_run(archive, group->row.id);
        group->replaced_row = previous_row;
        merged.rows[previous_row ? (size_t)(previous_row - stored.rows) : merged.count++] = group->row;
    }
    qsort(merged.rows, merged.count, sizeof *merged.rows, row_compare_ids);
    archive->summary = merged;
}
