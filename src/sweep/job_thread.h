// Each rank executes its jobs on a second thread, so that the main thread can handle messages and files.
#pragma once

#include "base/serialise.h"
#include "sweep/heartbeat.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

typedef struct {
    Arena arena;
    Bytes bytes;
} OwnedReport;

typedef struct {
    pthread_t thread;
    bool has_thread, is_busy;
    sem_t job_ready, result_ready;
    atomic_bool stop;
    Arena job_arena, work_arena;
    Bytes job, result;
    pthread_mutex_t report_mutex; // It protects `pending_report`.
    OwnedReport pending_report, taken_report;
    atomic_bool has_reported; // The job has sent a report, so it will save a checkpoint when it is stopped.
    const atomic_uint *_Atomic poll_count; // The thread's stop_poll_count, or null until the thread runs.
    unsigned sampled_poll_count;
    struct timespec sampled_cpu_time;
} JobThread;

// `job_thread` must be zeroed before the first call. Copies the encoded `job`, and frees the previous result.
[[nodiscard]] bool job_thread_submit(JobThread *job_thread, Bytes job, Error *error);
// Returns true and sets `result` if the job ends within `timeout_seconds`. Without a job it only sleeps.
bool job_thread_wait(JobThread *job_thread, double timeout_seconds, Bytes *result);
// Returns true and sets `report`, which is valid until the next call, if the job has a new one. A checkpoint
// replaces any report that has not been taken, and a report of progress replaces only its own kind.
bool job_thread_take_report(JobThread *job_thread, Bytes *report);
// Returns whether a job that was stopped at `stop_seconds` can still be expected to send a checkpoint.
bool job_thread_is_saving(const JobThread *job_thread, double stop_seconds);
// Returns what the thread has done since the previous call. A job must have been submitted.
Activity job_thread_sample_activity(JobThread *job_thread);
// Frees the previous result, unless a job is running.
void job_thread_free_result(JobThread *job_thread);
// Cancels the job and joins the thread. Returns false if the job is still running after 1 s. The process must
// then exit without running destructors, and `job_thread` must remain valid until it does.
bool job_thread_stop(JobThread *job_thread);
