// Paths and file operations. A function without an Error parameter reports the cause of a failure in errno.
#pragma once

#include "base/serialise.h"
#include "base/strings.h"

// Returns the absolute form of `path` without symbolic links, or null. All aliases of a file then have the
// same sibling files, and a rename replaces the file, not a link to it. Only the parent directory must exist.
const char *path_resolve(Arena *arena, const char *path);
// Lists, in timestamp order, the files whose paths are the resolved `path`, then `infix`, then a timestamp.
[[nodiscard]] bool path_list_timestamped(Arena *arena, const char *path, const char *infix, StringList *paths,
                                         Error *error);
// Returns a new path of that form. Its timestamp is the current time, increased if necessary to exceed that
// of `latest_path`, which may be null.
const char *path_create_timestamped(Arena *arena, const char *path, const char *infix,
                                    const char *latest_path);
const char *path_get_timestamp(const char *timestamped_path);

// Each transfers exactly `size` bytes or fails.
bool file_write(int descriptor, const void *data, size_t size);
bool file_read_at(int descriptor, void *data, size_t size, size_t offset);
// Syncs the directory that contains `file_path`, which makes a creation or rename durable.
bool directory_sync(const char *file_path);

// Sets the failure "cannot <action> <path>: <errno>" and returns false. errno keeps its value.
bool error_set_file(Error *error, const char *action, const char *path);
