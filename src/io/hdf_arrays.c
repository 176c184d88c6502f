// The attribute `checksums` has the items NAME=HASH or NAME@ATTRIBUTE=HASH, separated by spaces.
#include "io/hdf_arrays.h"

#include "base/strings.h"

#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

static constexpr char CHECKSUMS[] = "checksums";
// An array of up to this many values is stored in its object header, which saves a system call.
static constexpr size_t MAX_COMPACT_VALUE_COUNT = 128;

static int compare_array_names(const void *a, const void *b) {
    return strcmp(((const Array *)a)->name, ((const Array *)b)->name);
}

void array_list_sort(ArrayList arrays) {
    if (arrays.count)
        qsort(arrays.items, arrays.count, sizeof *arrays.items, compare_array_names);
}

// The shape needs no hash, because HDF5 verifies the object header that holds it.
static const char *format_checksum(Arena *arena, const Array *array) {
    const char *text = array->attribute_name ? array->attribute_value : nullptr;
    uint64_t hash = XXH3_64bits_withSeed(array->values, array_get_size(array) * sizeof(double),
                                         text ? XXH3_64bits(text, strlen(text)) : 0);
    return arena_printf(arena, "%s%s%s=%016" PRIx64, array->name, text ? "@" : "",
                        text ? array->attribute_name : "", hash);
}

// Closing a dataset can write to the file, so the result of H5Dclose is checked.
static bool write_array(const HdfFile *hdf, hid_t group, const Array *array) {
    hsize_t shape[ARRAY_MAX_RANK];
    for (int axis = 0; axis < array->rank; axis++)
        shape[axis] = array->shape[axis];
    HDF_HANDLE space = H5Screate_simple(array->rank, shape, nullptr);
    size_t size = array_get_size(array);
    hid_t properties =
        size && size <= MAX_COMPACT_VALUE_COUNT ? hdf->compact_dataset_properties : hdf->dataset_properties;
    hid_t dataset =
        H5Dcreate2(group, array->name, H5T_NATIVE_DOUBLE, space, H5P_DEFAULT, properties, H5P_DEFAULT);
    return H5Dwrite(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, array->values) >= 0 &&
           (!array->attribute_name ||
            hdf_write_string(hdf, dataset, array->attribute_name, array->attribute_value)) &&
           H5Dclose(dataset) >= 0;
}

bool hdf_write_arrays(const HdfFile *hdf, hid_t group, ArrayList arrays) {
    array_list_sort(arrays);
    Arena scratch = {};
    const char **checksums = ARENA_NEW(&scratch, const char *, arrays.count);
    bool ok = true;
    for (size_t i = 0; ok && i < arrays.count; i++) {
        checksums[i] = format_checksum(&scratch, &arrays.items[i]);
        ok = write_array(hdf, group, &arrays.items[i]);
    }
    ok = ok && hdf_write_string(hdf, group, CHECKSUMS, string_join(&scratch, checksums, arrays.count, " "));
    arena_free(&scratch);
    return ok;
}

// `array` already has its name and the name of its attribute.
static bool read_array(Arena *arena, hid_t dataset, Array *array) {
    return hdf_read_shape(dataset, array) && hdf_read_values(arena, dataset, array) &&
           (!array->attribute_name ||
            hdf_read_string(arena, dataset, array->attribute_name, &array->attribute_value));
}

static bool read_verified_array(Arena *arena, hid_t group, const char *checksum, Array *array) {
    size_t name_length = strcspn(checksum, "@=");
    array->name = string_trim(arena, checksum, name_length);
    if (checksum[name_length] == '@') {
        const char *attribute_name = checksum + name_length + 1;
        array->attribute_name = string_trim(arena, attribute_name, strcspn(attribute_name, "="));
    }
    HDF_HANDLE dataset = H5Dopen2(group, array->name, H5P_DEFAULT);
    return read_array(arena, dataset, array) && string_equals(format_checksum(arena, array), checksum);
}

static bool read_verified_arrays(Arena *arena, hid_t group, ArrayList *arrays, const char **failed_name) {
    const char *text = nullptr;
    if (!hdf_read_string(arena, group, CHECKSUMS, &text))
        return false;
    StringList checksums = *text ? string_split(arena, text, " ") : (StringList){};
    for (size_t i = 0; i < checksums.count; i++) {
        Array array = {};
        if (!read_verified_array(arena, group, checksums.items[i], &array)) {
            *failed_name = array.name;
            return false;
        }
        array_list_add(arena, arrays, array);
    }
    return true;
}

static bool read_unverified_array(Arena *arena, hid_t group, const char *name, ArrayList *arrays) {
    HDF_HANDLE object = H5Oopen(group, name, H5P_DEFAULT);
    if (H5Iget_type(object) != H5I_DATASET)
        return object >= 0;
    HDF_HANDLE type = H5Dget_type(object);
    if (H5Tget_class(type) != H5T_FLOAT)
        return type >= 0;
    Array array = {.name = name};
    char attribute_name[256];
    if (H5Aget_name_by_idx(object, ".", H5_INDEX_NAME, H5_ITER_INC, 0, attribute_name, sizeof attribute_name,
                           H5P_DEFAULT) >= 0)
        array.attribute_name = arena_printf(arena, "%s", attribute_name);
    if (!read_array(arena, object, &array))
        return false;
    array_list_add(arena, arrays, array);
    return true;
}

bool hdf_read_arrays(const HdfFile *hdf, Arena *arena, const char *path, ArrayList *arrays,
                     const char **failed_name) {
    HDF_HANDLE group = H5Gopen2(hdf->file, path, H5P_DEFAULT);
    htri_t has_checksums = H5Aexists(group, CHECKSUMS);
    if (has_checksums)
        return has_checksums > 0 && read_verified_arrays(arena, group, arrays, failed_name);
    int64_t link_count = hdf_count_links(group);
    for (int64_t i = 0; i < link_count; i++) {
        const char *name = hdf_find_link_name(arena, group, (size_t)i);
        if (!name || !read_unverified_array(arena, group, name, arrays)) {
            *failed_name = name;
            return false;
        }
    }
    return link_count >= 0;
}

size_t hdf_measure_arrays(const HdfFile *hdf, Arena *arena, const char *path) {
    if (!hdf_has_path(hdf, path))
        return 0;
    HDF_HANDLE group = H5Gopen2(hdf->file, path, H5P_DEFAULT);
    if (group < 0)
        hdf_discard_cache(hdf);
    size_t total_bytes = 0;
    for (int64_t i = hdf_count_links(group) - 1; i >= 0; i--)
        total_bytes += hdf_measure_dataset(group, hdf_find_link_name(arena, group, (size_t)i));
    return total_bytes;
}
