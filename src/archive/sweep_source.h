// The input of a sweep, as an archive records it.
#pragma once

#include <stddef.h>

typedef struct {
    const char *command;     // The command line.
    const char *file, *text; // The path and the content of the sweep file.
} SweepSource;

typedef struct {
    SweepSource *items;
    size_t count;
} SweepSources;
