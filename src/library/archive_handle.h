// The definition of symsweep_archive.
#pragma once

#include "archive/archive.h"
#include "base/strings.h"
#include "query/filter.h"
#include "symsweep.h"

struct symsweep_archive {
    Arena arena; // The handle itself is allocated from this.
    Archive *archive;
    Summary summary;
    StringList constant_columns; // Each has the form "constants.NAME".
};

// Calls archive_complete_validation under the lock of HDF5, which the caller must not hold.
[[nodiscard]] bool archive_handle_complete_validation(const symsweep_archive *archive, Selection selection,
                                                      Error *error);
// Fails unless the `count` runs from `first_index` exist.
[[nodiscard]] bool archive_handle_validate_range(const symsweep_archive *archive, size_t first_index,
                                                 size_t count, Error *error);
