#include "sweep/worker.h"

#include "mpi/communicator.h"

// During a job the only possible message is the shutdown, so a long polling interval suffices.
static constexpr double BUSY_POLL_SECONDS = 0.02;

static void send_heartbeat(JobThread *job_thread) {
    char activity = (char)job_thread_sample_activity(job_thread);
    communicator_send(0, (Message){MESSAGE_HEARTBEAT, {&activity, 1}});
}

// Sends the job's new report, and its result if it ends within `timeout_seconds`. Returns whether it ended.
static bool forward_job_output(JobThread *job_thread, double timeout_seconds) {
    Bytes result, report;
    bool has_ended = job_thread_wait(job_thread, timeout_seconds, &result);
    if (job_thread_take_report(job_thread, &report))
        communicator_send(0, (Message){MESSAGE_REPORT, report});
    if (has_ended)
        communicator_send(0, (Message){MESSAGE_RESULT, result});
    return has_ended;
}

static void wait_for_checkpoint(JobThread *job_thread) {
    job_thread->stop = true;
    for (double stop_seconds = clock_get_monotonic_seconds(); job_thread_is_saving(job_thread, stop_seconds);)
        forward_job_output(job_thread, BUSY_POLL_SECONDS);
}

bool worker_serve(JobThread *job_thread, const atomic_bool *stop, Error *error) {
    for (double last_message_seconds = clock_get_monotonic_seconds(), interval_start_seconds = 0;;) {
        job_thread->stop = *stop;
        double timeout_seconds =
            job_thread->is_busy
                ? BUSY_POLL_SECONDS
                : communicator_get_poll_seconds(clock_get_monotonic_seconds() - last_message_seconds);
        if (forward_job_output(job_thread, timeout_seconds))
            last_message_seconds = clock_get_monotonic_seconds();
        if (job_thread->is_busy && heartbeat_is_due(&interval_start_seconds))
            send_heartbeat(job_thread);
        Arena arena = {};
        Message message;
        if (communicator_receive(&arena, &message) < 0)
            continue;
        bool ok = message.kind != MESSAGE_JOB || job_thread_submit(job_thread, message.body, error);
        arena_free(&arena);
        if (!ok)
            return false;
        if (message.kind == MESSAGE_SHUTDOWN) {
            wait_for_checkpoint(job_thread);
            communicator_send(0, (Message){MESSAGE_SHUTDOWN});
            return true;
        }
    }
}
