// Parsing of YAML sweep files into grids of keys and values, each with its line number.
#pragma once

#include "settings/axis.h"

typedef struct {
    Axis *axes;
    size_t axis_count;
    size_t line; // The grid's first line in the file, or 0.
} Grid;

typedef struct {
    const char *text; // The content in UTF-8.
    Grid top_level;   // Every grid inherits these axes.
    Grid *grids;      // The list is empty if the file has no key `grids`.
    size_t grid_count;
} SweepFile;

[[nodiscard]] bool sweep_file_read(Arena *arena, const char *path, SweepFile *file, Error *error);
// Parses the `size` bytes of `text`. `path` appears in errors and is the base of relative paths.
[[nodiscard]] bool sweep_file_parse(Arena *arena, const char *path, const char *text, size_t size,
                                    SweepFile *file, Error *error);

// Returns null if `grid` has no axis with that `key` and `member`.
Axis *grid_find_axis(const Grid *grid, Key key, const char *member);
// Rejects a key that is read-only or that `grid` already has.
[[nodiscard]] bool grid_add_axis(Arena *arena, Grid *grid, const Axis *axis, Error *error);
