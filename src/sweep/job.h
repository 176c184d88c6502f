// Executing a job in this process.
#pragma once

#include "sweep/job_report.h"

// Executes the encoded `job` and returns its encoded JobResult, allocated from `arena`. A failed run frees
// `arena`, so `job` must not be stored there.
Bytes job_execute(Arena *arena, Bytes job, const JobControl *control);
