// HDF5 groups of float64 arrays. The attribute `checksums` of a group lists its arrays with their hashes.
#pragma once

#include "io/hdf.h"

// Sorts the items of `arrays` by name.
void array_list_sort(ArrayList arrays);

// Sorts `arrays`, and writes them and their checksums to `group`, which must have neither yet.
bool hdf_write_arrays(const HdfFile *hdf, hid_t group, ArrayList arrays);
// Appends to `arrays` those that the checksums of the group at `path` list, and verifies them. From a group
// without checksums it reads every floating-point dataset. If the failure is that of one array,
// `*failed_name` is its name.
bool hdf_read_arrays(const HdfFile *hdf, Arena *arena, const char *path, ArrayList *arrays,
                     const char **failed_name);
// Returns the stored size of the datasets in the group at `path`. Unreadable objects count as empty.
size_t hdf_measure_arrays(const HdfFile *hdf, Arena *arena, const char *path);
