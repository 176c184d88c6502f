// An archive may be published, so it holds neither absolute paths nor domain names.
#pragma once

#include "archive/summary.h"
#include "base/arena.h"

// Returns an absolute `path` relative to the working directory if it is below it, or else its base name.
// Any other string is returned unchanged.
const char *publishing_shorten_path(Arena *arena, const char *path);
// Shortens each path in a command-line `argument`: PATH, -oPATH, --option=PATH or KEY=PATH,PATH.
const char *publishing_shorten_argument(Arena *arena, const char *argument);
// Returns a copy of `row` with short paths in its keys, and with a host name without its domain.
SummaryRow publishing_shorten_row(Arena *arena, const SummaryRow *row);
