// Executes one run: creates its data, trains its model and evaluates it. It performs no I/O.
#pragma once

#include "base/checkpointer.h"
#include "base/task_control.h"
#include "run/result.h"
#include "settings/ids.h"
#include "settings/settings.h"

typedef struct {
    int thread_count;
    const atomic_bool *stop; // is polled at every step; may be null
    // The arrays of a stored result of this run, or null. With them the run is only evaluated, not trained.
    const ArrayList *stored_arrays;
    Id validation_id; // From id_compute_validation; if it is empty, the validation set is not shared.
    Checkpointer *checkpointer; // may be null
    ArrayList
        *trained_arrays; // If not null, it receives `stored_arrays` for a later call once training ends.
} RunOptions;

// Fills `result` from `arena`. Any error, including a lack of memory, gives the status RUN_FAILED. The result
// shares the training arrays of `options->stored_arrays`. Returns false, with an incomplete result, if the
// run was stopped.
bool run_execute(Arena *arena, const Settings *settings, const RunOptions *options, RunResult *result);

// Returns the time of the CPU clock that RunResult.cpu_seconds is measured on.
double run_get_cpu_seconds(const RunOptions *options);

// A core executes roughly this many of the flops of a RunEstimate in a second.
constexpr double RUN_FLOPS_PER_SECOND = 5e10;

typedef struct {
    double flops;
    size_t memory_bytes;  // the peak while the run executes
    size_t stored_bytes;  // in an archive, without the dataset
    size_t dataset_bytes; // in an archive, with the true orbits
} RunEstimate;

// Estimates the cost of a run from its settings alone.
RunEstimate run_estimate_cost(const Settings *settings);
