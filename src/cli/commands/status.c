#include "archive/archive.h"
#include "archive/checkpoint_files.h"
#include "archive/lease.h"
#include "base/string_set.h"
#include "base/strings.h"
#include "cli/command.h"
#include "cli/log.h"
#include "cli/output/quantity.h"
#include "query/filter.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static constexpr size_t MAX_PRINTED_REASONS = 10;

// These are the failed runs that share one reason.
typedef struct {
    const SummaryRow *example_row;
    size_t count;
} FailureGroup;

// A failed run that is queued for a retry counts as waiting or in flight instead.
static bool has_ended(const Archive *archive, const SummaryRow *row) {
    return row->status != RUN_FAILED || !work_queue_find_item(archive_get_work_queue(archive), row->id);
}

static void print_failures(Arena *arena, const Archive *archive) {
    Summary summary = archive_get_summary(archive);
    StringSet reasons = {};
    FailureGroup *failures = ARENA_NEW(arena, FailureGroup, summary.count);
    for (const SummaryRow *row = summary.rows; row < summary.rows + summary.count; row++) {
        if (row->status != RUN_FAILED || !has_ended(archive, row))
            continue;
        FailureGroup *failure = &failures[string_set_add(arena, &reasons, row->reason)];
        *failure = (FailureGroup){row, failure->count + 1};
    }
    for (size_t i = 0; i < reasons.count && i < MAX_PRINTED_REASONS; i++) {
        const SummaryRow *row = failures[i].example_row;
        printf("%sRun %s (%s, %s, seed %s)%s: %s\n", i ? "" : "\n", row->id, row_get_system_label(row),
               row->key_values[KEY_MODEL], row->key_values[KEY_SEED],
               failures[i].count > 1 ? arena_printf(arena, " and %zu more", failures[i].count - 1) : "",
               row->reason);
    }
    if (reasons.count > MAX_PRINTED_REASONS)
        printf("There are %zu more reasons in /summary.\n", reasons.count - MAX_PRINTED_REASONS);
}

// slurm/sweep.sbatch reads this line to tell whether an allocation has made progress.
static void print_saved_step_count(RunSnapshots checkpoints) {
    uint64_t step_count = 0;
    for (size_t i = 0; i < checkpoints.count; i++)
        step_count += checkpoints.items[i].progress.total_step_count;
    if (checkpoints.count)
        printf("%-10s %" PRIu64 " steps in %zu checkpoint%s\n", "saved", step_count, checkpoints.count,
               string_get_plural_suffix(checkpoints.count));
}

static const RunSnapshot *find_snapshot(RunSnapshots snapshots, const char *id) {
    for (size_t i = 0; i < snapshots.count; i++)
        if (string_equals(snapshots.items[i].id.string, id))
            return &snapshots.items[i];
    return nullptr;
}

static void print_snapshot(Arena *arena, const char *id, const RunSnapshot *snapshot) {
    const RunProgress *progress = &snapshot->progress;
    const char *steps = progress->step_index ? arena_printf(arena, "%" PRIu64, progress->step_index) : "-";
    if (progress->step_count)
        steps = arena_printf(arena, "%" PRIu64 "/%" PRIu64, progress->step_index, progress->step_count);
    printf("%s  %-10s  %-15s  %-9s  %s\n", id, progress->phase, steps,
           isnan(progress->loss) ? "-" : arena_printf(arena, "%.3e", progress->loss), snapshot->label);
}

static void print_snapshot_header(const char *title) {
    printf("\n%-16s  %-10s  %-15s  %-9s  %s\n", title, "phase", "step", "loss", "run");
}

static void print_runs_in_flight(Arena *arena, const char *directory, const WorkQueue *queue,
                                 RunSnapshots checkpoints) {
    static const RunSnapshot unreported = {.label = "-", .progress = {.phase = "starting", .loss = NAN}};
    RunSnapshots snapshots = checkpoint_files_read_progress(arena, directory);
    print_snapshot_header("in flight");
    for (const WorkItem *item = queue->items; item < queue->items + queue->count; item++) {
        if (item->has_ended || item->start_unix_seconds <= 0)
            continue;
        const RunSnapshot *snapshot = find_snapshot(snapshots, item->id.string);
        const RunSnapshot *checkpoint = find_snapshot(checkpoints, item->id.string);
        if (checkpoint &&
            (!snapshot || checkpoint->progress.total_step_count > snapshot->progress.total_step_count))
            snapshot = checkpoint;
        print_snapshot(arena, item->id.string, snapshot ? snapshot : &unreported);
    }
}

static void print_unfinished_runs(Arena *arena, const char *directory, const WorkQueue *queue,
                                  QueueProgress progress, RunSnapshots checkpoints) {
    print_saved_step_count(checkpoints);
    if (progress.in_flight_count) {
        print_runs_in_flight(arena, directory, queue, checkpoints);
    } else if (checkpoints.count) {
        print_snapshot_header("checkpoint");
        for (size_t i = 0; i < checkpoints.count; i++)
            print_snapshot(arena, checkpoints.items[i].id.string, &checkpoints.items[i]);
    }
}

static void print_next_steps(Arena *arena, const Arguments *arguments, const Archive *archive,
                             QueueProgress progress) {
    SweepSources sweeps = archive_get_sweeps(archive);
    if (progress.waiting_count && sweeps.count == 1)
        printf("\nThe sweep is not running. To resume:\n  %s\nAny absolute path in this command was stored "
               "without its directory.\n",
               sweeps.items[0].command);
    else if (progress.waiting_count)
        puts("\nThe sweep is not running. To resume, run its command again.");
    const char *path = shell_quote(arena, arguments->items[0]);
    if (archive_count_journals(archive))
        printf(
            "\nSome results are in a journal beside the archive. Before copying it:\n  %s merge %s -o %s\n",
            shell_quote(arena, arguments->program), path, path);
}

static int status_execute(Arena *arena, const Arguments *arguments, Error *error) {
    const char *lease_holder = lease_find_holder(arena, arguments->items[0]);
    Archive *archive = archive_open(arena, arguments->items[0], error);
    if (!archive)
        return (int)error->kind;
    Summary summary = archive_get_summary(archive);
    if (summary.warning)
        log_message("%s", summary.warning);
    size_t ended_counts[RUN_STATUS_COUNT] = {};
    for (size_t i = 0; i < summary.count; i++)
        ended_counts[summary.rows[i].status] += has_ended(archive, &summary.rows[i]);
    for (RunStatus status = 0; status < RUN_STATUS_COUNT; status++)
        printf("%-10s %zu\n", run_status_names[status], ended_counts[status]);
    const WorkQueue *work_queue = archive_get_work_queue(archive);
    const char *directory = checkpoint_files_get_directory(arena, arguments->items[0]);
    RunSnapshots checkpoints = checkpoint_files_read_queued(arena, directory, work_queue);
    QueueProgress progress = work_queue_compute_progress(work_queue, lease_holder);
    printf("%-10s %zu\n%-10s %zu\n", "in flight", progress.in_flight_count, "waiting",
           progress.waiting_count);
    if (progress.in_flight_count || progress.waiting_count)
        printf("%-10s about %s on %zu rank%s\n", "time left",
               quantity_format_duration(progress.remaining_seconds).string, (size_t)work_queue->rank_count,
               string_get_plural_suffix((size_t)work_queue->rank_count));
    else
        printf("%-10s none\n", "time left");
    print_unfinished_runs(arena, directory, work_queue, progress, checkpoints);
    print_failures(arena, archive);
    if (lease_holder)
        printf("\nThe archive is being written by %s.\n", lease_holder);
    else
        print_next_steps(arena, arguments, archive, progress);
    archive_close(archive);
    return 0;
}

const Command status_command = {
    .name = "status",
    .usage = "ARCHIVE",
    .summary = "Count an archive's runs, during or after a sweep, with their progress and the time left",
    .examples = "  symsweep status results.h5\n"
                "  watch symsweep status results.h5\n",
    .min_argument_count = 1,
    .max_argument_count = 1,
    .execute = status_execute,
};
