// The life cycle of a rank: MPI initialisation, handshake, its role as master or worker, and shutdown.
#pragma once

#include "base/task_control.h"
#include "sweep/worker_pool.h"

// Runs on rank 0 under arena_run_guarded and returns the exit status. A message in `error` is logged if the
// status is not 0.
typedef int MasterFunction(void *context, WorkerPool *pool, Error *error);

typedef struct {
    int thread_count;
    TaskControl control;
    MasterFunction *run_master;
    void *context; // The first argument of `run_master`.
} LifecycleSpec;

// Every rank calls this once. Returns the exit status, after logging any error. It does not return if a rank
// or the job thread cannot be stopped.
int lifecycle_run_rank(Arena *arena, const LifecycleSpec *spec);
