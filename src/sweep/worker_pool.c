#include "sweep/worker_pool.h"

#include "base/task_control.h"

static constexpr double SINGLE_RANK_POLL_SECONDS = 0.05;
static constexpr int SHUTDOWN_TIMEOUT_INTERVALS = 10;
static constexpr double TERMINATION_TIMEOUT_SECONDS = 0.1;

void worker_pool_initialise(WorkerPool *pool, Arena *arena) {
    pool->health = ARENA_NEW(arena, RankHealth, (size_t)pool->communicator.rank_count);
}

bool worker_pool_submit(WorkerPool *pool, int rank, Bytes job, Error *error) {
    pool->last_message_seconds = clock_get_monotonic_seconds();
    pool->health[rank] = (RankHealth){.is_busy = true};
    if (rank == 0)
        return job_thread_submit(&pool->job_thread, job, error);
    communicator_post(rank, (Message){MESSAGE_JOB, job});
    return true;
}

static void record_heartbeat(RankHealth *health, Activity activity) {
    health->since_heartbeat = 0;
    if (activity >= ACTIVITY_STALLED)
        health->since_cpu_time = 0;
    if (activity == ACTIVITY_ADVANCING)
        health->since_step = 0;
}

// Returns the sender of the next result or report, or -1 if none is pending. Other messages update the pool.
static int receive_job_message(WorkerPool *pool, Arena *arena, Message *message) {
    for (;;) {
        int rank = communicator_receive(arena, message);
        if (rank < 0 || message->kind == MESSAGE_RESULT || message->kind == MESSAGE_REPORT)
            return rank;
        if (message->kind == MESSAGE_HEARTBEAT)
            record_heartbeat(&pool->health[rank], (Activity)*message->body.data);
        else
            pool->health[rank] = (RankHealth){.has_acknowledged = true};
    }
}

static bool take_own_report(WorkerPool *pool, Message *message) {
    message->kind = MESSAGE_REPORT;
    pool->was_own_report_last = job_thread_take_report(&pool->job_thread, &message->body);
    return pool->was_own_report_last;
}

static bool wait_for_own_result(WorkerPool *pool, double timeout_seconds, Message *message) {
    message->kind = MESSAGE_RESULT;
    return job_thread_wait(&pool->job_thread, timeout_seconds, &message->body);
}

// The workers and the reports of rank 0 take turns, so that frequent checkpoints of one cannot block the
// other.
static int wait_for_job_message(WorkerPool *pool, Arena *arena, bool should_wait, Message *message) {
    if (wait_for_own_result(pool, 0, message) ||
        (!pool->was_own_report_last && take_own_report(pool, message)))
        return 0;
    pool->was_own_report_last = false;
    bool has_workers = pool->communicator.rank_count > 1;
    int rank = has_workers ? receive_job_message(pool, arena, message) : -1;
    if (rank < 0 && take_own_report(pool, message))
        return 0;
    if (rank >= 0 || !should_wait)
        return rank;
    double timeout_seconds =
        has_workers
            ? communicator_get_poll_seconds(clock_get_monotonic_seconds() - pool->last_message_seconds)
            : SINGLE_RANK_POLL_SECONDS;
    return wait_for_own_result(pool, timeout_seconds, message) ? 0 : -1;
}

int worker_pool_poll(WorkerPool *pool, Arena *arena, Message *message) {
    int rank = wait_for_job_message(pool, arena, true, message);
    if (rank >= 0 && message->kind == MESSAGE_RESULT)
        pool->health[rank] = (RankHealth){};
    return rank;
}

bool worker_pool_update_health(WorkerPool *pool) {
    if (!heartbeat_is_due(&pool->interval_start_seconds))
        return false;
    if (pool->health[0].is_busy)
        record_heartbeat(&pool->health[0], job_thread_sample_activity(&pool->job_thread));
    for (int rank = 0; rank < pool->communicator.rank_count; rank++) {
        RankHealth *health = &pool->health[rank];
        health->since_heartbeat += health->is_busy;
        health->since_cpu_time += health->is_busy;
        health->since_step += health->is_busy;
    }
    return true;
}

Activity worker_pool_get_activity(const WorkerPool *pool, int rank) {
    const RankHealth *health = &pool->health[rank];
    if (health->since_cpu_time > HANG_TIMEOUT_INTERVALS)
        return ACTIVITY_BLOCKED;
    return health->since_step > HANG_TIMEOUT_INTERVALS ? ACTIVITY_STALLED : ACTIVITY_ADVANCING;
}

// Sets `is_shutdown_complete`, and returns whether an acknowledgement can still be expected.
static bool update_shutdown_state(WorkerPool *pool) {
    pool->is_shutdown_complete = true;
    for (int rank = 1; rank < pool->communicator.rank_count; rank++) {
        if (pool->health[rank].has_acknowledged)
            continue;
        pool->is_shutdown_complete = false;
        if (pool->health[rank].since_heartbeat <= SHUTDOWN_TIMEOUT_INTERVALS)
            return true;
    }
    return false;
}

static void send_shutdown(WorkerPool *pool) {
    pool->is_shutdown_sent = true;
    pool->job_thread.stop = true;
    pool->shutdown_seconds = clock_get_monotonic_seconds();
    for (int rank = 1; rank < pool->communicator.rank_count; rank++) {
        pool->health[rank].is_busy =
            true; // The wait for the acknowledgement times out as that for a job does.
        communicator_post(rank, (Message){MESSAGE_SHUTDOWN});
    }
}

bool worker_pool_shutdown(WorkerPool *pool, const atomic_bool *terminate, JobMessageHandler *handle_message,
                          void *context, Error *error) {
    if (!pool->is_shutdown_sent)
        send_shutdown(pool);
    double start_seconds = pool->last_message_seconds = clock_get_monotonic_seconds();
    bool ok = true;
    for (;;) {
        bool should_wait = (update_shutdown_state(pool) ||
                            job_thread_is_saving(&pool->job_thread, pool->shutdown_seconds)) &&
                           !(is_stopped(terminate) &&
                             clock_get_monotonic_seconds() - start_seconds > TERMINATION_TIMEOUT_SECONDS);
        Arena arena = {};
        Message message;
        int rank = wait_for_job_message(pool, &arena, should_wait, &message);
        if (rank >= 0) {
            record_heartbeat(&pool->health[rank], ACTIVITY_ADVANCING);
            ok = ok && (!handle_message || handle_message(context, rank, message, error));
        }
        arena_free(&arena);
        if (rank < 0 && !should_wait)
            break;
        if (rank < 0) // The time spent on other ranks' checkpoints does not count against a rank.
            worker_pool_update_health(pool);
    }
    update_shutdown_state(pool);
    job_thread_free_result(&pool->job_thread);
    return ok;
}
