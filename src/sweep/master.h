// The master is rank 0. It dispatches runs to idle ranks, trains runs itself, and alone accesses files.
#pragma once

#include "base/task_control.h"
#include "sweep/schedule.h"
#include "sweep/worker_pool.h"

typedef struct {
    size_t planned_count;                   // It grows with each round of a search.
    size_t ended_counts[RUN_STATUS_COUNT];  // These include the runs that were already stored.
    size_t trained_count, rolled_out_count; // These count the work of this invocation only.
    bool is_compacted;                      // The final compaction has succeeded.
    const WorkQueue *work_queue;
} Progress;

typedef struct {
    void (*on_start)(const Schedule *schedule);
    void (*on_schedule)(const Schedule *schedule); // It is called for every round of a search too.
    void (*on_progress)(const Progress *progress); // It is called after every polling interval.
    void (*on_failure)(const SummaryRow *row);
    void (*on_stop)(const Progress *progress);
} SweepObserver;

typedef struct {
    const Plan *plan;
    Strategy *strategy;
    const char *path, *command_line;
    int thread_count;
    double checkpoint_interval_seconds;
    TaskControl control;
    SweepObserver observer;
} SweepSpec;

// Also returns true if the sweep was stopped or runs failed; `progress` shows both.
[[nodiscard]] bool master_run(Arena *arena, WorkerPool *pool, const SweepSpec *sweep, Progress *progress,
                              Error *error);

static inline size_t progress_count_ended(const Progress *progress) {
    return progress->ended_counts[RUN_FINISHED] + progress->ended_counts[RUN_DIVERGED] +
           progress->ended_counts[RUN_FAILED];
}
