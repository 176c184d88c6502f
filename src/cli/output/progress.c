#include "cli/output/progress.h"

#include "base/clock.h"
#include "base/strings.h"
#include "cli/log.h"
#include "cli/output/quantity.h"
#include "mpi/launcher.h"
#include "query/filter.h"

#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

static constexpr int BAR_WIDTH = 20;
static constexpr size_t MAX_LOGGED_FAILURES = 20;
static constexpr double BAR_INTERVAL_SECONDS = 0.2;
// The interval between log lines is a fraction of the elapsed time, within these limits.
static constexpr double LINE_INTERVAL_FRACTION = 0.1;
static constexpr double MIN_LINE_INTERVAL_SECONDS = 2;
static constexpr double MAX_LINE_INTERVAL_SECONDS = 300;

static struct {
    const Plan *plan;
    int rank_count;
    int terminal_width; // This is 0 if standard error is not a terminal.
    bool has_events;    // The Python package reads the bar and the runs' ids from standard error.
    double start_seconds, last_update_seconds;
    size_t last_ended_count;
} display;

// Returns 0 if `descriptor` is not a terminal.
static int get_terminal_width(int descriptor) {
    struct winsize size = {};
    return ioctl(descriptor, TIOCGWINSZ, &size) != 0 ? 0 : size.ws_col ? size.ws_col : 80;
}

// Under mpirun, standard error is a pipe that mpirun copies to its own, so this queries the parent's.
static int detect_terminal_width() {
    const char *terminal = getenv("TERM");
    if (terminal && string_equals(terminal, "dumb"))
        return 0;
    if (isatty(STDERR_FILENO) || !launcher_is_mpirun())
        return get_terminal_width(STDERR_FILENO);
    char path[64];
    snprintf(path, sizeof path, "/proc/%ld/fd/%d", (long)getppid(), STDERR_FILENO);
    struct stat own_status, parent_status;
    if (fstat(STDERR_FILENO, &own_status) != 0 || !S_ISFIFO(own_status.st_mode) ||
        stat(path, &parent_status) != 0 || !S_ISCHR(parent_status.st_mode))
        return 0;
    int descriptor = open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
    if (descriptor < 0)
        return 0;
    int terminal_width = get_terminal_width(descriptor);
    close(descriptor);
    return terminal_width;
}

// An event is a line that starts with the ASCII record separator. If its reader has exited, the sweep stops.
static void write_event(const char *kind, const char *text) {
    if (fprintf(stderr, "\036%s %s\n", kind, text) < 0)
        raise(SIGUSR1);
}

static void progress_write_run_events(const Schedule *schedule) {
    for (size_t i = 0; display.has_events && i < schedule->planned_count; i++)
        write_event("run", schedule->planned_runs[i]->id.string);
}

static void progress_log_start(const Schedule *schedule) {
    fputs(display.plan->axes_description, stderr);
    log_message("%zu run%s: %zu done before, %zu to do on %d rank%s", schedule->planned_count,
                string_get_plural_suffix(schedule->planned_count),
                schedule->planned_count - schedule->assignment_count, schedule->assignment_count,
                display.rank_count, string_get_plural_suffix((size_t)display.rank_count));
    display.start_seconds = display.last_update_seconds = clock_get_monotonic_seconds();
}

static bool is_update_due(size_t ended_count) {
    double now_seconds = clock_get_monotonic_seconds(),
           idle_seconds = now_seconds - display.last_update_seconds;
    if (display.terminal_width || display.has_events)
        return idle_seconds > BAR_INTERVAL_SECONDS;
    return idle_seconds > MAX_LINE_INTERVAL_SECONDS ||
           ((ended_count != display.last_ended_count ||
             display.last_update_seconds == display.start_seconds) &&
            idle_seconds > fmax(MIN_LINE_INTERVAL_SECONDS,
                                LINE_INTERVAL_FRACTION * (now_seconds - display.start_seconds)));
}

static void progress_update_display(const Progress *progress) {
    size_t ended_count = progress_count_ended(progress);
    if (!is_update_due(ended_count))
        return;
    display.last_update_seconds = clock_get_monotonic_seconds();
    display.last_ended_count = ended_count;
    QueueProgress queue_progress = work_queue_compute_progress(progress->work_queue, true);
    char line[200];
    int filled_width = (int)(BAR_WIDTH * ended_count / progress->planned_count);
    int bar_length =
        snprintf(line, sizeof line, "[%-*.*s] ", BAR_WIDTH, filled_width, "####################");
    snprintf(line + bar_length, sizeof line - (size_t)bar_length,
             "%zu/%zu runs done, %zu in flight, about %s left", ended_count, progress->planned_count,
             queue_progress.in_flight_count,
             quantity_format_duration(queue_progress.remaining_seconds).string);
    if (display.has_events) {
        write_event("bar", line);
        return;
    }
    if (!display.terminal_width) {
        log_message("%s", line + bar_length);
        return;
    }
    if (display.terminal_width <= (int)sizeof line)
        line[display.terminal_width - 1] = '\0'; // A wrapped line cannot be overwritten.
    log_set_status_line(line);
}

static void progress_log_failure(const SummaryRow *row) {
    static size_t failure_count;
    if (++failure_count <= MAX_LOGGED_FAILURES)
        log_message("run %s (%s, %s, seed %s) failed: %s", row->id, row_get_system_label(row),
                    row->key_values[KEY_MODEL], row->key_values[KEY_SEED], row->reason);
    else if (failure_count == MAX_LOGGED_FAILURES + 1)
        log_message("more runs have failed; 'symsweep status' lists the reasons");
}

static void progress_log_stop(const Progress *progress) {
    log_message("stopping with %zu of %zu runs done and saved; run the same command again to resume",
                progress_count_ended(progress), progress->planned_count);
}

SweepObserver progress_create_observer(const Plan *plan, int rank_count) {
    display.plan = plan;
    display.rank_count = rank_count;
    display.terminal_width = detect_terminal_width();
    display.has_events = getenv("SYMSWEEP_EVENTS") != nullptr;
    return (SweepObserver){.on_start = progress_log_start,
                           .on_schedule = progress_write_run_events,
                           .on_progress = progress_update_display,
                           .on_failure = progress_log_failure,
                           .on_stop = progress_log_stop};
}
