// The last lines of `run`: the run that `predict` would choose on each problem of the sweep.
#pragma once

#include "plan/plan.h"

// Ranks all runs in the archive at `path` that share a problem with a run of `plan`, and logs the choices for
// the first few problems. If the archive cannot be read, it logs the error instead. `program` is the name
// of this executable in the commands that it suggests.
void chosen_runs_log(Arena *arena, const Plan *plan, const char *program, const char *path);
