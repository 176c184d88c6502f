#include "sweep/job_thread.h"

#include "base/task_control.h"
#include "run/blas_threads.h"
#include "sweep/job.h"
#include "sweep/job_codec.h"
#include "sweep/subprocess.h"

#include <string.h>

static constexpr size_t STACK_BYTES = 16 << 20; // The default size depends on ulimit.
static constexpr double STOP_TIMEOUT_SECONDS = 1;
// After a stop, a rank waits this long for its job to finish a step and to send its checkpoint.
static constexpr double CHECKPOINT_TIMEOUT_SECONDS = 8;

static void free_report(OwnedReport *report) {
    arena_free(&report->arena);
    *report = (OwnedReport){};
}

static void post_report(void *context, Arena arena, Bytes bytes) {
    JobThread *job_thread = context;
    OwnedReport discarded = {arena, bytes};
    pthread_mutex_lock(&job_thread->report_mutex);
    if (job_report_is_checkpoint(bytes) || !job_report_is_checkpoint(job_thread->pending_report.bytes)) {
        discarded = job_thread->pending_report;
        job_thread->pending_report = (OwnedReport){arena, bytes};
    }
    pthread_mutex_unlock(&job_thread->report_mutex);
    job_thread->has_reported = true;
    free_report(&discarded);
}

bool job_thread_take_report(JobThread *job_thread, Bytes *report) {
    if (!job_thread->has_thread)
        return false;
    free_report(&job_thread->taken_report);
    pthread_mutex_lock(&job_thread->report_mutex);
    job_thread->taken_report = job_thread->pending_report;
    job_thread->pending_report = (OwnedReport){};
    pthread_mutex_unlock(&job_thread->report_mutex);
    *report = job_thread->taken_report.bytes;
    return report->size;
}

bool job_thread_is_saving(const JobThread *job_thread, double stop_seconds) {
    return job_thread->is_busy && job_thread->has_reported &&
           clock_get_monotonic_seconds() - stop_seconds < CHECKPOINT_TIMEOUT_SECONDS;
}

static void *run_job_loop(void *context) {
    JobThread *job_thread = context;
    blas_use_one_thread();
    job_thread->poll_count = &stop_poll_count;
    JobControl control = {.stop = &job_thread->stop, .send_report = post_report, .context = job_thread};
    for (;;) {
        while (sem_wait(&job_thread->job_ready) != 0) {
        }
        if (!job_thread->job.size)
            return nullptr;
        Arena *arena = &job_thread->work_arena;
        job_thread->result = job_is_isolated(job_thread->job)
                                 ? subprocess_execute_job(arena, job_thread->job, &control)
                                 : job_execute(arena, job_thread->job, &control);
        sem_post(&job_thread->result_ready);
    }
}

static bool start_thread(JobThread *job_thread, Error *error) {
    sem_init(&job_thread->job_ready, 0, 0);
    sem_init(&job_thread->result_ready, 0, 0);
    pthread_mutex_init(&job_thread->report_mutex, nullptr);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int error_number = pthread_create(&job_thread->thread, &attributes, run_job_loop, job_thread);
    pthread_attr_destroy(&attributes);
    job_thread->has_thread = !error_number;
    return !error_number ||
           error_set_failure(error, "cannot start the job thread: %s", strerror(error_number));
}

void job_thread_free_result(JobThread *job_thread) {
    if (job_thread->is_busy)
        return;
    arena_free(&job_thread->job_arena);
    arena_free(&job_thread->work_arena);
    free_report(&job_thread->pending_report);
    free_report(&job_thread->taken_report);
}

bool job_thread_submit(JobThread *job_thread, Bytes job, Error *error) {
    if (!job_thread->has_thread && !start_thread(job_thread, error))
        return false;
    job_thread_free_result(job_thread);
    job_thread->job = (Bytes){arena_copy(&job_thread->job_arena, job.data, job.size, 1), job.size};
    job_thread->is_busy = true;
    job_thread->has_reported = false;
    sem_post(&job_thread->job_ready);
    return true;
}

bool job_thread_wait(JobThread *job_thread, double timeout_seconds, Bytes *result) {
    if (!job_thread->is_busy) {
        if (timeout_seconds > 0)
            clock_sleep(timeout_seconds);
        return false;
    }
    struct timespec deadline = clock_make_timespec(clock_get_unix_seconds() + timeout_seconds);
    if (timeout_seconds > 0 ? sem_timedwait(&job_thread->result_ready, &deadline)
                            : sem_trywait(&job_thread->result_ready))
        return false;
    job_thread->is_busy = false;
    *result = job_thread->result;
    return true;
}

Activity job_thread_sample_activity(JobThread *job_thread) {
    clockid_t cpu_clock = 0;
    pthread_getcpuclockid(job_thread->thread, &cpu_clock);
    if (!heartbeat_update_cpu_time(cpu_clock, &job_thread->sampled_cpu_time))
        return ACTIVITY_BLOCKED;
    const atomic_uint *poll_count = job_thread->poll_count;
    unsigned previous_count = job_thread->sampled_poll_count;
    job_thread->sampled_poll_count = poll_count ? *poll_count : 0;
    return job_thread->sampled_poll_count == previous_count ? ACTIVITY_STALLED : ACTIVITY_ADVANCING;
}

bool job_thread_stop(JobThread *job_thread) {
    if (!job_thread->has_thread)
        return true;
    job_thread->stop = true;
    Bytes result;
    for (double deadline = clock_get_monotonic_seconds() + STOP_TIMEOUT_SECONDS;
         job_thread->is_busy && clock_get_monotonic_seconds() < deadline;)
        job_thread_wait(job_thread, STOP_TIMEOUT_SECONDS / 10, &result);
    if (job_thread->is_busy)
        return false;
    job_thread->job = (Bytes){};
    sem_post(&job_thread->job_ready);
    pthread_join(job_thread->thread, nullptr);
    job_thread->has_thread = false;
    job_thread_free_result(job_thread);
    return true;
}
