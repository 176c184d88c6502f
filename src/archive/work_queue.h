// The runs that the latest sweep scheduled, and their state.
#pragma once

#include "settings/ids.h"

#include <stdint.h>

typedef struct {
    Id id;
    double estimated_seconds;         // The training time from the operation count, or 0 without training.
    int64_t unfinished_attempt_count; // Starts with neither a result nor a release.
    double start_unix_seconds;        // The dispatch time, or 0 unless the run is in flight.
    bool has_ended;
    // The run's time up to its checkpoint, and when that was saved. The archive does not store these.
    double saved_seconds, saved_unix_seconds;
} WorkItem;

typedef struct {
    WorkItem *items; // They are sorted by id.
    size_t count;
    int64_t rank_count;
    // The sums over the runs trained so far. Their ratio calibrates the estimates.
    double estimated_seconds, measured_seconds;
} WorkQueue;

void work_queue_sort(WorkQueue *queue);
// Returns null if the run `id` is not in `queue`, or has ended.
WorkItem *work_queue_find_item(const WorkQueue *queue, const char *id);

void work_queue_start_item(WorkQueue *queue, const char *id, double start_unix_seconds);
// Records an orderly stop of the run `id`, whose start then does not count as an unfinished attempt.
void work_queue_release_item(WorkQueue *queue, const char *id);
// `seconds` is the measured time, or 0 if the run did not finish training.
void work_queue_end_item(WorkQueue *queue, const char *id, double seconds);

typedef struct {
    size_t in_flight_count, waiting_count;
    double remaining_seconds; // The estimate for `rank_count` ranks.
} QueueProgress;

// If `is_running` is false, all remaining items count as waiting.
QueueProgress work_queue_compute_progress(const WorkQueue *queue, bool is_running);
