// HDF5 does not reuse the space of objects that an earlier process removed, so an archive records its amount.
#pragma once

#include "archive/archive_internal.h"

// Estimates how many bytes no run would refer to, if the journals of `archive` were added to a copy of its
// HDF5 file. Returns UNKNOWN_BYTES if the file does not record them.
int64_t archive_estimate_unreachable_bytes(const Archive *archive);
