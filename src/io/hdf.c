#include "io/hdf.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <threads.h>

// Above these counts HDF5 moves a group's attributes and links to heaps, which take kilobytes for each run.
static constexpr unsigned MAX_COMPACT_ATTRIBUTES = 256;
static constexpr unsigned MAX_COMPACT_LINKS = 32;
static constexpr size_t METADATA_CACHE_BYTES = 1 << 16;
static constexpr size_t LINK_CACHE_BYTES = 1 << 26;  // This holds the links of 1,000,000 runs.
static constexpr size_t SMALLEST_CACHE_BYTES = 1024; // HDF5 rejects less.
static constexpr int EVICTION_PASS_COUNT = 3;

void hdf_release(const hid_t *handle) {
    if (*handle >= 0)
        H5Idec_ref(*handle);
}

// The first errno that an error stack has cited since hdf_clear_error. HDF5 makes further system calls after
// a failure, so errno itself is unreliable, and its next function clears the stack.
static thread_local int stack_error_number;

static herr_t parse_error_record(unsigned, const H5E_error2_t *record, void *) {
    static constexpr char PREFIX[] = "errno = ";
    const char *match = record->desc ? strstr(record->desc, PREFIX) : nullptr;
    if (match && !stack_error_number)
        stack_error_number = (int)strtol(match + strlen(PREFIX), nullptr, 10);
    return 0;
}

static herr_t parse_error_stack(hid_t stack, void *) {
    return H5Ewalk2(stack, H5E_WALK_UPWARD, parse_error_record, nullptr);
}

// HDF5 1.10 leaks memory when it reads damaged metadata. If any error handler is set at exit, it then prints
// "infinite loop closing library".
static void remove_error_handler() {
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

// HDF5 is already initialised, so this exit handler runs before its own.
static void register_exit_handler() {
    atexit(remove_error_handler);
}

void hdf_disable_error_printing() {
    static once_flag is_registered = ONCE_FLAG_INIT;
    H5Eset_auto2(H5E_DEFAULT, parse_error_stack, nullptr);
    call_once(&is_registered, register_exit_handler);
}

void hdf_clear_error() {
    hdf_disable_error_printing();
    errno = stack_error_number = 0;
}

static FILE *get_stream(const HdfFile *hdf) {
    void *handle = nullptr;
    H5Fget_vfd_handle(hdf->file, H5P_DEFAULT, &handle);
    return *(FILE **)handle;
}

int hdf_get_descriptor(const HdfFile *hdf) {
    return fileno(get_stream(hdf));
}

// The stdio driver does not cite errno. After a failed H5Fopen, ENOENT comes from HDF5's search for plugins.
int hdf_get_error_number(const HdfFile *hdf) {
    int error_number = errno;
    if (stack_error_number || !hdf->is_read_only)
        return stack_error_number;
    return (hdf->file < 0 ? error_number != ENOENT : ferror(get_stream(hdf))) ? error_number : 0;
}

hid_t hdf_create_string_type(size_t size) {
    hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, size);
    H5Tset_cset(type, H5T_CSET_UTF8);
    return type;
}

static H5AC_cache_config_t resize_cache(H5AC_cache_config_t config, size_t bytes) {
    config.set_initial_size = true;
    config.initial_size = config.min_size = config.max_size = bytes;
    return config;
}

static H5AC_cache_config_t get_cache_config(const HdfFile *hdf) {
    H5AC_cache_config_t config = {.version = H5AC__CURR_CACHE_CONFIG_VERSION};
    H5Fget_mdc_config(hdf->file, &config);
    config.set_initial_size = true;
    return config;
}

// A run's attributes take many times their stored size in the cache, and each is accessed only once.
// H5Pset_evict_on_close would scan the whole cache at every close, and doubles the time of a compaction.
static void limit_metadata_cache(hid_t access_properties) {
    H5AC_cache_config_t cache = {.version = H5AC__CURR_CACHE_CONFIG_VERSION};
    H5Pget_mdc_config(access_properties, &cache);
    cache = resize_cache(cache, METADATA_CACHE_BYTES);
    H5Pset_mdc_config(access_properties, &cache);
}

bool hdf_open(HdfFile *hdf, const char *path, HdfMode mode) {
    hdf_clear_error();
    HDF_HANDLE access_properties = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_file_locking(access_properties, false, true);
    limit_metadata_cache(access_properties);
    if (mode != HDF_READ) // Each array is written in one call, so it needs no buffer.
        H5Pset_sieve_buf_size(access_properties, 0);
    // HDF5 shares an open file among the users of one driver, and rejects a second user with other locking
    // flags. h5py has the default driver, and may run in the same process as a reader.
    hdf->is_read_only = mode == HDF_READ;
    if (hdf->is_read_only)
        H5Pset_fapl_stdio(access_properties);
    else // The 1.8 layout is the oldest whose metadata have checksums.
        H5Pset_libver_bounds(access_properties, H5F_LIBVER_V18, H5F_LIBVER_V18);
    errno = 0;
    hdf->file = mode == HDF_CREATE
                    ? H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, access_properties)
                    : H5Fopen(path, mode == HDF_READ ? H5F_ACC_RDONLY : H5F_ACC_RDWR, access_properties);
    if (hdf->file < 0)
        return false;
    hdf->label_type = hdf_create_string_type(H5T_VARIABLE);
    hdf->scalar_space = H5Screate(H5S_SCALAR);
    hdf->group_properties = H5Pcreate(H5P_GROUP_CREATE);
    H5Pset_obj_track_times(hdf->group_properties, false);
    H5Pset_attr_phase_change(hdf->group_properties, MAX_COMPACT_ATTRIBUTES, MAX_COMPACT_ATTRIBUTES);
    H5Pset_link_phase_change(hdf->group_properties, MAX_COMPACT_LINKS, MAX_COMPACT_LINKS);
    hdf->dataset_properties = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_obj_track_times(hdf->dataset_properties, false);
    hdf->compact_dataset_properties = H5Pcopy(hdf->dataset_properties);
    H5Pset_layout(hdf->compact_dataset_properties, H5D_COMPACT);
    hdf->copy_properties = H5Pcreate(H5P_OBJECT_COPY);
    H5Pset_copy_object(hdf->copy_properties, H5O_COPY_PRESERVE_NULL_FLAG);
    return true;
}

bool hdf_close(HdfFile *hdf) {
    if (hdf->file < 0)
        return true;
    H5Tclose(hdf->label_type);
    H5Sclose(hdf->scalar_space);
    H5Pclose(hdf->group_properties);
    H5Pclose(hdf->dataset_properties);
    H5Pclose(hdf->compact_dataset_properties);
    H5Pclose(hdf->copy_properties);
    bool ok = H5Fclose(hdf->file) >= 0;
    hdf->file = H5I_INVALID_HID;
    return ok;
}

// At the next access, a cache that has shrunk evicts an entry that exceeds it, and all older ones. A header
// can leave only after its continuation blocks, which takes another pass.
void hdf_discard_cache(const HdfFile *hdf) {
    int error_number = errno;
    H5AC_cache_config_t original = get_cache_config(hdf);
    H5AC_cache_config_t smallest = resize_cache(original, SMALLEST_CACHE_BYTES);
    for (int pass = 0; hdf->large_header_path && pass < EVICTION_PASS_COUNT; pass++) {
        H5Aexists_by_name(hdf->file, hdf->large_header_path, "none", H5P_DEFAULT);
        H5Fset_mdc_config(hdf->file, &smallest);
        H5Aexists(hdf->file, "none");
        H5Fset_mdc_config(hdf->file, &original);
    }
    errno = error_number;
}

// H5Lexists fails if a parent group is absent, so each prefix of `path` is tested in turn.
htri_t hdf_find_path(const HdfFile *hdf, const char *path) {
    char prefix[PATH_MAX];
    for (const char *end = strchrnul(path, '/');; end = strchrnul(end + 1, '/')) {
        snprintf(prefix, sizeof prefix, "%.*s", (int)(end - path), path);
        htri_t exists = H5Lexists(hdf->file, prefix, H5P_DEFAULT);
        if (exists < 0)
            hdf_discard_cache(hdf);
        if (exists <= 0 || !*end)
            return exists;
    }
}

bool hdf_has_path(const HdfFile *hdf, const char *path) {
    return hdf_find_path(hdf, path) > 0;
}

hid_t hdf_open_group(const HdfFile *hdf, const char *path) {
    if (hdf_has_path(hdf, path))
        return H5Gopen2(hdf->file, path, H5P_DEFAULT);
    return H5Gcreate2(hdf->file, path, H5P_DEFAULT, hdf->group_properties, H5P_DEFAULT);
}

bool hdf_remove(const HdfFile *hdf, const char *path) {
    return !hdf_has_path(hdf, path) || H5Ldelete(hdf->file, path, H5P_DEFAULT) >= 0;
}

static bool write_attribute(const HdfFile *hdf, hid_t object, const char *name, hid_t type,
                            const void *value) {
    if (H5Aexists(object, name) > 0 && H5Adelete(object, name) < 0)
        return false;
    hid_t attribute = H5Acreate2(object, name, type, hdf->scalar_space, H5P_DEFAULT, H5P_DEFAULT);
    return attribute >= 0 && H5Awrite(attribute, type, value) >= 0 && H5Aclose(attribute) >= 0;
}

bool hdf_write_string(const HdfFile *hdf, hid_t object, const char *name, const char *string) {
    HDF_HANDLE type = hdf_create_string_type(strlen(string) + 1);
    return write_attribute(hdf, object, name, type, string);
}

bool hdf_write_integer(const HdfFile *hdf, hid_t object, const char *name, int64_t value) {
    return write_attribute(hdf, object, name, H5T_NATIVE_INT64, &value);
}

bool hdf_write_real(const HdfFile *hdf, hid_t object, const char *name, double value) {
    return write_attribute(hdf, object, name, H5T_NATIVE_DOUBLE, &value);
}

static bool read_single_value(hid_t container, hid_t type, void *value) {
    bool is_attribute = H5Iget_type(container) == H5I_ATTR;
    HDF_HANDLE space = is_attribute ? H5Aget_space(container) : H5Dget_space(container);
    return H5Sget_simple_extent_npoints(space) == 1 &&
           (is_attribute ? H5Aread(container, type, value)
                         : H5Dread(container, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, value)) >= 0;
}

bool hdf_read_scalar(hid_t object, const char *name, hid_t type, void *value) {
    HDF_HANDLE attribute = H5Aopen(object, name, H5P_DEFAULT);
    return read_single_value(attribute, type, value);
}

bool hdf_read_string(Arena *arena, hid_t object, const char *name, const char **string) {
    HDF_HANDLE container = name ? H5Aopen(object, name, H5P_DEFAULT) : H5Oopen(object, ".", H5P_DEFAULT);
    HDF_HANDLE type = name ? H5Aget_type(container) : H5Dget_type(container);
    if (H5Tget_class(type) != H5T_STRING)
        return false;
    char *stored = nullptr;
    if (H5Tis_variable_str(type) > 0) { // h5py writes variable-length strings.
        bool ok = read_single_value(container, type, &stored);
        *string = arena_printf(arena, "%s", stored ? stored : "");
        H5free_memory(stored);
        return ok;
    }
    *string = stored = ARENA_NEW(arena, char, H5Tget_size(type) + 1);
    return read_single_value(container, type, stored);
}

bool hdf_read_shape(hid_t dataset, Array *array) {
    HDF_HANDLE space = H5Dget_space(dataset);
    hsize_t shape[H5S_MAX_RANK];
    array->rank = H5Sget_simple_extent_dims(space, shape, nullptr);
    if (array->rank < 0 || array->rank > ARRAY_MAX_RANK)
        return false;
    for (int axis = 0; axis < array->rank; axis++)
        array->shape[axis] = shape[axis];
    if (H5Sget_simple_extent_type(space) == H5S_NULL) {
        array->rank = 1;
        array->shape[0] = 0;
    }
    return true;
}

bool hdf_read_values(Arena *arena, hid_t dataset, Array *array) {
    array->values = ARENA_NEW(arena, double, array_get_size(array));
    return H5Dread(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, array->values) >= 0;
}

const char *hdf_find_link_name(Arena *arena, hid_t group, size_t index) {
    char name[256];
    if (H5Lget_name_by_idx(group, ".", H5_INDEX_NAME, H5_ITER_INC, index, name, sizeof name, H5P_DEFAULT) < 0)
        return nullptr;
    return arena_printf(arena, "%s", name);
}

typedef struct {
    HdfLinkVisitor *visit;
    void *context;
} LinkVisit;

static herr_t visit_link(hid_t, const char *name, const H5L_info_t *, void *argument) {
    const LinkVisit *link_visit = argument;
    link_visit->visit(link_visit->context, name);
    return H5_ITER_CONT;
}

// The links are stored in the order of their creation and visited in that of their hashes, so the cache must
// hold them all.
bool hdf_visit_links(const HdfFile *hdf, const char *path, HdfLinkVisitor *visit, void *context) {
    H5AC_cache_config_t original = get_cache_config(hdf), large = resize_cache(original, LINK_CACHE_BYTES);
    H5Fset_mdc_config(hdf->file, &large);
    bool ok = H5Literate_by_name(hdf->file, path, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, visit_link,
                                 &(LinkVisit){visit, context}, H5P_DEFAULT) >= 0;
    H5Fset_mdc_config(hdf->file, &original);
    return ok;
}

int64_t hdf_count_links(hid_t group) {
    H5G_info_t info;
    return H5Gget_info(group, &info) < 0 ? -1 : (int64_t)info.nlinks;
}

size_t hdf_measure_dataset(hid_t group, const char *name) {
    HDF_HANDLE dataset = H5Dopen2(group, name, H5P_DEFAULT);
    return H5Dget_storage_size(dataset);
}

int64_t hdf_count_rows(hid_t dataset) {
    HDF_HANDLE space = H5Dget_space(dataset);
    return H5Sget_simple_extent_ndims(space) == 1 ? H5Sget_simple_extent_npoints(space) : -1;
}
