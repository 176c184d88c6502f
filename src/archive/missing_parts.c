#include "archive/missing_parts.h"

#include "io/files.h"

static constexpr size_t MAX_PRINTED_IDS = 10;

bool archive_find_open_journal(Archive *archive, Error *error) {
    hid_t root = archive->hdf.file;
    const char *timestamp = "";
    if (H5Aexists(root, "open_journal") && !hdf_read_string(archive->arena, root, "open_journal", &timestamp))
        return archive_report_damage(archive, "the root attributes", error);
    archive->open_journal_timestamp = timestamp;
    // symsweep 0.1.0 absorbs a journal without clearing the attribute.
    if (!*timestamp || strstr(archive->absorbed_timestamps, timestamp))
        return true;
    archive->open_journal_state = OPEN_JOURNAL_MISSING;
    for (size_t i = 0; i < archive->open_journal_count; i++)
        if (string_equals(path_get_timestamp(archive->open_journals[i].path), timestamp))
            archive->open_journal_state = OPEN_JOURNAL_PRESENT;
    return true;
}

typedef struct {
    const Archive *archive;
    bool *has_group; // It is indexed like the rows of the summary.
} GroupSearch;

static void mark_run_group(void *context, const char *id) {
    const GroupSearch *search = context;
    const SummaryRow *row = archive_find_run(search->archive, id);
    if (row)
        search->has_group[row - search->archive->summary.rows] = true;
}

bool archive_drop_deleted_runs(Archive *archive, Error *error) {
    Summary *summary = &archive->summary;
    GroupSearch search = {archive, ARENA_NEW(archive->arena, bool, summary->count)};
    htri_t has_runs = hdf_find_path(&archive->hdf, "runs");
    if (has_runs < 0 || (has_runs && !hdf_visit_links(&archive->hdf, "runs", mark_run_group, &search)))
        return archive_report_damage(archive, "/runs", error);
    size_t kept_count = 0;
    for (size_t i = 0; i < summary->count; i++) {
        if (search.has_group[i])
            summary->rows[kept_count++] = summary->rows[i];
        else
            *ARENA_PUSH(archive->arena, archive->deleted_ids.items, archive->deleted_ids.count) =
                summary->rows[i].id;
    }
    summary->count = kept_count;
    return true;
}

static const char *describe_missing_journal(const Archive *archive) {
    return arena_printf(archive->arena,
                        "the journal %s%s%s is missing, so %s lacks the latest results of its sweep; restore "
                        "the journal, or run the sweep again to train them",
                        archive->name, JOURNAL_INFIX, archive->open_journal_timestamp, archive->name);
}

// Returns null if a journal has a new copy of every deleted run.
static const char *describe_deleted_runs(const Archive *archive) {
    const char *ids[MAX_PRINTED_IDS];
    size_t count = 0;
    for (size_t i = 0; i < archive->deleted_ids.count; i++)
        if (!archive_find_run(archive, archive->deleted_ids.items[i]) && count++ < MAX_PRINTED_IDS)
            ids[count - 1] = archive->deleted_ids.items[i];
    if (!count)
        return nullptr;
    Arena *arena = archive->arena;
    return arena_printf(arena,
                        "%s is missing %zu run%s that /summary lists: %s%s; run the sweep again to train %s",
                        archive->name, count, string_get_plural_suffix(count),
                        string_join(arena, ids, count < MAX_PRINTED_IDS ? count : MAX_PRINTED_IDS, ", "),
                        count > MAX_PRINTED_IDS ? ", ..." : "", count == 1 ? "it" : "them");
}

void archive_describe_missing_parts(Archive *archive) {
    const char *lines[3] = {describe_deleted_runs(archive)};
    size_t count = lines[0] != nullptr;
    if (archive->open_journal_state == OPEN_JOURNAL_MISSING)
        lines[count++] = describe_missing_journal(archive);
    if (archive->corrupt_journal_path)
        lines[count++] =
            arena_printf(archive->arena,
                         "the last records of %s do not match their checksums; their runs count as waiting",
                         archive->corrupt_journal_path);
    archive->summary.warning = count ? string_join(archive->arena, lines, count, "\n") : nullptr;
}

bool archive_validate_complete(const Archive *archive, Error *error) {
    return archive->open_journal_state != OPEN_JOURNAL_MISSING ||
           error_set_failure(error, "%s", describe_missing_journal(archive));
}
