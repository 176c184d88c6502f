#include "sweep/master.h"

#include "sweep/checkpoint_store.h"
#include "sweep/rank_table.h"
#include "sweep/result_store.h"

typedef struct {
    Arena *arena;
    Arena scratch; // It holds one job or one result at a time.
    const SweepSpec *sweep;
    WorkerPool *pool;
    Progress *progress;
    ResultStore store;
    CheckpointStore checkpoints;

    Schedule schedule;
    size_t next_assignment_index;
    RankTable ranks;
    bool has_stopped_rank; // A rank has returned a stopped result.
} Master;

static bool should_stop(const Master *master) {
    return master->has_stopped_rank || is_stopped(master->sweep->control.stop);
}

static int get_rank_count(const Master *master) {
    return master->pool->communicator.rank_count;
}

static bool is_pool_idle(const Master *master) {
    return master->ranks.open_run_count == 0;
}

static bool record_result(Master *master, const Assignment *assignment, JobResult *result, Error *error) {
    if (!result_store_add(&master->store, assignment, result, error))
        return false;
    strategy_report_result(master->sweep->strategy, &result->row);
    master->progress->ended_counts[result->row.status]++;
    master->progress->trained_count += assignment->work == WORK_TRAIN;
    master->progress->rolled_out_count += assignment->work == WORK_ROLL_OUT;
    if (result->row.status == RUN_FAILED)
        master->sweep->observer.on_failure(&result->row);
    else
        checkpoint_store_end_run(&master->checkpoints, assignment->run);
    return true;
}

static bool relabel_run(Master *master, const Assignment *assignment, Error *error) {
    JobResult result;
    return result_store_read_relabelled(&master->store, &master->scratch, assignment, &result, error) &&
           record_result(master, assignment, &result, error);
}

// A copy is isolated, so that a run that hangs wherever it executes fails, and blocks no further rank.
static bool submit_job(Master *master, int rank, Error *error) {
    const RankSlot *slot = &master->ranks.slots[rank];
    Job job = {
        .is_isolated = slot->is_shared || slot->assignment->isolation_level != ISOLATION_NONE,
        .thread_count = master->sweep->thread_count,
        .key_values = slot->assignment->run->key_values,
        .checkpoint_interval_seconds = master->sweep->checkpoint_interval_seconds,
    };
    if (!checkpoint_store_load(&master->checkpoints, &master->scratch, rank, slot->assignment->run,
                               &job.checkpoint, error) ||
        !result_store_start_job(&master->store, &master->scratch, slot->assignment, &job, error))
        return false;
    Bytes message = job_encode(&master->scratch, &job, &master->sweep->plan->attachments);
    return worker_pool_submit(master->pool, rank, message, error);
}

static bool dispatch_job(Master *master, const Assignment *assignment, Error *error) {
    return submit_job(master, rank_table_assign(&master->ranks, assignment), error);
}

static bool dispatch_copy(Master *master, int hanging_rank, Error *error) {
    const RankSlot *slot = &master->ranks.slots[hanging_rank];
    int rank = rank_table_assign_copy(&master->ranks, hanging_rank);
    master->sweep->control.log_message(
        "rank %d has made no progress for %.0f s; its run %s also goes to rank %d", hanging_rank,
        HANG_TIMEOUT_INTERVALS * HEARTBEAT_SECONDS, slot->assignment->run->id.string, rank);
    return submit_job(master, rank, error);
}

// Replaces the schedule by the runs that the strategy has ready.
static bool create_schedule(Master *master, Error *error) {
    Schedule *schedule = &master->schedule;
    master->next_assignment_index = 0;
    if (!schedule_create(master->arena, master->sweep->plan, master->sweep->strategy,
                         writer_get_archive(master->store.writer), schedule, error))
        return false;
    master->sweep->observer.on_schedule(schedule);
    master->progress->planned_count += schedule->planned_count;
    for (RunStatus status = 0; status < RUN_STATUS_COUNT; status++)
        master->progress->ended_counts[status] += schedule->ended_counts[status];
    return true;
}

// Once every assignment has been dispatched, this schedules the next rounds of the searches that are ready.
static bool extend_schedule(Master *master, Error *error) {
    const Schedule *schedule = &master->schedule;
    if (master->next_assignment_index < schedule->assignment_count)
        return true;
    if (!create_schedule(master, error))
        return false;
    return !schedule->assignment_count ||
           result_store_extend_queue(
               &master->store, master->arena, &master->scratch,
               schedule_create_work_queue(&master->scratch, schedule, get_rank_count(master)), error);
}

// Returns null if no assignment can start now.
static const Assignment *find_next_assignment(const Master *master) {
    if (master->next_assignment_index == master->schedule.assignment_count)
        return nullptr;
    const Assignment *assignment = &master->schedule.assignments[master->next_assignment_index];
    return assignment->isolation_level != ISOLATION_EXCLUSIVE || is_pool_idle(master) ? assignment : nullptr;
}

static bool dispatch_to_idle_ranks(Master *master, Error *error) {
    while (master->ranks.idle_count && !should_stop(master)) {
        if (!extend_schedule(master, error))
            return false;
        const Assignment *assignment = find_next_assignment(master);
        // A stalled run may be healthy, so its copy takes only a rank that has nothing else to do.
        int hanging_rank =
            rank_table_find_hanging_rank(&master->ranks, assignment ? ACTIVITY_BLOCKED : ACTIVITY_STALLED);
        if (hanging_rank >= 0) {
            if (!dispatch_copy(master, hanging_rank, error))
                return false;
        } else if (assignment) {
            master->next_assignment_index++;
            if (!(assignment->work == WORK_RELABEL ? relabel_run : dispatch_job)(master, assignment, error))
                return false;
        } else {
            break;
        }
        arena_free(&master->scratch);
    }
    return true;
}

// Fails if every rank is blocked, since no rank is then left to take over a run.
static bool detect_hanging_ranks(Master *master, Error *error) {
    if (!worker_pool_update_health(master->pool))
        return true;
    checkpoint_store_write_progress(&master->checkpoints, &master->scratch, &master->ranks);
    int blocked_count = 0;
    for (int rank = 0; rank < get_rank_count(master); rank++) {
        Activity activity = worker_pool_get_activity(master->pool, rank);
        blocked_count += activity == ACTIVITY_BLOCKED;
        const RankSlot *slot = &master->ranks.slots[rank];
        if (slot->assignment && slot->activity != activity)
            rank_table_set_activity(&master->ranks, rank, activity);
    }
    return blocked_count < get_rank_count(master) ||
           error_set_failure(error, "every rank has been unresponsive for %.0f s",
                             HANG_TIMEOUT_INTERVALS * HEARTBEAT_SECONDS);
}

static bool handle_result(Master *master, int rank, Bytes message, Error *error) {
    const Assignment *assignment = master->ranks.slots[rank].assignment;
    if (assignment) {
        JobResult result = job_result_decode(&master->scratch, message, assignment->run->key_values);
        if (result.was_stopped) {
            master->has_stopped_rank = true;
            return true;
        }
        // A failure is not final while another rank is computing the same run.
        if (result.row.status != RUN_FAILED || !rank_table_has_copy(&master->ranks, rank, ACTIVITY_STALLED)) {
            if (!record_result(master, assignment, &result, error))
                return false;
            rank_table_complete_run(&master->ranks, rank);
        }
    }
    rank_table_release(&master->ranks, rank);
    arena_free(&master->scratch);
    return true;
}

// Returns true if `message` is a checkpoint and was saved.
static bool save_report(Master *master, int rank, Message message) {
    const Assignment *assignment = master->ranks.slots[rank].assignment;
    return assignment && message.kind == MESSAGE_REPORT &&
           checkpoint_store_add_report(&master->checkpoints, rank, assignment->run, message.body);
}

static bool handle_message(void *context, int rank, Message message, Error *error) {
    Master *master = context;
    if (message.kind == MESSAGE_RESULT)
        return handle_result(master, rank, message.body, error);
    const RankSlot *slot = &master->ranks.slots[rank];
    return !save_report(master, rank, message) || slot->is_shared ||
           result_store_reset_attempts(&master->store, &master->scratch, slot->assignment, error);
}

// The journal takes no further records, so only checkpoints are kept.
static bool handle_late_message(void *context, int rank, Message message, Error *) {
    save_report(context, rank, message);
    return true;
}

static bool sync_results(Master *master, Error *error) {
    if (!result_store_sync(&master->store, error))
        return false;
    checkpoint_store_remove_ended(&master->checkpoints);
    return true;
}

// A rank receives its next job before its result is synced, and results in quick succession share one sync.
static bool run_master_loop(Master *master, Error *error) {
    ResultStore *store = &master->store;
    while (dispatch_to_idle_ranks(master, error)) {
        if (should_stop(master) || is_pool_idle(master))
            return true;
        if (!detect_hanging_ranks(master, error))
            return false;
        if (result_store_is_sync_due(store) &&
            (!sync_results(master, error) || !result_store_compact_if_due(store, error)))
            return false;
        if (!store->unsynced_count)
            master->sweep->observer.on_progress(master->progress);
        Message message;
        int rank = worker_pool_poll(master->pool, &master->scratch, &message);
        if (rank >= 0 && !handle_message(master, rank, message, error))
            return false;
        arena_free(&master->scratch); // It holds the heartbeats.
    }
    return false;
}

// If every rank has acknowledged the shutdown, none has crashed, so no run in flight caused the stop.
static bool release_jobs(Master *master, Error *error) {
    for (int rank = 0; master->pool->is_shutdown_complete && rank < get_rank_count(master); rank++) {
        const Assignment *assignment = master->ranks.slots[rank].assignment;
        if (assignment && !result_store_release_job(&master->store, &master->scratch, assignment, error))
            return false;
    }
    return true;
}

static bool finish_sweep(Master *master, Error *error) {
    const SweepObserver *observer = &master->sweep->observer;
    ResultStore *store = &master->store;
    Progress *progress = master->progress;
    if (!extend_schedule(master, error))
        return false;
    size_t ended_count = progress_count_ended(progress);
    bool is_incomplete = ended_count < progress->planned_count;
    if (is_incomplete)
        observer->on_stop(progress); // This comes first, because the launcher may soon kill the process.
    if (!result_store_sync(store, error) ||
        !worker_pool_shutdown(master->pool, master->sweep->control.terminate, handle_message, master,
                              error) ||
        !release_jobs(master, error) || !extend_schedule(master, error) || !sync_results(master, error) ||
        !result_store_compact_final(store, master->has_stopped_rank, &progress->is_compacted, error))
        return false;
    // Runs can end during the shutdown, which outdates the first message.
    size_t final_count = progress_count_ended(progress);
    bool is_stopping = final_count < progress->planned_count || !progress->is_compacted;
    if (is_stopping && (!is_incomplete || final_count > ended_count))
        observer->on_stop(progress);
    // After SIGTERM the first wait is short. The time until SIGKILL may suffice for the other checkpoints.
    return worker_pool_shutdown(master->pool, nullptr, handle_late_message, master, error);
}

static bool execute_sweep(void *context, Error *error) {
    Master *master = context;
    const SweepSpec *sweep = master->sweep;
    ResultStore *store = &master->store;
    Schedule *schedule = &master->schedule;
    *master->progress = (Progress){.work_queue = &store->queue};
    if (!create_schedule(master, error))
        return false;
    int rank_count = get_rank_count(master);
    WorkQueue queue = schedule_create_work_queue(master->arena, schedule, rank_count);
    master->checkpoints = checkpoint_store_open(master->arena, sweep->path, writer_get_archive(store->writer),
                                                rank_count, &sweep->control);
    checkpoint_files_read_queued(&master->scratch, master->checkpoints.directory, &queue);
    master->ranks = rank_table_create(master->arena, rank_count);
    sweep->observer.on_start(schedule);
    SweepSource source = {
        .command = sweep->command_line, .file = sweep->plan->path, .text = sweep->plan->text};
    if (result_store_begin_sweep(store, &master->scratch, &source, queue, error) &&
        run_master_loop(master, error) && finish_sweep(master, error))
        return true;
    (void)result_store_sync(store, &(Error){});
    return false;
}

bool master_run(Arena *arena, WorkerPool *pool, const SweepSpec *sweep, Progress *progress, Error *error) {
    Master *master = ARENA_NEW(arena, Master, 1);
    *master = (Master){.arena = arena, .sweep = sweep, .pool = pool, .progress = progress};
    if (!result_store_open(&master->store, arena, sweep->path, &sweep->control, error))
        return false;
    bool ok = arena_run_guarded(execute_sweep, master, error);
    arena_free(&master->scratch);
    checkpoint_store_close(&master->checkpoints);
    result_store_close(&master->store);
    return ok;
}
