#include "base/clock.h"
#include "base/number.h"
#include "base/strings.h"
#include "cli/command.h"
#include "cli/commands/dry_run.h"
#include "cli/log.h"
#include "cli/output/chosen_runs.h"
#include "cli/output/progress.h"
#include "cli/output/quantity.h"
#include "cli/signals.h"
#include "mpi/launcher.h"
#include "sweep/lifecycle.h"
#include "sweep/subprocess.h"

#include <math.h>

static constexpr int MAX_THREADS = 1024;
static constexpr double DEFAULT_CHECKPOINT_INTERVAL_SECONDS = 600;
static constexpr double MAX_DURATION_SECONDS = 1e9;

static char *output_path, *shard_argument, *checkpoint_interval_argument, *time_limit_argument;
static int thread_count = 1, is_dry_run, is_isolated;

static const struct poptOption options[] = {
    {"output", 'o', POPT_ARG_STRING, &output_path, 0, "the archive to create or extend", "ARCHIVE.h5"},
    {"threads", 0, POPT_ARG_INT, &thread_count, 0, "threads for each run (default 1)", "N"},
    {"shard", 0, POPT_ARG_STRING, &shard_argument, 0, "run only shard I of N, for a job array", "I/N"},
    {"checkpoint-interval", 0, POPT_ARG_STRING, &checkpoint_interval_argument, 0,
     "time between a run's checkpoints (default 10m)", "TIME"},
    {"time-limit", 0, POPT_ARG_STRING, &time_limit_argument, 0,
     "save the runs and exit with status 75 after this time, such as 90s, 30m or 2h", "TIME"},
    {"dry-run", 0, POPT_ARG_NONE, &is_dry_run, 0, "list the remaining runs, with estimated costs", nullptr},
    {ISOLATED_OPTION, 0, POPT_ARG_NONE | POPT_ARGFLAG_DOC_HIDDEN, &is_isolated, 0, nullptr, nullptr},
    POPT_TABLEEND,
};

typedef struct {
    Arena *arena;
    const Arguments *arguments;
    TaskControl control;
} RunCommandContext;

static bool validate_options(const Arguments *arguments, Shard *shard, Error *error) {
    if (!arguments->count)
        return error_set_input(error, "run needs a sweep file or keys, such as system=pendulum model=QPx3");
    if (!output_path && !is_dry_run)
        return error_set_input(error, "run needs an archive to write: -o ARCHIVE.h5");
    if (thread_count < 1 || thread_count > MAX_THREADS)
        return error_set_input(error, "--threads must be from 1 to %d, not %d", MAX_THREADS, thread_count);
    *shard = (Shard){.index = 0, .count = 1};
    return !shard_argument || shard_parse(shard_argument, shard, error);
}

// Leaves `seconds` unchanged if `argument` is null.
static bool parse_duration(Arena *arena, const char *option, const char *argument, double *seconds,
                           Error *error) {
    static constexpr char UNITS[] = "smhd";
    static constexpr double UNIT_SECONDS[] = {1, 60, 3600, 86400};
    if (!argument)
        return true;
    size_t length = strlen(argument);
    const char *unit = length ? strchr(UNITS, argument[length - 1]) : nullptr;
    double count = 0;
    if (!unit || !number_parse(string_trim(arena, argument, length - 1), &count) || count <= 0)
        return error_set_input(
            error, "%s takes a positive number and a unit (s, m, h or d), such as 90s, 30m or 2h; not '%s'",
            option, argument);
    *seconds = fmin(count * UNIT_SECONDS[unit - UNITS], MAX_DURATION_SECONDS);
    return true;
}

static bool apply_time_options(Arena *arena, SweepSpec *sweep, Error *error) {
    double time_limit_seconds = 0;
    sweep->checkpoint_interval_seconds = DEFAULT_CHECKPOINT_INTERVAL_SECONDS;
    if (!parse_duration(arena, "--checkpoint-interval", checkpoint_interval_argument,
                        &sweep->checkpoint_interval_seconds, error) ||
        !parse_duration(arena, "--time-limit", time_limit_argument, &time_limit_seconds, error))
        return false;
    if (time_limit_argument && !is_dry_run)
        signals_schedule_stop(time_limit_seconds);
    return true;
}

// Returns the exit status of a sweep that ended without an error.
static int print_sweep_summary(const RunCommandContext *command, const Plan *plan, const Progress *progress,
                               double elapsed_seconds) {
    if (progress_count_ended(progress) < progress->planned_count || !progress->is_compacted)
        return STATUS_STOPPED;
    Arena *arena = command->arena;
    size_t failed_count = progress->ended_counts[RUN_FAILED];
    log_message("trained %zu run%s%s in %s; %zu finished, %zu diverged, %zu failed", progress->trained_count,
                string_get_plural_suffix(progress->trained_count),
                progress->rolled_out_count
                    ? arena_printf(arena, " and redid the rollouts of %zu", progress->rolled_out_count)
                    : "",
                quantity_format_duration(elapsed_seconds).string, progress->ended_counts[RUN_FINISHED],
                progress->ended_counts[RUN_DIVERGED], failed_count);
    if (failed_count)
        log_message("run the same command again to retry the failed run%s",
                    string_get_plural_suffix(failed_count));
    chosen_runs_log(arena, plan, command->arguments->program, output_path);
    log_message("see the results with: %s table %s", shell_quote(arena, command->arguments->program),
                shell_quote(arena, output_path));
    return failed_count ? ERROR_FAILURE : 0;
}

static int run_master(void *context, WorkerPool *pool, Error *error) {
    RunCommandContext *command = context;
    const Arguments *arguments = command->arguments;
    double start_seconds = clock_get_monotonic_seconds();
    Plan plan;
    Shard shard = {};
    SweepSpec sweep = {.plan = &plan,
                       .path = output_path,
                       .command_line = arguments->command_line,
                       .thread_count = thread_count,
                       .control = command->control};
    bool is_independent = shard_argument || is_dry_run; // Several such processes may run side by side.
    if (!validate_options(arguments, &shard, error) || !apply_time_options(command->arena, &sweep, error) ||
        (!is_independent && !launcher_validate_rank_count(pool->communicator.rank_count, error)) ||
        !plan_load(command->arena, arguments->items, arguments->count, &plan, error))
        return (int)error->kind;
    plan_run_preflight(command->arena, &plan);
    sweep.strategy = strategy_create(command->arena, &plan, shard, error);
    if (!sweep.strategy)
        return (int)error->kind;
    plan.axes_description =
        arena_printf(command->arena, "%s%s", plan.axes_description, strategy_format_rounds(sweep.strategy));
    if (is_dry_run)
        return command_get_exit_status(
            dry_run_print(command->arena, &plan, sweep.strategy, output_path, error), error);
    sweep.observer = progress_create_observer(&plan, pool->communicator.rank_count);
    Progress progress = {};
    if (master_run(command->arena, pool, &sweep, &progress, error))
        return print_sweep_summary(command, &plan, &progress, clock_get_monotonic_seconds() - start_seconds);
    log_set_status_line("");
    if (progress.planned_count) {
        Error cause = *error;
        error_set_failure(
            error, "%s\nThe saved runs are intact. Fix the cause, then run the same command again to resume.",
            cause.message);
    }
    return (int)error->kind;
}

static int execute_run_command(Arena *arena, const Arguments *arguments, Error *error) {
    if (is_isolated)
        return command_get_exit_status(subprocess_serve_job(arena, signals_install_handlers().stop, error),
                                       error);
    RunCommandContext command = {.arena = arena,
                                 .arguments = arguments,
                                 .control = is_dry_run ? signals_create_passive_control()
                                                       : signals_install_handlers()};
    LifecycleSpec spec = {.thread_count = thread_count,
                          .control = command.control,
                          .run_master = run_master,
                          .context = &command};
    return lifecycle_run_rank(arena, &spec);
}

const Command run_command = {
    .name = "run",
    .usage = "[SWEEP.yaml] [KEY=VALUE...] -o ARCHIVE.h5 [OPTION...]",
    .summary = "Train the runs of a sweep that the archive does not have yet",
    .examples = "  symsweep run system=pendulum model=QPx3 seed=0..2 -o pendulum.h5\n"
                "  symsweep run data=lab.csv -o lab.h5\n"
                "  symsweep run system=tao 'model={QP,Z}x{1,2,4}' hidden=6x4,12x6 search=halving -o tao.h5\n"
                "  mpirun -n 8 symsweep run sweep.yaml budget=long -o results.h5\n"
                "  symsweep run sweep.yaml -o results.h5 --dry-run\n"
                "  symsweep run sweep.yaml --shard 2/8 -o part-2.h5\n",
    .options = options,
    .max_argument_count = SIZE_MAX,
    .is_parallel = true,
    .execute = execute_run_command,
};
