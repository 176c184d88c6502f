#include "archive/writer.h"

#include "archive/archive_internal.h"
#include "archive/compaction.h"
#include "archive/missing_parts.h"
#include "io/files.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static constexpr char TEMP_ARCHIVE_INFIX[] = ".fold-";

static constexpr double COMPACTION_SECONDS_PER_BYTE = 3e-9;
static constexpr double COMPACTION_SECONDS_PER_GROUP = 1e-3;
static constexpr double COMPACTION_SECONDS_PER_ROW = 1e-5;

struct ArchiveWriter {
    Arena *arena;
    const char *name, *path, *uuid;
    const TaskControl *control;
    Lease *lease;
    Arena archive_arena;
    Archive *archive;
    size_t stored_bytes; // The size of the HDF5 file and the journals of `archive`.

    Journal journal; // It is created with the archive, by a periodic compaction, or for the first record.
    bool has_failed;
    size_t appended_run_count;
    StringSet appended_group_paths;
};

static size_t get_file_bytes(const char *path) {
    struct stat file_status;
    return stat(path, &file_status) == 0 ? (size_t)file_status.st_size : 0;
}

static bool validate_same_archive(ArchiveWriter *writer, Error *error) {
    if (!writer->uuid)
        writer->uuid = arena_printf(writer->arena, "%s", writer->archive->uuid);
    return (string_equals(writer->uuid, writer->archive->uuid) &&
            string_equals(writer->path, writer->archive->path)) ||
           error_set_failure(error, "%s was replaced by another archive while it was being written",
                             writer->name);
}

static bool reload_archive(ArchiveWriter *writer, Error *error) {
    archive_close(writer->archive);
    arena_free(&writer->archive_arena);
    writer->archive = archive_open(&writer->archive_arena, writer->name, error);
    if (!writer->archive || !validate_same_archive(writer, error)) {
        writer->has_failed = true;
        return false;
    }
    writer->appended_run_count = 0;
    writer->appended_group_paths = (StringSet){};
    writer->stored_bytes = get_file_bytes(writer->path);
    for (size_t i = 0; i < writer->archive->journal_paths.count; i++)
        writer->stored_bytes += get_file_bytes(writer->archive->journal_paths.items[i]);
    return true;
}

// Renames `temp_path` over the archive if `is_complete` and the lease is still held, or else removes it.
static bool replace_archive(const ArchiveWriter *writer, const char *temp_path, bool is_complete,
                            Error *error) {
    if (lease_validate(writer->lease, error) && is_complete &&
        (rename(temp_path, writer->path) == 0 || error_set_file(error, "replace", writer->path)))
        return directory_sync(writer->path) || error_set_file(error, "sync the directory of", writer->path);
    unlink(temp_path);
    return false;
}

static void remove_files(StringList paths) {
    for (size_t i = 0; i < paths.count; i++)
        unlink(paths.items[i]);
}

// Detects, before any training, the conditions that would make the final compaction fail.
static bool validate_compactable(const Archive *archive, Error *error) {
    if (!archive_validate_writable(archive, error))
        return false;
    if (access(archive->path, W_OK) != 0)
        return error_set_input(error, "cannot write %s: %s", archive->name, strerror(errno));
    bool ok = true;
    for (size_t i = 0; ok && i < archive->journal_group_paths.count; i++) {
        Arena scratch = {};
        Bytes body;
        ok = journal_read_body(archive->journal_groups[i].entry, &scratch, &body, error);
        arena_free(&scratch);
    }
    return ok;
}

// A journal must exist before an archive names it. Its header is written with its first record.
static bool create_journal(ArchiveWriter *writer, Error *error) {
    const Archive *archive = writer->archive;
    const char *latest_path = archive && archive->open_journal_count
                                  ? archive->open_journals[archive->open_journal_count - 1].path
                                  : nullptr;
    const char *path = path_create_timestamped(writer->arena, writer->path, JOURNAL_INFIX, latest_path);
    writer->has_failed = !journal_create(&writer->journal, path, error);
    if (archive && !writer->has_failed)
        fchmod(writer->journal.descriptor, archive->file_status.st_mode);
    return !writer->has_failed;
}

// The new file names the writer's journal if that is open.
static CompactionSpec create_compaction_spec(const ArchiveWriter *writer, const atomic_bool *stop) {
    return (CompactionSpec){
        .temp_path = path_create_timestamped(writer->arena, writer->path, TEMP_ARCHIVE_INFIX, nullptr),
        .open_journal_path = writer->journal.descriptor >= 0 ? writer->journal.path : nullptr,
        .stop = stop,
    };
}

static bool load_or_create_archive(void *context, Error *error) {
    ArchiveWriter *writer = context;
    StringList temp_paths;
    if (!path_list_timestamped(writer->arena, writer->path, TEMP_ARCHIVE_INFIX, &temp_paths, error))
        return false;
    remove_files(temp_paths);
    if (access(writer->path, F_OK) != 0 && errno == ENOENT) {
        if (!create_journal(writer, error))
            return false;
        CompactionSpec spec = create_compaction_spec(writer, nullptr);
        if (!replace_archive(writer, spec.temp_path, compaction_write_empty(writer->arena, &spec, error),
                             error))
            return false;
    }
    return reload_archive(writer, error) && validate_compactable(writer->archive, error);
}

ArchiveWriter *writer_open(Arena *arena, const char *path, const TaskControl *control, Error *error) {
    ArchiveWriter *writer = ARENA_NEW(arena, ArchiveWriter, 1);
    *writer = (ArchiveWriter){.arena = arena, .name = path, .control = control, .journal.descriptor = -1};
    writer->path = path_resolve(arena, path);
    if (!writer->path) {
        error_set_input(error, "cannot write %s: %s", path, strerror(errno));
        return nullptr;
    }
    writer->lease = lease_acquire(arena, writer->path, control, error);
    if (!writer->lease)
        return nullptr;
    if (!arena_run_guarded(load_or_create_archive, writer, error)) {
        writer_close(writer);
        return nullptr;
    }
    StringList foreign_paths = writer->archive->foreign_journal_paths;
    for (size_t i = 0; i < foreign_paths.count; i++)
        control->log_message("ignoring %s, which belongs to an earlier archive of that name",
                             foreign_paths.items[i]);
    if (writer->archive->summary.warning)
        control->log_message("%s", writer->archive->summary.warning);
    return writer;
}

void writer_close(ArchiveWriter *writer) {
    journal_close(&writer->journal);
    archive_close(writer->archive);
    arena_free(&writer->archive_arena);
    lease_release(writer->lease);
}

const Archive *writer_get_archive(const ArchiveWriter *writer) {
    return writer->archive;
}

bool writer_has_failed(const ArchiveWriter *writer) {
    return writer->has_failed;
}

bool writer_has_group(const ArchiveWriter *writer, const SummaryRow *row, ArrayGroup group) {
    Arena scratch = {};
    const char *path = array_group_format_path(&scratch, row, group);
    bool has_group =
        string_set_find(&writer->appended_group_paths, path) < writer->appended_group_paths.count ||
        archive_has_group(writer->archive, path);
    arena_free(&scratch);
    return has_group;
}

// Unless the archive already names the journal of a stopped sweep, it is replaced by a copy that names the
// new one. The copy has the same runs, so the open archive remains valid.
static bool create_named_journal(ArchiveWriter *writer, Error *error) {
    if (!create_journal(writer, error))
        return false;
    if (writer->archive->open_journal_state == OPEN_JOURNAL_PRESENT)
        return true;
    CompactionSpec spec = create_compaction_spec(writer, nullptr);
    return replace_archive(writer, spec.temp_path, compaction_write_copy(writer->archive, &spec, error),
                           error);
}

bool writer_append(ArchiveWriter *writer, Record record, Error *error) {
    Journal *journal = &writer->journal;
    writer->has_failed =
        !((lease_is_held_cached(writer->lease) || lease_validate(writer->lease, error)) &&
          (journal->descriptor >= 0 || create_named_journal(writer, error)) &&
          (journal->size ||
           journal_append(journal, record_encode_header(writer->arena, writer->uuid), error)) &&
          journal_append(journal, record, error));
    return !writer->has_failed;
}

bool writer_add_run(ArchiveWriter *writer, const SummaryRow *row, const Bytes groups[ARRAY_GROUP_COUNT],
                    Error *error) {
    Arena scratch = {};
    bool ok = true;
    for (ArrayGroup group = ARRAY_GROUP_DATASET; ok && group < ARRAY_GROUP_COUNT; group++) {
        if (!groups[group].size || writer_has_group(writer, row, group))
            continue;
        ok = writer_append(writer, record_encode_group(&scratch, row, group, groups[group]), error);
        string_set_add(&writer->archive_arena, &writer->appended_group_paths,
                       array_group_format_path(&scratch, row, group));
    }
    ok = ok &&
         writer_append(writer, record_encode_group(&scratch, row, ARRAY_GROUP_RUN, groups[ARRAY_GROUP_RUN]),
                       error);
    writer->appended_run_count++;
    arena_free(&scratch);
    return ok;
}

bool writer_sync(ArchiveWriter *writer, Error *error) {
    if (writer->journal.descriptor < 0 || journal_sync(&writer->journal, error))
        return true;
    // A second sync could succeed although the kernel has discarded the data.
    journal_close(&writer->journal);
    writer->has_failed = true;
    return false;
}

double writer_estimate_compaction_seconds(const ArchiveWriter *writer) {
    if (writer->journal.descriptor < 0 && !writer->archive->journal_paths.count)
        return 0;
    return COMPACTION_SECONDS_PER_BYTE * (double)(writer->stored_bytes + writer->journal.size) +
           COMPACTION_SECONDS_PER_GROUP *
               (double)(writer->archive->journal_group_paths.count + writer->appended_run_count) +
           COMPACTION_SECONDS_PER_ROW * (double)writer->archive->summary.count;
}

// Afterwards the writer's archive includes every record.
static bool close_journal(ArchiveWriter *writer, Error *error) {
    if (writer->journal.descriptor < 0)
        return true;
    if (!writer_sync(writer, error))
        return false;
    journal_close(&writer->journal);
    writer->journal.size = 0;
    return reload_archive(writer, error);
}

static bool absorb_journals(ArchiveWriter *writer, const CompactionSpec *spec, Error *error) {
    if (!replace_archive(writer, spec->temp_path, compaction_write_journals(writer->archive, spec, error),
                         error))
        return false;
    remove_files(writer->archive->journal_paths);
    return reload_archive(writer, error);
}

bool writer_compact(ArchiveWriter *writer, const atomic_bool *stop, Error *error) {
    if (!close_journal(writer, error))
        return false;
    if (!writer->archive->journal_paths.count && !writer->archive->summary.warning)
        return true;
    CompactionSpec spec = create_compaction_spec(writer, stop);
    spec.can_drop_groups = !*writer->control->stop; // Dropping groups takes longer than the estimate.
    return absorb_journals(writer, &spec, error);
}

bool writer_compact_and_continue(ArchiveWriter *writer, const atomic_bool *stop, Error *error) {
    if (!close_journal(writer, error) || !create_journal(writer, error))
        return false;
    CompactionSpec spec = create_compaction_spec(writer, stop);
    return absorb_journals(writer, &spec, error);
}

bool writer_remove_runs(ArchiveWriter *writer, const SummaryRow *const *rows, size_t count, Error *error) {
    const Archive *archive = writer->archive;
    if (!archive_validate_complete(archive, error))
        return false;
    bool *is_removed = ARENA_NEW(writer->arena, bool, archive->summary.count);
    for (size_t i = 0; i < count; i++)
        is_removed[rows[i] - archive->summary.rows] = true;
    Summary kept_runs = {.rows = ARENA_NEW(writer->arena, SummaryRow, archive->summary.count)};
    for (size_t i = 0; i < archive->summary.count; i++)
        if (!is_removed[i])
            kept_runs.rows[kept_runs.count++] = archive->summary.rows[i];
    CompactionSpec spec = create_compaction_spec(writer, writer->control->stop);
    spec.kept_runs = &kept_runs;
    return absorb_journals(writer, &spec, error);
}
