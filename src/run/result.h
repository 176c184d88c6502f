// The result of a run, as workers send it and archives store it.
#pragma once

#include "base/array.h"
#include "evaluate/metrics.h"

typedef enum { RUN_FINISHED, RUN_DIVERGED, RUN_FAILED, RUN_STATUS_COUNT } RunStatus;

typedef struct {
    RunStatus status;
    const char *reason; // why the run diverged or failed, or ""
    const char *types;  // the type (E, H or P) of each pair of a conjugated flow's core, or ""
    const char *formula, *formula_fit, *equations; // these columns of the model formula, or ""
    double metrics[METRIC_COUNT];
    double seconds, cpu_seconds; // the wall time, and the CPU time of all the run's threads
    // The rollouts that ran, which may be fewer or shorter than those requested; 0 orbits if none did.
    size_t rollout_orbit_count, rollout_step_count;
    const char *rollout_from; // sublevel or test; null if the initial states came from a file
    ArrayList arrays;         // for /runs/<id>: parameters, loss, test_loss, rollout and rollout_errors
    ArrayList dataset;        // for /datasets/<id>; identical for runs with the same dataset id
    ArrayList orbits;         // the true orbits; identical for runs with the same rollout id
} RunResult;

// Returns a result with no arrays, in which every metric is NaN.
RunResult result_create_empty(RunStatus status, const char *reason);
