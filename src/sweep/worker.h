#pragma once

#include "sweep/job_thread.h"

// The main loop of every rank above 0. It sends heartbeats and reports during each job and then its result,
// and returns after it has acknowledged the shutdown. Once `*stop` is set, jobs end with a stopped result.
[[nodiscard]] bool worker_serve(JobThread *job_thread, const atomic_bool *stop, Error *error);
