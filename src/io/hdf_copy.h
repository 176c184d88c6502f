// Copying what one HDF5 file has and another lacks.
#pragma once

#include "io/hdf.h"

// Returns whether the object at `path`, which has no leading slash, is left out with all that it contains.
typedef bool HdfSkipPredicate(const void *context, const char *path, bool is_in_destination);

// Copies the attributes and links of `source` that `destination` lacks, in every group that both have.
bool hdf_copy_absent_objects(const HdfFile *source, const HdfFile *destination, HdfSkipPredicate *should_skip,
                             const void *context);
