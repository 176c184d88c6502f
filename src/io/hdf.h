// HDF5 files, attributes and float64 arrays. A function fails by returning false or a negative handle.
#pragma once

#include "base/arena.h"
#include "base/array.h"

#include <hdf5.h>
#include <stdint.h>

// Declares an HDF5 handle of any kind that is released at the end of its scope.
#define HDF_HANDLE __attribute__((cleanup(hdf_release))) hid_t
void hdf_release(const hid_t *handle);

// An open file, with the type, dataspace and creation properties that its objects share.
typedef struct {
    hid_t file;
    bool is_read_only;
    const char *large_header_path; // An object with a header above 1 KiB, which hdf_discard_cache needs.
    hid_t label_type;              // A variable-length string.
    hid_t scalar_space;
    hid_t group_properties, dataset_properties, compact_dataset_properties;
    hid_t copy_properties; // With these, H5Ocopy keeps the free space in an object header.
} HdfFile;

typedef enum { HDF_READ, HDF_UPDATE, HDF_CREATE } HdfMode;

// Stops HDF5 from printing its error stack. The setting applies to the calling thread only.
void hdf_disable_error_printing();
// Like hdf_disable_error_printing, and starts an operation whose failure hdf_get_error_number can explain.
void hdf_clear_error();
// Returns the errno of the system call that made an operation on `hdf` fail, or 0 if no system call failed.
int hdf_get_error_number(const HdfFile *hdf);

bool hdf_open(HdfFile *hdf, const char *path, HdfMode mode);
bool hdf_close(HdfFile *hdf);
// Returns the file descriptor of a file that was opened with HDF_READ. It remains owned by `hdf`.
int hdf_get_descriptor(const HdfFile *hdf);

// Must follow a failed read. HDF5 1.10 caches the readable part of a damaged object header, and would present
// it to the next read as an intact object with fewer links and attributes.
void hdf_discard_cache(const HdfFile *hdf);

// Returns 1 if `path` exists, 0 if it does not, and a negative value if a group on it is unreadable.
htri_t hdf_find_path(const HdfFile *hdf, const char *path);
// Whether `path` exists and every group on it is readable.
bool hdf_has_path(const HdfFile *hdf, const char *path);
// Opens the group at `path`, and creates it if it does not exist.
hid_t hdf_open_group(const HdfFile *hdf, const char *path);
bool hdf_remove(const HdfFile *hdf, const char *path);
hid_t hdf_create_string_type(size_t size);

// These functions create or replace the attribute `name` of `object`. Strings have a fixed length, because
// HDF5 stores variable-length strings without a checksum, and can hang on a corrupt one.
bool hdf_write_string(const HdfFile *hdf, hid_t object, const char *name, const char *string);
bool hdf_write_integer(const HdfFile *hdf, hid_t object, const char *name, int64_t value);
bool hdf_write_real(const HdfFile *hdf, hid_t object, const char *name, double value);
// Reads the attribute `name` of `object`, or the dataset `object` itself if `name` is null.
bool hdf_read_string(Arena *arena, hid_t object, const char *name, const char **string);
bool hdf_read_scalar(hid_t object, const char *name, hid_t type, void *value);

// Sets the rank and shape of `array`; a null dataspace has the shape [0].
// Fails if the rank exceeds ARRAY_MAX_RANK.
bool hdf_read_shape(hid_t dataset, Array *array);
// Allocates the values of `array` from `arena` and reads them. Its shape must come from hdf_read_shape.
bool hdf_read_values(Arena *arena, hid_t dataset, Array *array);
// Returns the name of link `index` of `group` in alphabetical order, or null if there is no such link.
const char *hdf_find_link_name(Arena *arena, hid_t group, size_t index);

typedef void HdfLinkVisitor(void *context, const char *name);
// Calls `visit` for each link of the group at `path`, in no particular order.
bool hdf_visit_links(const HdfFile *hdf, const char *path, HdfLinkVisitor *visit, void *context);
// Returns the number of links in `group`, or -1.
int64_t hdf_count_links(hid_t group);
// Returns the stored size of the dataset `name` in `group`, or 0 if there is none.
size_t hdf_measure_dataset(hid_t group, const char *name);

// Returns the length of a one-dimensional `dataset`, or -1 for any other rank.
int64_t hdf_count_rows(hid_t dataset);
