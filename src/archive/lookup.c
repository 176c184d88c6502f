// Finding the runs of an open archive and reading their arrays, from the journals or from the HDF5 file.
#include "archive/archive_internal.h"
#include "archive/array_codec.h"
#include "archive/columns.h"
#include "io/files.h"
#include "io/hdf_arrays.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

bool archive_report_damage(const Archive *archive, const char *object_name, Error *error) {
    errno = hdf_get_error_number(&archive->hdf);
    hdf_discard_cache(&archive->hdf);
    if (errno)
        return error_set_file(error, "read", archive->name);
    return error_set_failure(error, "%s is damaged (cannot read %s); the file was not modified",
                             archive->name, object_name);
}

const SummaryRow *archive_find_run(const Archive *archive, const char *id) {
    const Summary *summary = &archive->summary;
    return bsearch(&(SummaryRow){.id = id}, summary->rows, summary->count, sizeof *summary->rows,
                   row_compare_ids);
}

JournalGroup *journal_group_find(const Archive *archive, const char *path) {
    size_t index = string_set_find(&archive->journal_group_paths, path);
    return index < archive->journal_group_paths.count ? &archive->journal_groups[index] : nullptr;
}

bool archive_has_group(const Archive *archive, const char *path) {
    hdf_disable_error_printing();
    return journal_group_find(archive, path) || hdf_has_path(&archive->hdf, path);
}

bool journal_group_read(const JournalEntry *entry, Arena *arena, ArrayList *arrays, Error *error) {
    Bytes body;
    return journal_read_body(entry, arena, &body, error) &&
           (array_list_decode(arena, body, arrays) ||
            journal_report_damage(entry->journal, entry->offset, error));
}

static bool read_stored_group(const Archive *archive, Arena *arena, const SummaryRow *row, ArrayGroup group,
                              ArrayList *arrays, Error *error) {
    const char *path = array_group_format_path(arena, row, group), *failed_name = nullptr;
    hdf_clear_error();
    htri_t exists = group == ARRAY_GROUP_RUN ? 1 : hdf_find_path(&archive->hdf, path);
    if (!exists || (exists > 0 && hdf_read_arrays(&archive->hdf, arena, path, arrays, &failed_name)))
        return true;
    const char *object_name =
        failed_name ? arena_printf(arena, "the array '%s' of run %s, in /%s", failed_name, row->id, path)
                    : arena_printf(arena, "the arrays of run %s, in /%s", row->id, path);
    return archive_report_damage(archive, object_name, error);
}

bool archive_read_group(const Archive *archive, Arena *arena, const SummaryRow *row, ArrayGroup group,
                        ArrayList *arrays, Error *error) {
    *arrays = (ArrayList){};
    const JournalGroup *journal_group =
        journal_group_find(archive, array_group_format_path(arena, row, group));
    if (!journal_group && !read_stored_group(archive, arena, row, group, arrays, error))
        return false;
    if (journal_group && !journal_group_read(journal_group->entry, arena, arrays, error))
        return error_add_context(error, "the arrays of run %s", row->id);
    array_list_sort(*arrays);
    return true;
}

static bool reopen_archive(const Archive *archive, Error *error) {
    ReopenedArchive *reopened = archive->reopened;
    archive_close(reopened->archive);
    reopened->archive = nullptr;
    arena_free(&reopened->arena);
    reopened->archive = archive_open(&reopened->arena, archive->path, error);
    return reopened->archive != nullptr;
}

// Fails unless the reopened archive, if there is one, has the same result as `row`.
static bool validate_unchanged(const Archive *archive, const SummaryRow *row, Error *error) {
    const Archive *reopened = archive->reopened->archive;
    if (!reopened)
        return true;
    const SummaryRow *current_row = archive_find_run(reopened, row->id);
    return (current_row && current_row->status == row->status &&
            string_equals(current_row->true_orbits, row->true_orbits)) ||
           error_set_failure(error, "run %s has changed since %s was opened; open it again", row->id,
                             archive->name);
}

static bool is_group_required(const SummaryRow *row, ArrayGroup group) {
    if (group == ARRAY_GROUP_TRUE_ORBITS) // Only a run with rollouts counts its lost orbits.
        return row->status == RUN_FINISHED && !isnan(row->metrics[METRIC_LOST_ORBITS]);
    return group == ARRAY_GROUP_DATASET && row->status != RUN_FAILED;
}

bool archive_read_arrays(const Archive *archive, Arena *arena, const SummaryRow *row, ArrayGroup group,
                         ArrayList *arrays, Error *error) {
    for (int reopen_count = 0;; reopen_count++) {
        const Archive *source = archive->reopened->archive ? archive->reopened->archive : archive;
        if (!validate_unchanged(archive, row, error))
            return false;
        Error cause = {};
        errno = 0;
        if (archive_read_group(source, arena, row, group, arrays, &cause))
            break;
        if (errno != ESTALE || reopen_count == MAX_REOPEN_COUNT) {
            *error = cause;
            return false;
        }
        if (!reopen_archive(archive, error))
            return false;
    }
    return arrays->count || !is_group_required(row, group) ||
           error_set_failure(error, "%s is missing /%s, the %s of run %s; the file was not modified",
                             archive->name, array_group_format_path(arena, row, group),
                             group == ARRAY_GROUP_DATASET ? "dataset" : "true orbits", row->id);
}

bool archive_read_encoded(const Archive *archive, Arena *arena, const SummaryRow *row, ArrayGroup group,
                          Bytes *bytes, Error *error) {
    ArrayList arrays;
    if (!archive_read_arrays(archive, arena, row, group, &arrays, error))
        return false;
    *bytes = array_list_encode(arena, arrays);
    return true;
}
