// The runs of a plan that still need work, in dispatch order.
#pragma once

#include "archive/archive.h"
#include "search/strategy.h"

typedef enum {
    WORK_TRAIN,
    WORK_ROLL_OUT, // The rollout keys have changed.
    WORK_RELABEL,  // Only the name has changed, or `validation_mse` is missing.
} WorkKind;

// Pre-emption is indistinguishable from a crash, so isolation must add little cost to a correct run.
typedef enum {
    ISOLATION_NONE,
    ISOLATION_SUBPROCESS, // After a failure or 2 unfinished attempts: the run goes last, in a subprocess.
    ISOLATION_EXCLUSIVE,  // After 4 unfinished attempts: in addition, no other run is concurrent with it.
} IsolationLevel;

typedef struct {
    const PlannedRun *run;
    WorkKind work;
    IsolationLevel isolation_level;
    int64_t unfinished_attempt_count;
    double estimated_seconds;
} Assignment;

typedef struct {
    Assignment *assignments; // They are sorted by isolation level, then longest first.
    size_t assignment_count;
    const PlannedRun **planned_runs; // All runs that were taken from the strategy.
    size_t planned_count;
    size_t ended_counts[RUN_STATUS_COUNT]; // The runs that need no work.
    size_t memory_bytes, added_bytes;      // Estimates of the memory of a rank and the growth of the archive.
} Schedule;

// Takes every run that `strategy` has ready, and reports to it those that `archive` has, which may make more
// runs ready. `archive` may be null.
[[nodiscard]] bool schedule_create(Arena *arena, const Plan *plan, Strategy *strategy, const Archive *archive,
                                   Schedule *schedule, Error *error);
WorkQueue schedule_create_work_queue(Arena *arena, const Schedule *schedule, int rank_count);
