#include "base/checkpointer.h"

#include "base/clock.h"
#include "base/task_control.h"

#include <math.h>
#include <stdio.h>

// A run that ends before its first report costs the master no extra message.
static constexpr double FIRST_REPORT_SECONDS = 0.2;
static constexpr double REPORT_INTERVAL_SECONDS = 1;

void checkpointer_start(Checkpointer *checkpointer) {
    double now_seconds = clock_get_monotonic_seconds();
    checkpointer->next_save_seconds = now_seconds + checkpointer->interval_seconds;
    checkpointer->next_report_seconds = now_seconds + FIRST_REPORT_SECONDS;
    checkpointer->progress = (RunProgress){.loss = NAN};
}

void checkpointer_enter_phase(Checkpointer *checkpointer, const char *phase) {
    if (!checkpointer)
        return;
    RunProgress *progress = &checkpointer->progress;
    *progress = (RunProgress){.total_step_count = progress->total_step_count + 1, .loss = progress->loss};
    snprintf(progress->phase, sizeof progress->phase, "%s", phase);
    if (checkpointer->has_reported || clock_get_monotonic_seconds() >= checkpointer->next_report_seconds)
        checkpointer->send_report(checkpointer->context, nullptr, nullptr);
}

bool checkpointer_update(Checkpointer *checkpointer, const atomic_bool *stop, const RunProgress *progress,
                         StateTransfer *transfer, void *state) {
    bool should_stop = is_stopped(stop);
    if (!checkpointer)
        return !should_stop;
    checkpointer->progress = *progress;
    double now_seconds = clock_get_monotonic_seconds();
    bool should_save = should_stop || now_seconds >= checkpointer->next_save_seconds;
    if (should_save || now_seconds >= checkpointer->next_report_seconds) {
        checkpointer->send_report(checkpointer->context, should_save ? transfer : nullptr, state);
        checkpointer->has_reported = true;
        checkpointer->next_report_seconds = now_seconds + REPORT_INTERVAL_SECONDS;
    }
    if (should_save)
        checkpointer->next_save_seconds = clock_get_monotonic_seconds() + checkpointer->interval_seconds;
    return !should_stop;
}
