#include "readers/hdf5_reader.h"

#include "io/hdf.h"
#include "readers/array_layout.h"
#include "readers/cells.h"

// Listing a link by its index takes time in proportion to the group's size, so large groups are not listed in
// full.
static constexpr size_t MAX_LISTED_LINKS = 16;
static constexpr H5Z_filter_t LZF_FILTER = 32'000;

bool hdf5_reader_matches_file(const char *path) {
    hdf_disable_error_printing();
    return H5Fis_hdf5(path) > 0;
}

static bool report_read_error(hid_t dataset, const char *name, Error *error) {
    HDF_HANDLE properties = H5Dget_create_plist(dataset);
    for (int i = 0; i < H5Pget_nfilters(properties); i++) {
        char filter_name[64] = "";
        H5Z_filter_t filter = H5Pget_filter2(properties, (unsigned)i, nullptr, nullptr, nullptr,
                                             sizeof filter_name - 1, filter_name, nullptr);
        if (filter >= 0 && H5Zfilter_avail(filter) <= 0)
            return error_set_input(
                error,
                "'%s' is compressed with the filter %s (%d), which this HDF5 library lacks; save "
                "it again with compression='gzip' in h5py, or without compression",
                cell_escape(name).string, filter == LZF_FILTER ? "LZF" : cell_escape(filter_name).string,
                filter);
    }
    return error_set_input(error, "cannot read '%s' as real numbers", cell_escape(name).string);
}

static bool read_values(Arena *arena, hid_t dataset, Array *array) {
    HDF_HANDLE type = H5Dget_type(dataset);
    if (H5Tget_class(type) != H5T_INTEGER || H5Tget_size(type) != sizeof(int64_t))
        return hdf_read_values(arena, dataset, array);
    array->values = ARENA_NEW(arena, double, array_get_size(array));
    if (H5Dread(dataset, H5T_NATIVE_INT64, H5S_ALL, H5S_ALL, H5P_DEFAULT, array->values) < 0)
        return false;
    array_file_convert_integers(array);
    return true;
}

static bool hdf5_read_array(void *context, Arena *arena, StoredArray *stored, Error *error) {
    const HdfFile *hdf = context;
    Array *array = &stored->array;
    HDF_HANDLE dataset = H5Dopen2(hdf->file, array->name, H5P_DEFAULT);
    if (dataset < 0 || !hdf_read_shape(dataset, array))
        return error_set_input(error, "'%s' is not an array of at most %d axes",
                               cell_escape(array->name).string, ARRAY_MAX_RANK);
    // MATLAB stores a column-major array as a row-major one with the axes reversed.
    stored->is_column_major = H5Aexists(dataset, "MATLAB_class") > 0;
    if (stored->is_column_major && array->rank > 1) {
        size_t first_length = array->shape[0];
        array->shape[0] = array->shape[array->rank - 1];
        array->shape[array->rank - 1] = first_length;
    }
    return array_file_validate_size(array, error) &&
           (read_values(arena, dataset, array) || report_read_error(dataset, array->name, error));
}

// Returns x, t and y if they exist, and then other names. MATLAB's internal groups start with #.
static StringList list_arrays(Arena *arena, const HdfFile *hdf) {
    StringList names = {};
    for (const char *letter = "xty"; *letter; letter++)
        if (hdf_has_path(hdf, (char[]){*letter, '\0'}))
            *ARENA_PUSH(arena, names.items, names.count) = arena_printf(arena, "%c", *letter);
    for (size_t i = 0; i < MAX_LISTED_LINKS; i++) {
        const char *name = hdf_find_link_name(arena, hdf->file, i);
        if (!name)
            break;
        if (*name != '#' && (strlen(name) != 1 || !strchr("xty", *name)))
            *ARENA_PUSH(arena, names.items, names.count) = name;
    }
    return names;
}

bool hdf5_reader_read_observations(Arena *arena, const ReaderSpec *spec, Observations *observations,
                                   Error *error) {
    HdfFile hdf;
    if (!hdf_open(&hdf, spec->path, HDF_READ))
        return error_set_input(error,
                               "cannot open the file as HDF5; it may be corrupt, or still open for writing");
    ArrayFile file = {.names = list_arrays(arena, &hdf), .context = &hdf, .read_array = hdf5_read_array};
    bool ok = array_layout_read_observations(arena, &file, spec, observations, error);
    hdf_close(&hdf);
    return ok;
}
