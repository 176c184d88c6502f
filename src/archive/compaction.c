#include "archive/compaction.h"

#include "archive/format.h"
#include "archive/group_writer.h"
#include "archive/hdf5_tables.h"
#include "archive/temp_archive.h"
#include "archive/unreachable_space.h"
#include "io/files.h"
#include "io/hdf_copy.h"

#include <sys/random.h>

static constexpr int UUID_BYTES = 16;

typedef struct {
    const Archive *archive;
    const CompactionSpec *spec;
    TempArchive temp_archive;
    GroupWriter group_writer;
} Compaction;

static const char *generate_uuid(Arena *arena) {
    unsigned char bytes[UUID_BYTES];
    if (getrandom(bytes, sizeof bytes, 0) != sizeof bytes)
        return nullptr;
    bytes[6] = (bytes[6] & 0x0f) | 0x40; // These bits mark version 4 of RFC 4122.
    bytes[8] = (bytes[8] & 0x3f) | 0x80;
    const char *uuid = "";
    for (int i = 0; i < UUID_BYTES; i++)
        uuid = arena_printf(arena, "%s%s%02x", uuid, i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", bytes[i]);
    return uuid;
}

static bool write_open_journal(const HdfFile *hdf, const CompactionSpec *spec) {
    return hdf_write_string(hdf, hdf->file, "open_journal",
                            spec->open_journal_path ? path_get_timestamp(spec->open_journal_path) : "");
}

static bool write_root(const HdfFile *hdf, const CompactionSpec *spec, const char *uuid,
                       const char *absorbed_timestamps, int64_t unreachable_bytes) {
    return hdf_write_integer(hdf, hdf->file, "format_version", FORMAT_VERSION) &&
           hdf_write_string(hdf, hdf->file, "uuid", uuid) &&
           hdf_write_string(hdf, hdf->file, "absorbed_journals", absorbed_timestamps) &&
           write_open_journal(hdf, spec) &&
           hdf_write_integer(hdf, hdf->file, "unreachable_bytes", unreachable_bytes) &&
           H5Gclose(hdf_open_group(hdf, "sweeps")) >= 0 && H5Gclose(hdf_open_group(hdf, "datasets")) >= 0 &&
           H5Gclose(hdf_open_group(hdf, "runs")) >= 0;
}

bool compaction_write_empty(Arena *arena, const CompactionSpec *spec, Error *error) {
    const char *uuid = generate_uuid(arena);
    if (!uuid)
        return error_set_file(error, "generate a UUID for", spec->temp_path);
    TempArchive temp_archive = {.path = spec->temp_path};
    if (!temp_archive_create(&temp_archive, error))
        return false;
    HdfFile *hdf = &temp_archive.hdf;
    bool ok = (hdf_open(hdf, spec->temp_path, HDF_CREATE) && write_root(hdf, spec, uuid, "", 0) &&
               summary_table_write(hdf, arena, (Summary){})) ||
              temp_archive_report_error(&temp_archive, error);
    return temp_archive_close(&temp_archive, ok, error);
}

bool compaction_write_copy(const Archive *archive, const CompactionSpec *spec, Error *error) {
    TempArchive temp_archive = {.path = spec->temp_path, .stop = spec->stop};
    if (!temp_archive_create(&temp_archive, error))
        return false;
    bool ok =
        temp_archive_copy(&temp_archive, archive, 0, error) &&
        (write_open_journal(&temp_archive.hdf, spec) || temp_archive_report_error(&temp_archive, error));
    return temp_archive_close(&temp_archive, ok, error);
}

static bool write_tables(Compaction *compaction, Summary summary, int64_t unreachable_bytes, Error *error) {
    const Archive *archive = compaction->archive;
    const HdfFile *hdf = &compaction->temp_archive.hdf;
    Arena *arena = archive->arena;
    const char **timestamps = ARENA_NEW(arena, const char *, archive->journal_paths.count);
    for (size_t i = 0; i < archive->journal_paths.count; i++)
        timestamps[i] = path_get_timestamp(archive->journal_paths.items[i]);
    return (write_root(hdf, compaction->spec, archive->uuid,
                       string_join(arena, timestamps, archive->journal_paths.count, " "),
                       unreachable_bytes) &&
            summary_table_write(hdf, arena, summary) &&
            work_queue_table_write(hdf, arena, &archive->work_queue) &&
            sweep_table_write(hdf, arena, archive->sweeps)) ||
           temp_archive_report_error(&compaction->temp_archive, error);
}

// `row` is null unless `path` is that of a run.
static bool write_group(Compaction *compaction, const char *path, const SummaryRow *row, ArrayList arrays,
                        Error *error) {
    return temp_archive_validate_not_stopped(&compaction->temp_archive, error) &&
           (group_writer_write(&compaction->group_writer, path, row, arrays) ||
            temp_archive_report_error(&compaction->temp_archive, error));
}

static bool write_journal_groups(Compaction *compaction, Error *error) {
    const Archive *archive = compaction->archive;
    bool ok = true;
    for (size_t i = 0; ok && i < archive->journal_group_paths.count; i++) {
        const JournalGroup *source = &archive->journal_groups[i];
        Arena scratch = {};
        ArrayList arrays;
        ok = journal_group_read(source->entry, &scratch, &arrays, error) &&
             write_group(compaction, archive->journal_group_paths.strings[i],
                         source->entry->kind == RECORD_RUN ? &source->row : nullptr, arrays, error);
        arena_free(&scratch);
    }
    return ok;
}

// Writes the groups of the run in `row`, except those that another run has brought.
static bool rewrite_run(Compaction *compaction, const SummaryRow *row, Error *error) {
    Arena scratch = {};
    bool ok = true;
    for (ArrayGroup group = 0; ok && group < ARRAY_GROUP_COUNT; group++) {
        const char *path = array_group_format_path(&scratch, row, group);
        bool is_run = group == ARRAY_GROUP_RUN;
        if (!is_run && hdf_has_path(&compaction->temp_archive.hdf, path))
            continue;
        ArrayList arrays;
        ok = archive_read_group(compaction->archive, &scratch, row, group, &arrays, error) &&
             ((!is_run && !arrays.count) ||
              write_group(compaction, path, is_run ? row : nullptr, arrays, error));
    }
    arena_free(&scratch);
    return ok;
}

// Skips the earlier copies of runs, and the groups and the table that were dropped.
static bool is_obsolete(const void *archive, const char *path, bool is_in_destination) {
    if (is_in_destination)
        return journal_group_find(archive, path);
    const char *name = basename(path);
    bool has_id = name != path && strlen(name) == ID_LENGTH && strspn(name, "0123456789abcdef") == ID_LENGTH;
    if (has_id && strncmp(path, "runs/", strlen("runs/")) == 0)
        return archive_find_run(archive, name); // Any other group was added by the user.
    return has_id || string_equals(path, "agenda");
}

// Writes a new file with only what the runs of `summary` refer to, and what the user has added to the
// archive.
static bool rewrite_archive(Compaction *compaction, Summary summary, Error *error) {
    const Archive *archive = compaction->archive;
    TempArchive *temp_archive = &compaction->temp_archive;
    temp_archive_copy_permissions(temp_archive, archive);
    if (!hdf_open(&temp_archive->hdf, temp_archive->path, HDF_CREATE))
        return temp_archive_report_error(temp_archive, error);
    bool ok = write_tables(compaction, summary, 0, error);
    for (size_t i = 0; ok && i < summary.count; i++)
        ok = rewrite_run(compaction, &summary.rows[i], error);
    return ok && (hdf_copy_absent_objects(&archive->hdf, &temp_archive->hdf, is_obsolete, archive) ||
                  temp_archive_report_error(temp_archive, error));
}

static bool write_compacted_archive(Compaction *compaction, Error *error) {
    const Archive *archive = compaction->archive;
    const CompactionSpec *spec = compaction->spec;
    if (spec->kept_runs)
        return rewrite_archive(compaction, *spec->kept_runs, error);
    size_t journal_bytes = 0;
    for (size_t i = 0; i < archive->journal_group_paths.count; i++)
        journal_bytes += archive->journal_groups[i].entry->body_size;
    int64_t unreachable_bytes = archive_estimate_unreachable_bytes(archive);
    if (spec->can_drop_groups &&
        (unreachable_bytes == UNKNOWN_BYTES ||
         2 * unreachable_bytes > archive->file_status.st_size + (int64_t)journal_bytes))
        return rewrite_archive(compaction, archive->summary, error);
    return temp_archive_copy(&compaction->temp_archive, archive, journal_bytes, error) &&
           write_tables(compaction, archive->summary, unreachable_bytes, error) &&
           write_journal_groups(compaction, error);
}

bool compaction_write_journals(const Archive *archive, const CompactionSpec *spec, Error *error) {
    Compaction compaction = {
        .archive = archive, .spec = spec, .temp_archive = {.path = spec->temp_path, .stop = spec->stop}};
    compaction.group_writer.hdf = &compaction.temp_archive.hdf;
    if (!temp_archive_create(&compaction.temp_archive, error))
        return false;
    bool ok = write_compacted_archive(&compaction, error) &&
              (group_writer_finish(&compaction.group_writer) ||
               temp_archive_report_error(&compaction.temp_archive, error));
    return temp_archive_close(&compaction.temp_archive, ok, error);
}
