// Implements `symsweep run --dry-run`.
#pragma once

#include "sweep/schedule.h"

// Prints the pending runs and their estimated cost, and writes no file. The archive's `path` may be null.
[[nodiscard]] bool dry_run_print(Arena *arena, const Plan *plan, Strategy *strategy, const char *path,
                                 Error *error);
