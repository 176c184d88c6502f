// The files that a sweep's keys refer to. Each is read once and becomes an attachment of the plan.
#pragma once

#include "base/string_set.h"
#include "settings/axis.h"
#include "settings/values.h"

typedef struct {
    Arena *arena;
    StringSet cache_keys; // Each has the index of its attachment.
    Attachments attachments;
    StringSet summaries; // The text that describes each recording to the user.
} InputFiles;

// Returns the cache entry for `path` read with `options`. Its `bytes` are null if it is new.
Attachment *input_files_get_attachment(InputFiles *files, const char *path, const char *options);

// Reads the file that KEY_DATA names, and sets KEY_DATA_HASH. Returns null on an error.
[[nodiscard]] const struct Recording *input_files_read_recording(InputFiles *files, const char **key_values,
                                                                 Error *error);
// Replaces the values of `axis` by the paths in the comma-separated `list`. The name of an existing file may
// contain commas.
void input_files_split_paths(Arena *arena, const char *list, Axis *axis);
// Sets `is_literal` in the values of `axis` that name an existing file.
void input_files_mark_existing_paths(const Axis *axis);
// If KEY_ROLLOUT_FROM names a file, reads it and sets KEY_STARTS_HASH and KEY_ROLLOUT_ORBITS.
[[nodiscard]] bool input_files_read_starts(InputFiles *files, int dimension, const char **key_values,
                                           Error *error);
