// The messages between the master and a rank: a job, which needs no file, and its result.
#pragma once

#include "archive/array_group.h"
#include "base/serialise.h"
#include "settings/values.h"

typedef struct {
    bool is_isolated; // The job runs in a subprocess, whose crash does not affect the rank.
    int thread_count;
    bool is_group_requested[ARRAY_GROUP_COUNT];
    const char *const *key_values;
    Bytes stored_arrays; // The arrays of the stored result if only the rollouts are needed, otherwise empty.
    double checkpoint_interval_seconds;
    Bytes checkpoint; // The report from which the run resumes, or empty.
} Job;

// The message includes those of `attachments` that the keys of `job` refer to.
Bytes job_encode(Arena *arena, const Job *job, const Attachments *attachments);
// Returns false if `bytes` are malformed. `job` points into `bytes`; `attachments` must be empty on entry.
bool job_decode(Arena *arena, Bytes bytes, Job *job, Attachments *attachments);
// Reads Job.is_isolated from an encoded `job`.
bool job_is_isolated(Bytes job);

typedef struct {
    bool was_stopped; // If it is set, the other fields are undefined.
    SummaryRow row;
    Bytes groups[ARRAY_GROUP_COUNT]; // A group that was not requested is empty.
} JobResult;

// Encodes `result`, its requested array groups, and this process's host, instruction set and build.
Bytes job_result_encode(Arena *arena, const RunResult *result,
                        const bool is_group_requested[ARRAY_GROUP_COUNT]);
Bytes job_result_encode_failure(Arena *arena, const char *reason);
Bytes job_result_encode_stop();
// `key_values` are those of the job. The result points into `bytes` and `arena`.
JobResult job_result_decode(Arena *arena, Bytes bytes, const char **key_values);
