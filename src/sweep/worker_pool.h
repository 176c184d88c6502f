// The master's view of all ranks. Rank 0 is the master's own job thread. No call waits for a particular rank.
#pragma once

#include "mpi/communicator.h"
#include "sweep/job_thread.h"

// The heartbeat intervals since the last sign of each kind.
typedef struct {
    int since_heartbeat, since_cpu_time, since_step;
    bool is_busy, has_acknowledged; // The rank has a job; it has acknowledged the shutdown.
} RankHealth;

typedef struct {
    Communicator communicator;
    JobThread job_thread;
    RankHealth *health; // One entry for each rank.
    double last_message_seconds, interval_start_seconds, shutdown_seconds;
    bool was_own_report_last;  // The last message was a report of rank 0.
    bool is_shutdown_sent;     // The shutdown message was sent to every worker.
    bool is_shutdown_complete; // Every worker has acknowledged it.
} WorkerPool;

// The master calls this once, after it has set `communicator` in a zeroed `pool`.
void worker_pool_initialise(WorkerPool *pool, Arena *arena);

[[nodiscard]] bool worker_pool_submit(WorkerPool *pool, int rank, Bytes job, Error *error);
// Returns a rank and sets `message` to its result or report, or returns -1. It waits for at most one polling
// interval.
int worker_pool_poll(WorkerPool *pool, Arena *arena, Message *message);

// Returns true once in each heartbeat interval, after updating `health`.
bool worker_pool_update_health(WorkerPool *pool);
// Returns the best activity of `rank` in the last HANG_TIMEOUT_INTERVALS. An idle rank counts as advancing.
Activity worker_pool_get_activity(const WorkerPool *pool, int rank);

typedef bool JobMessageHandler(void *context, int rank, Message message, Error *error);
// Stops all ranks, and waits for those that send heartbeats: for 10 s, or for 0.1 s once `*terminate` is set.
// Results and reports in transit are passed to `handle_message` until it fails, or discarded if it is null.
// `terminate` may be null. A further call resumes the wait.
[[nodiscard]] bool worker_pool_shutdown(WorkerPool *pool, const atomic_bool *terminate,
                                        JobMessageHandler *handle_message, void *context, Error *error);
