#include "sweep/lifecycle.h"

#include "sweep/handshake.h"
#include "sweep/worker.h"

#include <stdlib.h>
#include <unistd.h>

typedef struct {
    Arena *arena;
    const LifecycleSpec *spec;
    WorkerPool pool; // A worker uses only the communicator and the job thread.
    int exit_status;
} RankContext;

static bool run_role(void *context, Error *error) {
    RankContext *rank = context;
    const LifecycleSpec *spec = rank->spec;
    WorkerPool *pool = &rank->pool;
    if (pool->communicator.rank == 0)
        worker_pool_initialise(pool, rank->arena);
    if (!handshake_validate_ranks(rank->arena, pool->communicator, spec->thread_count, &spec->control, error))
        return false;
    if (pool->communicator.rank > 0)
        return worker_serve(&pool->job_thread, spec->control.stop, error);
    rank->exit_status = spec->run_master(spec->context, pool, error);
    return true;
}

static bool is_job_running_at_exit;

// The libraries' destructors would free memory that a running job uses, so they are skipped. This handler is
// registered before MPI's, which therefore still run: without them MPICH's mpirun loses the exit status.
static void skip_destructors(int exit_status, void *) {
    if (is_job_running_at_exit)
        _exit(exit_status);
}

int lifecycle_run_rank(Arena *arena, const LifecycleSpec *spec) {
    on_exit(skip_destructors, nullptr);
    RankContext rank = {.arena = arena, .spec = spec, .pool.communicator = communicator_open()};
    WorkerPool *pool = &rank.pool;
    Error error = {};
    int exit_status = arena_run_guarded(run_role, &rank, &error) ? rank.exit_status : (int)error.kind;
    // The error is logged before the shutdown, which takes long if a rank does not respond.
    if (exit_status && *error.message)
        spec->control.log_message("symsweep: %s", error.message);
    bool is_master = pool->communicator.rank == 0;
    if (is_master && pool->health)
        (void)worker_pool_shutdown(pool, nullptr, nullptr, nullptr, nullptr);
    is_job_running_at_exit = !job_thread_stop(&pool->job_thread);
    if (is_master && !pool->is_shutdown_complete)
        spec->control.log_message(
            "a rank has not acknowledged the shutdown; ending all ranks with MPI_Abort");
    // MPI_Finalize would wait for a hanging rank. The exit status remains that of the sweep.
    if (is_master ? !pool->is_shutdown_complete : exit_status != 0)
        communicator_abort(pool->communicator, exit_status);
    communicator_close(pool->communicator);
    if (is_job_running_at_exit)
        exit(exit_status);
    return exit_status;
}
