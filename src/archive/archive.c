#include "archive/archive_internal.h"
#include "archive/columns.h"
#include "archive/format.h"
#include "archive/hdf5_tables.h"
#include "archive/missing_parts.h"
#include "archive/replay.h"
#include "io/files.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

static bool report_foreign_file(const Archive *archive, Error *error) {
    return error_set_input(error, "%s is not a symsweep archive; the file was not modified", archive->name);
}

static bool open_journal_files(Archive *archive, Error *error) {
    StringList paths;
    if (!path_list_timestamped(archive->arena, archive->path, JOURNAL_INFIX, &paths, error))
        return false;
    archive->open_journals = ARENA_NEW(archive->arena, Journal, paths.count);
    for (size_t i = 0; i < paths.count; i++) {
        if (journal_open(&archive->open_journals[archive->open_journal_count], paths.items[i]))
            archive->open_journal_count++;
        else if (errno != ENOENT) // ENOENT means that a compaction has just absorbed the journal.
            return error_set_file(error, "read", paths.items[i]);
    }
    return true;
}

static bool open_hdf5_file(Archive *archive, Error *error) {
    HdfFile *hdf = &archive->hdf;
    if (!hdf_open(hdf, archive->path, HDF_READ))
        return !hdf_get_error_number(hdf) && H5Fis_hdf5(archive->path) == 0
                   ? report_foreign_file(archive, error)
                   : archive_report_damage(archive, "the HDF5 header", error);
    if (fstat(hdf_get_descriptor(hdf), &archive->file_status) != 0)
        return error_set_file(error, "read", archive->name);
    uint64_t version = 0;
    if (H5Aexists(hdf->file, "format_version") < 0)
        return archive_report_damage(archive, "the root attributes", error);
    if (!hdf_read_scalar(hdf->file, "format_version", H5T_NATIVE_UINT64, &version))
        return report_foreign_file(archive, error);
    if (version > FORMAT_VERSION)
        return error_set_newer_format(error, archive->name, version);
    if (H5Aexists(hdf->file, "absorbed_journals") == 0)
        return report_foreign_file(archive, error);
    return (hdf_read_string(archive->arena, hdf->file, "uuid", &archive->uuid) &&
            hdf_read_string(archive->arena, hdf->file, "absorbed_journals", &archive->absorbed_timestamps) &&
            (!H5Aexists(hdf->file, "unreachable_bytes") ||
             hdf_read_scalar(hdf->file, "unreachable_bytes", H5T_NATIVE_INT64,
                             &archive->unreachable_bytes))) ||
           archive_report_damage(archive, "the root attributes", error);
}

static bool read_tables(Archive *archive, Error *error) {
    const HdfFile *hdf = &archive->hdf;
    if (!summary_table_read(hdf, archive->arena, &archive->columns, &archive->summary,
                            &archive->unknown_column))
        return archive_report_damage(archive, "/summary", error);
    if (!work_queue_table_read(hdf, archive->arena, &archive->work_queue))
        return archive_report_damage(archive, "/agenda", error);
    return sweep_table_read(hdf, archive->arena, &archive->sweeps) ||
           archive_report_damage(archive, "/sweeps", error);
}

typedef struct {
    Archive *archive;
    bool should_reopen; // The failure may be due to a concurrent compaction.
} LoadContext;

static bool is_same_file(const struct stat *a, const struct stat *b) {
    return a->st_ino == b->st_ino && a->st_mtim.tv_sec == b->st_mtim.tv_sec &&
           a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

// The journals are opened before the HDF5 file, so that a compaction between the two steps hides no run.
static bool open_files(LoadContext *load, Error *error) {
    Archive *archive = load->archive;
    struct stat file_status;
    archive->path = path_resolve(archive->arena, archive->name);
    if (!archive->path || stat(archive->path, &file_status) != 0 || access(archive->path, R_OK) != 0)
        return error_set_input(error, "cannot read %s: %s", archive->name, strerror(errno));
    if (!S_ISREG(file_status.st_mode))
        return report_foreign_file(archive, error);
    if (!open_journal_files(archive, error))
        return false;
    if (!open_hdf5_file(archive, error)) {
        load->should_reopen = archive->hdf.file < 0 && !errno; // HDF5 can lose the errno of a failed H5Fopen.
        return false;
    }
    if (!archive_find_open_journal(archive, error))
        return false;
    // A file that has replaced the first one can name a journal that was created after the listing.
    load->should_reopen = archive->open_journal_state == OPEN_JOURNAL_MISSING &&
                          !is_same_file(&file_status, &archive->file_status);
    return true;
}

static bool load_archive(void *context, Error *error) {
    LoadContext *load = context;
    Archive *archive = load->archive;
    archive->columns = column_create_name_set(archive->arena);
    bool ok =
        open_files(load, error) && read_tables(archive, error) && archive_drop_deleted_runs(archive, error);
    for (size_t i = 0; ok && i < archive->open_journal_count; i++)
        ok = archive_replay_journal(archive, &archive->open_journals[i], error);
    load->should_reopen |= !ok && errno == ESTALE;
    if (!ok)
        return false;
    archive_merge_journal_rows(archive);
    archive_describe_missing_parts(archive);
    return true;
}

Archive *archive_open(Arena *arena, const char *path, Error *error) {
    for (int reopen_count = 0;; reopen_count++) {
        LoadContext load = {.archive = ARENA_NEW(arena, Archive, 1)};
        *load.archive = (Archive){
            .arena = arena,
            .name = arena_printf(arena, "%s", path),
            .hdf = {.file = H5I_INVALID_HID, .large_header_path = "summary"},
            .reopened = ARENA_NEW(arena, ReopenedArchive, 1),
            .unreachable_bytes = UNKNOWN_BYTES,
        };
        Error cause = {};
        bool ok = arena_run_guarded(load_archive, &load, &cause);
        bool is_final = !load.should_reopen || reopen_count == MAX_REOPEN_COUNT;
        if (ok && is_final)
            return load.archive;
        archive_close(load.archive);
        if (is_final) {
            *error = cause;
            return nullptr;
        }
    }
}

void archive_close(Archive *archive) {
    if (!archive)
        return;
    archive_close(archive->reopened->archive);
    arena_free(&archive->reopened->arena);
    hdf_close(&archive->hdf);
    for (size_t i = 0; i < archive->open_journal_count; i++)
        journal_close(&archive->open_journals[i]);
}

bool archive_validate_writable(const Archive *archive, Error *error) {
    return !archive->unknown_column ||
           error_set_input(
               error, "%s has the column '%s' of a newer symsweep, so this version can read but not write it",
               archive->name, archive->unknown_column);
}

bool summary_read(Arena *arena, const char *path, Summary *summary, Error *error) {
    Archive *archive = archive_open(arena, path, error);
    if (!archive)
        return false;
    *summary = archive->summary;
    archive_close(archive);
    return true;
}

Summary archive_get_summary(const Archive *archive) {
    return archive->summary;
}

SweepSources archive_get_sweeps(const Archive *archive) {
    return archive->sweeps;
}

const WorkQueue *archive_get_work_queue(const Archive *archive) {
    return &archive->work_queue;
}

size_t archive_count_journals(const Archive *archive) {
    return archive->journal_paths.count;
}
