#include "archive/temp_archive.h"

#include "io/files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static constexpr size_t COPY_CHUNK_BYTES = 1 << 20;

bool temp_archive_report_error(const TempArchive *temp_archive, Error *error) {
    errno = hdf_get_error_number(&temp_archive->hdf);
    if (!errno)
        return error_set_failure(
            error, "HDF5 cannot update the archive, which is probably damaged; the file was not modified");
    return error_set_file(error, "write", temp_archive->path);
}

bool temp_archive_validate_not_stopped(const TempArchive *temp_archive, Error *error) {
    return !temp_archive->stop || !*temp_archive->stop ||
           error_set_failure(error, "the compaction was stopped");
}

bool temp_archive_create(TempArchive *temp_archive, Error *error) {
    temp_archive->descriptor = open(temp_archive->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return temp_archive->descriptor >= 0 || error_set_file(error, "create", temp_archive->path);
}

// HDF5 crashes when it closes a file after a failed write, so the HDF5 handle of such a file is left open.
// Truncating the file frees its disk space.
bool temp_archive_close(TempArchive *temp_archive, bool is_complete, Error *error) {
    is_complete =
        is_complete &&
        ((H5Fflush(temp_archive->hdf.file, H5F_SCOPE_LOCAL) >= 0 && hdf_close(&temp_archive->hdf)) ||
         temp_archive_report_error(temp_archive, error)) &&
        (fsync(temp_archive->descriptor) == 0 || error_set_file(error, "write", temp_archive->path));
    if (!is_complete && ftruncate(temp_archive->descriptor, 0) != 0)
        unlink(temp_archive->path);
    close(temp_archive->descriptor);
    return is_complete;
}

// Either call may be denied, and the archive is valid without them.
void temp_archive_copy_permissions(const TempArchive *temp_archive, const Archive *archive) {
    (void)!fchown(temp_archive->descriptor, (uid_t)-1, archive->file_status.st_gid);
    fchmod(temp_archive->descriptor, archive->file_status.st_mode);
}

// Preallocates `size` bytes, so that a full disk is usually detected before the copy. A file system without
// fallocate may return any errno.
static bool reserve_space(const TempArchive *temp_archive, size_t size, Error *error) {
    return fallocate(temp_archive->descriptor, FALLOC_FL_KEEP_SIZE, 0, (off_t)size) == 0 ||
           (errno != ENOSPC && errno != EDQUOT && errno != EFBIG) ||
           error_set_file(error, "write", temp_archive->path);
}

// The source is the open descriptor, since the path may now refer to another file.
bool temp_archive_copy(TempArchive *temp_archive, const Archive *archive, size_t extra_bytes, Error *error) {
    temp_archive_copy_permissions(temp_archive, archive);
    int source_descriptor = hdf_get_descriptor(&archive->hdf);
    size_t source_bytes = (size_t)archive->file_status.st_size;
    bool ok = reserve_space(temp_archive, source_bytes + extra_bytes, error);
    char *chunk = ARENA_NEW(archive->arena, char, COPY_CHUNK_BYTES);
    for (size_t offset = 0; ok && offset < source_bytes; offset += COPY_CHUNK_BYTES) {
        size_t size = source_bytes - offset < COPY_CHUNK_BYTES ? source_bytes - offset : COPY_CHUNK_BYTES;
        ok = temp_archive_validate_not_stopped(temp_archive, error) &&
             (file_read_at(source_descriptor, chunk, size, offset) ||
              error_set_file(error, "read", archive->name)) &&
             (file_write(temp_archive->descriptor, chunk, size) ||
              error_set_file(error, "write", temp_archive->path));
    }
    return ok && (hdf_open(&temp_archive->hdf, temp_archive->path, HDF_UPDATE) ||
                  temp_archive_report_error(temp_archive, error));
}
