#include "io/hdf_copy.h"

#if !H5_VERSION_GE(1, 12, 0)
#define H5Treclaim H5Dvlen_reclaim
#endif

typedef struct {
    hid_t destination;
    const char *path_prefix; // The path of `destination` and a slash, or "" for the root.
    HdfSkipPredicate *should_skip;
    const void *context;
} CopyContext;

static herr_t copy_absent_attribute(hid_t source, const char *name, const H5A_info_t *, void *argument) {
    const CopyContext *copy = argument;
    if (H5Aexists(copy->destination, name) > 0)
        return H5_ITER_CONT;
    HDF_HANDLE original = H5Aopen(source, name, H5P_DEFAULT);
    HDF_HANDLE stored_type = H5Aget_type(original);
    HDF_HANDLE type = H5Tcopy(stored_type);
    HDF_HANDLE space = H5Aget_space(original);
    HDF_HANDLE attribute = H5Acreate2(copy->destination, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    if (attribute < 0)
        return H5_ITER_ERROR;
    Arena scratch = {};
    void *values = arena_allocate(&scratch, (size_t)H5Sget_simple_extent_npoints(space), H5Tget_size(type));
    bool ok = H5Aread(original, type, values) >= 0 && H5Awrite(attribute, type, values) >= 0;
    H5Treclaim(type, space, H5P_DEFAULT, values);
    arena_free(&scratch);
    return ok ? H5_ITER_CONT : H5_ITER_ERROR;
}

static bool copy_absent_content(hid_t source, CopyContext *copy);

static herr_t copy_absent_link(hid_t group, const char *name, const H5L_info_t *link, void *argument) {
    const CopyContext *copy = argument;
    Arena scratch = {};
    const char *path = arena_printf(&scratch, "%s%s", copy->path_prefix, name);
    bool is_in_destination = H5Lexists(copy->destination, name, H5P_DEFAULT) > 0;
    bool ok = copy->should_skip(copy->context, path, is_in_destination);
    if (!ok && is_in_destination) {
        HDF_HANDLE source = H5Oopen(group, name, H5P_DEFAULT);
        HDF_HANDLE destination = H5Oopen(copy->destination, name, H5P_DEFAULT);
        CopyContext child = *copy;
        child.destination = destination;
        child.path_prefix = arena_printf(&scratch, "%s/", path);
        ok = copy_absent_content(source, &child);
    } else if (!ok) {
        ok = (link->type == H5L_TYPE_HARD ? H5Ocopy : H5Lcopy)(group, name, copy->destination, name,
                                                               H5P_DEFAULT, H5P_DEFAULT) >= 0;
    }
    arena_free(&scratch);
    return ok ? H5_ITER_CONT : H5_ITER_ERROR;
}

static bool copy_absent_content(hid_t source, CopyContext *copy) {
    return H5Aiterate2(source, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, copy_absent_attribute, copy) >= 0 &&
           (H5Iget_type(source) != H5I_GROUP ||
            H5Literate(source, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, copy_absent_link, copy) >= 0);
}

bool hdf_copy_absent_objects(const HdfFile *source, const HdfFile *destination, HdfSkipPredicate *should_skip,
                             const void *context) {
    HDF_HANDLE source_root = H5Gopen2(source->file, "/", H5P_DEFAULT);
    HDF_HANDLE destination_root = H5Gopen2(destination->file, "/", H5P_DEFAULT);
    return copy_absent_content(source_root, &(CopyContext){destination_root, "", should_skip, context});
}
