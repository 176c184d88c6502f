#include "io/files.h"

#include "base/clock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

// A timestamp is the Unix time in nanoseconds, in hexadecimal.
static constexpr size_t TIMESTAMP_LENGTH = 16;

const char *path_resolve(Arena *arena, const char *path) {
    char resolved[PATH_MAX] = "";
    if (realpath(path, resolved))
        return arena_printf(arena, "%s", resolved);
    if (errno != ENOENT || !*path || path[strlen(path) - 1] == '/')
        return nullptr;
    if (!realpath(dirname(arena_printf(arena, "%s", path)), resolved))
        return nullptr;
    char target[PATH_MAX] = "";
    if (readlink(path, target, sizeof target - 1) > 0) // The target of this link does not exist yet.
        return path_resolve(arena, *target == '/' ? target : arena_printf(arena, "%s/%s", resolved, target));
    return arena_printf(arena, "%s/%s", resolved, basename(arena_printf(arena, "%s", path)));
}

static int compare_strings(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

bool path_list_timestamped(Arena *arena, const char *path, const char *infix, StringList *paths,
                           Error *error) {
    const char *directory = dirname(arena_printf(arena, "%s", path));
    const char *prefix = arena_printf(arena, "%s%s", strrchr(path, '/') + 1, infix);
    size_t prefix_length = strlen(prefix);
    DIR *stream = opendir(directory);
    if (!stream)
        return error_set_file(error, "list", directory);
    *paths = (StringList){};
    const struct dirent *entry = nullptr;
    for (errno = 0; (entry = readdir(stream)); errno = 0) {
        if (strncmp(entry->d_name, prefix, prefix_length) != 0)
            continue;
        const char *timestamp = entry->d_name + prefix_length;
        if (strspn(timestamp, "0123456789abcdef") == TIMESTAMP_LENGTH && !timestamp[TIMESTAMP_LENGTH])
            *ARENA_PUSH(arena, paths->items, paths->count) =
                arena_printf(arena, "%s%s%s", path, infix, timestamp);
    }
    bool ok = !errno || error_set_file(error, "list", directory);
    closedir(stream);
    if (paths->count)
        qsort(paths->items, paths->count, sizeof *paths->items, compare_strings);
    return ok;
}

const char *path_get_timestamp(const char *timestamped_path) {
    return timestamped_path + strlen(timestamped_path) - TIMESTAMP_LENGTH;
}

const char *path_create_timestamped(Arena *arena, const char *path, const char *infix,
                                    const char *latest_path) {
    uint64_t now = (uint64_t)(1e9 * clock_get_unix_seconds());
    uint64_t min_timestamp = latest_path ? strtoull(path_get_timestamp(latest_path), nullptr, 16) + 1 : 0;
    return arena_printf(arena, "%s%s%016" PRIx64, path, infix, now > min_timestamp ? now : min_timestamp);
}

bool file_write(int descriptor, const void *data, size_t size) {
    for (size_t transferred_bytes = 0; transferred_bytes < size;) {
        ssize_t count = write(descriptor, (const char *)data + transferred_bytes, size - transferred_bytes);
        if (count < 0)
            return false;
        transferred_bytes += (size_t)count;
    }
    return true;
}

bool file_read_at(int descriptor, void *data, size_t size, size_t offset) {
    for (size_t transferred_bytes = 0; transferred_bytes < size;) {
        errno = ENODATA; // pread leaves errno unchanged at the end of the file.
        ssize_t count = pread(descriptor, (char *)data + transferred_bytes, size - transferred_bytes,
                              (off_t)(offset + transferred_bytes));
        if (count <= 0)
            return false;
        transferred_bytes += (size_t)count;
    }
    return true;
}

bool directory_sync(const char *file_path) {
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", file_path);
    int directory = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return false;
    bool ok = fsync(directory) == 0 || errno == EINVAL; // Some file systems cannot sync a directory.
    close(directory);
    return ok;
}

bool error_set_file(Error *error, const char *action, const char *path) {
    int error_number = errno;
    error_set_failure(error, "cannot %s %s: %s", action, path, strerror(error_number));
    errno = error_number;
    return false;
}
