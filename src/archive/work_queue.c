#include "archive/work_queue.h"

#include "base/clock.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// The smallest time that is not displayed as 0.
static constexpr double MIN_REMAINING_SECONDS = 0.1;

// The id is the first field of a WorkItem, so either argument may be an id or an item.
static int compare_ids(const void *a, const void *b) {
    return strcmp(a, b);
}

void work_queue_sort(WorkQueue *queue) {
    if (queue->count)
        qsort(queue->items, queue->count, sizeof *queue->items, compare_ids);
}

WorkItem *work_queue_find_item(const WorkQueue *queue, const char *id) {
    WorkItem *item =
        queue->count ? bsearch(id, queue->items, queue->count, sizeof *item, compare_ids) : nullptr;
    return item && !item->has_ended ? item : nullptr;
}

void work_queue_start_item(WorkQueue *queue, const char *id, double start_unix_seconds) {
    WorkItem *item = work_queue_find_item(queue, id);
    if (item) {
        item->unfinished_attempt_count++;
        item->start_unix_seconds = start_unix_seconds;
    }
}

void work_queue_release_item(WorkQueue *queue, const char *id) {
    WorkItem *item = work_queue_find_item(queue, id);
    if (item) {
        item->unfinished_attempt_count--;
        item->start_unix_seconds = 0;
    }
}

void work_queue_end_item(WorkQueue *queue, const char *id, double seconds) {
    WorkItem *item = work_queue_find_item(queue, id);
    if (!item)
        return;
    item->has_ended = true;
    if (seconds > 0 && item->estimated_seconds > 0) {
        queue->estimated_seconds += item->estimated_seconds;
        queue->measured_seconds += seconds;
    }
}

QueueProgress work_queue_compute_progress(const WorkQueue *queue, bool is_running) {
    QueueProgress progress = {};
    double measured_to_estimated_ratio =
        queue->estimated_seconds > 0 ? queue->measured_seconds / queue->estimated_seconds : 1;
    double now_unix_seconds = clock_get_unix_seconds(), total_seconds = 0, max_seconds = 0;
    for (size_t i = 0; i < queue->count; i++) {
        const WorkItem *item = &queue->items[i];
        if (item->has_ended)
            continue;
        double estimated_seconds = measured_to_estimated_ratio * item->estimated_seconds;
        double elapsed_seconds = item->saved_seconds;
        if (is_running && item->start_unix_seconds > 0) {
            progress.in_flight_count++;
            elapsed_seconds +=
                fmax(now_unix_seconds - fmax(item->start_unix_seconds, item->saved_unix_seconds), 0);
        } else {
            progress.waiting_count++;
        }
        // A run that has exceeded its estimate is assumed to need its elapsed time again.
        double remaining_seconds =
            elapsed_seconds < estimated_seconds ? estimated_seconds - elapsed_seconds : elapsed_seconds;
        total_seconds += remaining_seconds;
        max_seconds = fmax(max_seconds, remaining_seconds);
    }
    progress.remaining_seconds = fmax(max_seconds, total_seconds / fmax((double)queue->rank_count, 1));
    if (progress.in_flight_count || progress.waiting_count)
        progress.remaining_seconds = fmax(progress.remaining_seconds, MIN_REMAINING_SECONDS);
    return progress;
}
