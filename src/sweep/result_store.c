#include "sweep/result_store.h"

#include "archive/columns.h"
#include "archive/missing_validation.h"
#include "base/clock.h"

#include <math.h>

// No job is dispatched during a sync, so the results of this interval share one.
static constexpr double MIN_SYNC_INTERVAL_SECONDS = 0.01;
// Workers are idle during a compaction, so compactions are limited to a small fraction of the sweep's time.
static constexpr double MIN_COMPACTION_INTERVAL_SECONDS = 60;
static constexpr double MAX_COMPACTION_TIME_FRACTION = 0.01;
// A final compaction that is shorter than this runs even after a stop signal.
static constexpr double MAX_UNINTERRUPTIBLE_SECONDS = 1;
// The same limit after SIGTERM, which Open MPI 5 follows with SIGKILL after 0.25 s.
static constexpr double MAX_TERMINATING_SECONDS = 0.1;
static constexpr double LOG_THRESHOLD_SECONDS = 5;

bool result_store_open(ResultStore *store, Arena *arena, const char *path, const TaskControl *control,
                       Error *error) {
    *store =
        (ResultStore){.path = path, .control = control, .writer = writer_open(arena, path, control, error)};
    return store->writer != nullptr;
}

void result_store_close(ResultStore *store) {
    writer_close(store->writer);
}

bool result_store_begin_sweep(ResultStore *store, Arena *scratch, const SweepSource *source, WorkQueue queue,
                              Error *error) {
    store->queue = queue;
    store->last_compaction_seconds = clock_get_monotonic_seconds();
    const WorkQueue *stored_queue = archive_get_work_queue(writer_get_archive(store->writer));
    if (!queue.count && !work_queue_compute_progress(stored_queue, false).waiting_count)
        return true;
    store->queue.estimated_seconds = stored_queue->estimated_seconds;
    store->queue.measured_seconds = stored_queue->measured_seconds;
    return writer_append(store->writer, record_encode_sweep(scratch, source), error) &&
           writer_append(store->writer, record_encode_work_queue(scratch, &store->queue), error);
}

// A queue's record has no start times, so the runs in flight are recorded as waiting, and then started again.
bool result_store_extend_queue(ResultStore *store, Arena *arena, Arena *scratch, WorkQueue additions,
                               Error *error) {
    WorkQueue previous = store->queue, *queue = &store->queue;
    queue->count = 0;
    for (size_t i = 0; i < additions.count; i++)
        *ARENA_PUSH(arena, queue->items, queue->count) = additions.items[i];
    for (size_t i = 0; i < previous.count; i++) {
        WorkItem item = previous.items[i];
        item.unfinished_attempt_count -= item.start_unix_seconds > 0;
        if (!item.has_ended)
            *ARENA_PUSH(arena, queue->items, queue->count) = item;
    }
    work_queue_sort(queue);
    bool ok = writer_append(store->writer, record_encode_work_queue(scratch, queue), error);
    for (WorkItem *item = queue->items; ok && item < queue->items + queue->count; item++) {
        if (item->start_unix_seconds <= 0)
            continue;
        item->unfinished_attempt_count++;
        ok = writer_append(store->writer,
                           record_encode_start(scratch, item->id.string, item->start_unix_seconds), error);
    }
    return ok;
}

// The run exists in the archive unless the work is WORK_TRAIN.
static const SummaryRow *get_stored_row(const ResultStore *store, const Assignment *assignment) {
    return archive_find_run(writer_get_archive(store->writer), assignment->run->id.string);
}

static bool read_stored_arrays(const ResultStore *store, Arena *scratch, const Assignment *assignment,
                               Bytes *arrays, Error *error) {
    return archive_read_encoded(writer_get_archive(store->writer), scratch, get_stored_row(store, assignment),
                                ARRAY_GROUP_RUN, arrays, error);
}

static bool record_start(ResultStore *store, Arena *scratch, const char *id, double start_unix_seconds,
                         Error *error) {
    work_queue_start_item(&store->queue, id, start_unix_seconds);
    return writer_append(store->writer, record_encode_start(scratch, id, start_unix_seconds), error);
}

bool result_store_start_job(ResultStore *store, Arena *scratch, const Assignment *assignment, Job *job,
                            Error *error) {
    SummaryRow row = {};
    row_set_keys(scratch, &row, assignment->run->key_values);
    for (ArrayGroup group = 0; group < ARRAY_GROUP_COUNT; group++)
        job->is_group_requested[group] =
            group == ARRAY_GROUP_RUN || !writer_has_group(store->writer, &row, group);
    if (assignment->work == WORK_ROLL_OUT &&
        !read_stored_arrays(store, scratch, assignment, &job->stored_arrays, error))
        return false;
    return record_start(store, scratch, row.id, clock_get_unix_seconds(), error);
}

bool result_store_release_job(ResultStore *store, Arena *scratch, const Assignment *assignment,
                              Error *error) {
    const char *id = assignment->run->id.string;
    work_queue_release_item(&store->queue, id);
    return writer_append(store->writer, record_encode_release(scratch, id), error);
}

bool result_store_reset_attempts(ResultStore *store, Arena *scratch, const Assignment *assignment,
                                 Error *error) {
    const char *id = assignment->run->id.string;
    const WorkItem *item = work_queue_find_item(&store->queue, id);
    if (!item || item->unfinished_attempt_count <= 1)
        return true;
    double start_unix_seconds = item->start_unix_seconds;
    while (item->unfinished_attempt_count > 0)
        if (!result_store_release_job(store, scratch, assignment, error))
            return false;
    return record_start(store, scratch, id, start_unix_seconds, error);
}

bool result_store_read_relabelled(const ResultStore *store, Arena *scratch, const Assignment *assignment,
                                  JobResult *result, Error *error) {
    const SummaryRow *stored_row = get_stored_row(store, assignment);
    if (!archive_complete_validation(writer_get_archive(store->writer), &stored_row, 1, error))
        return false;
    *result = (JobResult){.row = *stored_row};
    row_set_keys(scratch, &result->row, assignment->run->key_values);
    return read_stored_arrays(store, scratch, assignment, &result->groups[ARRAY_GROUP_RUN], error);
}

static void copy_provenance(SummaryRow *row, const SummaryRow *stored_row) {
    row->seconds = stored_row->seconds;
    row->cpu_seconds = stored_row->cpu_seconds;
    row->host = stored_row->host;
    row->instruction_set = stored_row->instruction_set;
    row->version = stored_row->version;
    row->commit = stored_row->commit;
}

bool result_store_add(ResultStore *store, const Assignment *assignment, JobResult *result, Error *error) {
    SummaryRow *row = &result->row;
    if (assignment->work == WORK_ROLL_OUT)
        copy_provenance(row, get_stored_row(store, assignment));
    if (!writer_add_run(store->writer, row, result->groups, error))
        return false;
    work_queue_end_item(&store->queue, row->id, row->status == RUN_FINISHED ? row->seconds : 0);
    store->unsynced_count++;
    return true;
}

bool result_store_is_sync_due(const ResultStore *store) {
    return store->unsynced_count &&
           clock_get_monotonic_seconds() - store->last_sync_seconds >= MIN_SYNC_INTERVAL_SECONDS;
}

bool result_store_sync(ResultStore *store, Error *error) {
    store->unsynced_count = 0;
    bool ok = writer_sync(store->writer, error);
    store->last_sync_seconds = clock_get_monotonic_seconds();
    return ok;
}

bool result_store_compact_if_due(ResultStore *store, Error *error) {
    double interval_seconds =
        fmax(MIN_COMPACTION_INTERVAL_SECONDS,
             writer_estimate_compaction_seconds(store->writer) / MAX_COMPACTION_TIME_FRACTION);
    if (clock_get_monotonic_seconds() - store->last_compaction_seconds < interval_seconds)
        return true;
    Error cause;
    bool is_compacted = writer_compact_and_continue(store->writer, store->control->stop, &cause);
    // After a failure the journal keeps all results, and only the final compaction is attempted.
    store->last_compaction_seconds = is_compacted ? clock_get_monotonic_seconds() : INFINITY;
    if (writer_has_failed(store->writer))
        return error_set_failure(error, "%s", cause.message);
    if (!is_compacted && !is_stopped(store->control->stop))
        store->control->log_message("%s; results are still appended to the journal", cause.message);
    return true;
}

bool result_store_compact_final(ResultStore *store, bool is_stopping, bool *is_compacted, Error *error) {
    static const atomic_bool never_stop;
    double seconds = writer_estimate_compaction_seconds(store->writer);
    bool is_long = seconds >= MAX_UNINTERRUPTIBLE_SECONDS;
    const atomic_bool *stop = is_long ? store->control->stop : store->control->terminate;
    if (!stop || seconds < MAX_TERMINATING_SECONDS)
        stop = &never_stop;
    *is_compacted = false;
    if (is_stopped(stop) || (is_long && is_stopping))
        return true;
    if (seconds > LOG_THRESHOLD_SECONDS)
        store->control->log_message("compacting the journal into %s", store->path);
    *is_compacted = writer_compact(store->writer, stop, error);
    return *is_compacted || is_stopped(stop);
}
