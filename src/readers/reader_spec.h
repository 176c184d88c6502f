// The keys that say how to read a recording.
#pragma once

#include "base/arena.h"

// A string is null or "" if its key is not set.
typedef struct {
    const char *path;
    const char *columns;      // This lists the role of each column, as in "trajectory t q p _".
    const char *axes;         // This lists the role of each axis of an array, as in "time trajectory state".
    double step;              // This is the time between rows if the file has no clock, or 0.
    bool is_header_preferred; // In a text table, `columns` applies only if no header names the coordinates.
} ReaderSpec;

static inline bool reader_spec_has_columns(const ReaderSpec *spec) {
    return spec->columns && *spec->columns;
}

// Returns `path` with a leading "~/" replaced by the directory in HOME, as a shell does.
const char *reader_expand_path(Arena *arena, const char *path);
