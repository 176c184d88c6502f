// The file that a compaction writes, and that then replaces the archive.
#pragma once

#include "archive/archive_internal.h"

#include <stdatomic.h>

typedef struct {
    const char *path;
    const atomic_bool *stop; // It may be null.
    int descriptor;
    HdfFile hdf;
} TempArchive;

// Creates an empty file at `temp_archive->path`. It needs closing only if this call succeeds.
[[nodiscard]] bool temp_archive_create(TempArchive *temp_archive, Error *error);
// Syncs the file if `is_complete`, or else discards its content. Returns whether it is complete and durable.
[[nodiscard]] bool temp_archive_close(TempArchive *temp_archive, bool is_complete, Error *error);

// Gives the file the permissions and group of `archive`.
void temp_archive_copy_permissions(const TempArchive *temp_archive, const Archive *archive);
// Copies the HDF5 file of `archive`, with space for `extra_bytes` more, and opens the copy for updating.
[[nodiscard]] bool temp_archive_copy(TempArchive *temp_archive, const Archive *archive, size_t extra_bytes,
                                     Error *error);

[[nodiscard]] bool temp_archive_validate_not_stopped(const TempArchive *temp_archive, Error *error);
// Reports the failure of an HDF5 call on the file. Returns false.
bool temp_archive_report_error(const TempArchive *temp_archive, Error *error);
