#include "archive/unreachable_space.h"

#include "io/hdf_arrays.h"

// The approximate size of a run's attributes and of the headers of its arrays.
static constexpr size_t RUN_HEADER_BYTES = 7000;

// Returns the size of the groups of true orbits at `paths` that no run of `archive` uses.
static size_t measure_unused_orbits(const Archive *archive, Arena *arena, const StringSet *paths) {
    bool *is_used = ARENA_NEW(arena, bool, paths->count + 1);
    for (size_t i = 0; paths->count && i < archive->summary.count; i++)
        is_used[string_set_find(paths, array_group_format_path(arena, &archive->summary.rows[i],
                                                               ARRAY_GROUP_TRUE_ORBITS))] = true;
    size_t total_bytes = 0;
    for (size_t i = 0; i < paths->count; i++)
        total_bytes += is_used[i] ? 0 : hdf_measure_arrays(&archive->hdf, arena, paths->strings[i]);
    return total_bytes;
}

int64_t archive_estimate_unreachable_bytes(const Archive *archive) {
    if (archive->unreachable_bytes < 0 || archive->deleted_ids.count)
        return UNKNOWN_BYTES;
    const HdfFile *hdf = &archive->hdf;
    Arena scratch = {};
    StringSet orbit_paths = {};
    size_t added_bytes = hdf_measure_dataset(hdf->file, "summary") + hdf_measure_dataset(hdf->file, "agenda");
    for (size_t i = 0; i < archive->journal_group_paths.count; i++) {
        const SummaryRow *replaced_row = archive->journal_groups[i].replaced_row;
        if (!replaced_row)
            continue;
        added_bytes +=
            RUN_HEADER_BYTES + hdf_measure_arrays(hdf, &scratch, archive->journal_group_paths.strings[i]);
        string_set_add(&scratch, &orbit_paths,
                       array_group_format_path(&scratch, replaced_row, ARRAY_GROUP_TRUE_ORBITS));
    }
    added_bytes += measure_unused_orbits(archive, &scratch, &orbit_paths);
    arena_free(&scratch);
    return archive->unreachable_bytes + (int64_t)added_bytes;
}
