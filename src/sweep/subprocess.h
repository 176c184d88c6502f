// A crash of one rank terminates all ranks. A run that may have caused one is therefore executed in a
// subprocess, whose death is only a failure of that run.
#pragma once

#include "sweep/job_report.h"

// The subprocess is started as `symsweep run --isolated`.
#define ISOLATED_OPTION "isolated"

// Like job_execute, but in a subprocess.
Bytes subprocess_execute_job(Arena *arena, Bytes job, const JobControl *control);
// The main function of the subprocess: reads a job from stdin and writes its result to stdout. Its
// reports go to a pipe.
[[nodiscard]] bool subprocess_serve_job(Arena *arena, const atomic_bool *stop, Error *error);
