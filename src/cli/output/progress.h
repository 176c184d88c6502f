// Reports a sweep's progress on standard error: as a bar on a terminal, and as plain lines in a log.
#pragma once

#include "sweep/master.h"

// The observer's state is static, so a process has only one. `plan` must outlive it.
SweepObserver progress_create_observer(const Plan *plan, int rank_count);
