#include "sweep/schedule.h"

#include "base/string_set.h"
#include "base/strings.h"
#include "run/run.h"
#include "run/stored_validation.h"

#include <stdlib.h>

static constexpr int MIN_ATTEMPTS_FOR_SUBPROCESS = 2;
static constexpr int MIN_ATTEMPTS_FOR_EXCLUSIVE = 4;
static constexpr size_t PROGRAM_BYTES = 30 << 20;    // The memory of a rank's code and libraries.
static constexpr double RUN_OVERHEAD_SECONDS = 2e-3; // Every run takes at least this long.

// Returns false if the stored `row`, which may be null, already matches `run`.
static bool find_work(const PlannedRun *run, const SummaryRow *row, WorkKind *work) {
    *work = WORK_TRAIN;
    if (!row || row->status == RUN_FAILED)
        return true;
    bool has_rollouts = string_equals(row->true_orbits, id_compute_rollout(run->key_values).string);
    *work = has_rollouts ? WORK_RELABEL : WORK_ROLL_OUT;
    return !has_rollouts || !string_equals(row->key_values[KEY_NAME], run->key_values[KEY_NAME]) ||
           stored_validation_is_missing(row->key_values, row->status, row->metrics);
}

static void assign_isolation_level(Assignment *assignment, const Archive *archive, const SummaryRow *row) {
    const WorkItem *item =
        archive ? work_queue_find_item(archive_get_work_queue(archive), assignment->run->id.string) : nullptr;
    assignment->unfinished_attempt_count = item ? item->unfinished_attempt_count : 0;
    if (assignment->unfinished_attempt_count >= MIN_ATTEMPTS_FOR_EXCLUSIVE)
        assignment->isolation_level = ISOLATION_EXCLUSIVE;
    else if (assignment->unfinished_attempt_count >= MIN_ATTEMPTS_FOR_SUBPROCESS ||
             (row && row->status == RUN_FAILED))
        assignment->isolation_level = ISOLATION_SUBPROCESS;
}

static bool add_cost_estimate(Arena *arena, Assignment *assignment, const Plan *plan, StringSet *dataset_ids,
                              Schedule *schedule, Error *error) {
    Arena scratch = {};
    Settings settings;
    bool ok = settings_parse(&scratch, assignment->run->key_values, &plan->attachments, &settings, error);
    RunEstimate cost = ok ? run_estimate_cost(&settings) : (RunEstimate){};
    arena_free(&scratch);
    if (PROGRAM_BYTES + cost.memory_bytes > schedule->memory_bytes)
        schedule->memory_bytes = PROGRAM_BYTES + cost.memory_bytes;
    if (assignment->work != WORK_TRAIN)
        return ok;
    assignment->estimated_seconds = RUN_OVERHEAD_SECONDS + cost.flops / RUN_FLOPS_PER_SECOND;
    schedule->added_bytes += cost.stored_bytes;
    size_t dataset_count = dataset_ids->count;
    if (string_set_add(arena, dataset_ids, id_compute_dataset(assignment->run->key_values).string) ==
        dataset_count)
        schedule->added_bytes += cost.dataset_bytes;
    return ok;
}

static int compare_assignments(const void *first, const void *second) {
    const Assignment *a = first, *b = second;
    if (a->isolation_level != b->isolation_level)
        return a->isolation_level < b->isolation_level ? -1 : 1;
    // Exclusive runs with fewer attempts go first, so that one that always crashes cannot block the others.
    if (a->isolation_level == ISOLATION_EXCLUSIVE &&
        a->unfinished_attempt_count != b->unfinished_attempt_count)
        return a->unfinished_attempt_count < b->unfinished_attempt_count ? -1 : 1;
    if (a->estimated_seconds != b->estimated_seconds)
        return a->estimated_seconds > b->estimated_seconds ? -1 : 1;
    return (a->run > b->run) - (a->run < b->run);
}

bool schedule_create(Arena *arena, const Plan *plan, Strategy *strategy, const Archive *archive,
                     Schedule *schedule, Error *error) {
    *schedule = (Schedule){};
    StringSet dataset_ids = {};
    for (const PlannedRun *run; (run = strategy_take_run(strategy));) {
        *ARENA_PUSH(arena, schedule->planned_runs, schedule->planned_count) = run;
        const SummaryRow *row = archive ? archive_find_run(archive, run->id.string) : nullptr;
        Assignment assignment = {.run = run};
        if (!find_work(run, row, &assignment.work)) {
            schedule->ended_counts[row->status]++;
            strategy_report_result(strategy, row);
            continue;
        }
        assign_isolation_level(&assignment, archive, row);
        if (!add_cost_estimate(arena, &assignment, plan, &dataset_ids, schedule, error))
            return false;
        *ARENA_PUSH(arena, schedule->assignments, schedule->assignment_count) = assignment;
    }
    if (schedule->assignment_count)
        qsort(schedule->assignments, schedule->assignment_count, sizeof *schedule->assignments,
              compare_assignments);
    return true;
}

WorkQueue schedule_create_work_queue(Arena *arena, const Schedule *schedule, int rank_count) {
    WorkQueue queue = {.items = ARENA_NEW(arena, WorkItem, schedule->assignment_count),
                       .rank_count = rank_count};
    for (const Assignment *assignment = schedule->assignments;
         assignment < schedule->assignments + schedule->assignment_count; assignment++)
        queue.items[queue.count++] =
            (WorkItem){.id = assignment->run->id,
                       .estimated_seconds = assignment->estimated_seconds,
                       .unfinished_attempt_count = assignment->unfinished_attempt_count};
    work_queue_sort(&queue);
    return queue;
}
