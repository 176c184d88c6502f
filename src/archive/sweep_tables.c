#include "archive/hdf5_tables.h"

#include <string.h>
#include <xxhash.h>

static bool write_checksum(const HdfFile *hdf, hid_t dataset, uint64_t hash) {
    return hdf_write_integer(hdf, dataset, "checksum", (int64_t)hash);
}

// The datasets of symsweep 0.1.0 have no checksum.
static bool matches_checksum(hid_t dataset, uint64_t hash) {
    int64_t checksum = 0;
    return !H5Aexists(dataset, "checksum") ||
           (hdf_read_scalar(dataset, "checksum", H5T_NATIVE_INT64, &checksum) && checksum == (int64_t)hash);
}

static uint64_t hash_work_items(const WorkItem *items, size_t count) {
    uint64_t hash = 0;
    for (const WorkItem *item = items; item < items + count; item++) {
        hash = XXH3_64bits_withSeed(item->id.string, ID_LENGTH, hash);
        hash = XXH3_64bits_withSeed(&item->estimated_seconds, sizeof(double), hash);
        hash = XXH3_64bits_withSeed(&item->unfinished_attempt_count, sizeof(int64_t), hash);
        hash = XXH3_64bits_withSeed(&item->start_unix_seconds, sizeof(double), hash);
    }
    return hash;
}

static uint64_t hash_sweep(const SweepSource *sweep) {
    uint64_t hash = XXH3_64bits(sweep->text, strlen(sweep->text));
    hash = XXH3_64bits_withSeed(sweep->command, strlen(sweep->command), hash);
    return XXH3_64bits_withSeed(sweep->file, strlen(sweep->file), hash);
}

static hid_t create_work_item_type() {
    HDF_HANDLE id_type = hdf_create_string_type(sizeof(Id));
    hid_t type = H5Tcreate(H5T_COMPOUND, sizeof(WorkItem));
    H5Tinsert(type, "id", offsetof(WorkItem, id), id_type);
    H5Tinsert(type, "estimate", offsetof(WorkItem, estimated_seconds), H5T_NATIVE_DOUBLE);
    H5Tinsert(type, "open_starts", offsetof(WorkItem, unfinished_attempt_count), H5T_NATIVE_INT64);
    H5Tinsert(type, "started", offsetof(WorkItem, start_unix_seconds), H5T_NATIVE_DOUBLE);
    return type;
}

bool work_queue_table_write(const HdfFile *hdf, Arena *arena, const WorkQueue *queue) {
    WorkItem *pending_items = ARENA_NEW(arena, WorkItem, queue->count);
    hsize_t count = 0;
    for (size_t i = 0; i < queue->count; i++)
        if (!queue->items[i].has_ended)
            pending_items[count++] = queue->items[i];
    if (!hdf_remove(hdf, "agenda"))
        return false;
    if (!count)
        return true;
    HDF_HANDLE type = create_work_item_type();
    HDF_HANDLE packed_type = H5Tcopy(type);
    H5Tpack(packed_type);
    HDF_HANDLE space = H5Screate_simple(1, &count, nullptr);
    hid_t table = H5Dcreate2(hdf->file, "agenda", packed_type, space, H5P_DEFAULT, hdf->dataset_properties,
                             H5P_DEFAULT);
    return H5Dwrite(table, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, pending_items) >= 0 &&
           write_checksum(hdf, table, hash_work_items(pending_items, count)) &&
           hdf_write_integer(hdf, table, "ranks", queue->rank_count) &&
           hdf_write_real(hdf, table, "estimated", queue->estimated_seconds) &&
           hdf_write_real(hdf, table, "measured", queue->measured_seconds) && H5Dclose(table) >= 0;
}

bool work_queue_table_read(const HdfFile *hdf, Arena *arena, WorkQueue *queue) {
    if (!hdf_find_path(hdf, "agenda"))
        return true;
    HDF_HANDLE table = H5Dopen2(hdf->file, "agenda", H5P_DEFAULT);
    HDF_HANDLE type = create_work_item_type();
    int64_t count = hdf_count_rows(table);
    if (count < 0)
        return false;
    *queue = (WorkQueue){.items = ARENA_NEW(arena, WorkItem, (size_t)count), .count = (size_t)count};
    if (H5Dread(table, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, queue->items) < 0)
        return false;
    for (size_t i = 0; i < queue->count; i++) {
        queue->items[i].id.string[ID_LENGTH] = '\0';
        queue->items[i].has_ended = false; // HDF5 may overwrite the bytes outside the members of `type`.
    }
    return matches_checksum(table, hash_work_items(queue->items, queue->count)) &&
           hdf_read_scalar(table, "ranks", H5T_NATIVE_INT64, &queue->rank_count) &&
           hdf_read_scalar(table, "estimated", H5T_NATIVE_DOUBLE, &queue->estimated_seconds) &&
           hdf_read_scalar(table, "measured", H5T_NATIVE_DOUBLE, &queue->measured_seconds);
}

static const char *format_sweep_path(Arena *arena, size_t index) {
    return arena_printf(arena, "sweeps/%zu", index);
}

static bool write_sweep(const HdfFile *hdf, const char *path, const SweepSource *sweep) {
    HDF_HANDLE type = hdf_create_string_type(strlen(sweep->text) + 1);
    hid_t dataset = H5Dcreate2(hdf->file, path, type, hdf->scalar_space, H5P_DEFAULT, hdf->dataset_properties,
                               H5P_DEFAULT);
    return H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, sweep->text) >= 0 &&
           hdf_write_string(hdf, dataset, "command", sweep->command) &&
           hdf_write_string(hdf, dataset, "file", sweep->file) &&
           write_checksum(hdf, dataset, hash_sweep(sweep)) && H5Dclose(dataset) >= 0;
}

bool sweep_table_write(const HdfFile *hdf, Arena *arena, SweepSources sweeps) {
    for (size_t i = 0; i < sweeps.count; i++) {
        const char *path = format_sweep_path(arena, i);
        if (!hdf_has_path(hdf, path) && !write_sweep(hdf, path, &sweeps.items[i]))
            return false;
    }
    return true;
}

static bool read_sweep(const HdfFile *hdf, Arena *arena, const char *path, SweepSource *sweep) {
    HDF_HANDLE dataset = H5Dopen2(hdf->file, path, H5P_DEFAULT);
    return hdf_read_string(arena, dataset, nullptr, &sweep->text) &&
           hdf_read_string(arena, dataset, "command", &sweep->command) &&
           hdf_read_string(arena, dataset, "file", &sweep->file) &&
           matches_checksum(dataset, hash_sweep(sweep));
}

bool sweep_table_read(const HdfFile *hdf, Arena *arena, SweepSources *sweeps) {
    for (;;) {
        const char *path = format_sweep_path(arena, sweeps->count);
        if (!hdf_find_path(hdf, path))
            return true;
        SweepSource *sweep = ARENA_PUSH(arena, sweeps->items, sweeps->count);
        if (!read_sweep(hdf, arena, path, sweep))
            return false;
    }
}
