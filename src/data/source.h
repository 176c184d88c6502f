// The origin of a run's data: a simulated system or a recording.
#pragma once

#include "base/task.h"
#include "systems/system.h"

typedef struct {
    SystemSpec system;                 // It is ignored if `recording` is set.
    const struct Recording *recording; // It is null for a simulated source.
    const char *q_box, *p_box; // If set, the true flow and the model follow this box's scale and origin.
} SourceSpec;

typedef enum { ROLLOUT_START_SUBLEVEL, ROLLOUT_START_TEST, ROLLOUT_START_GIVEN } RolloutStart;

// The properties of a source that key resolution needs.
typedef struct {
    // Run ids use this form: NLS:06 is nls:6, (p**2)/2.0 is p^2/2, and unused constants are omitted.
    SourceSpec canonical;
    int dimension; // The state has 2n coordinates, or n in a gradient system.
    int n;         // This is the number of degrees of freedom or sites, and of ranges in each box.
    int revision;

    const char *q_box, *p_box; // Each default is null if its key does not apply.
    double map_time, max_step; // These are the defaults of `time` for the tasks `map` and `stepped`.
    bool is_time_fixed;        // `time` has no effect on a polar map or a recording.

    Task default_task;
    const char *unsupported_reason[TASK_COUNT]; // An entry is null if its task is supported.
    size_t field_batch_size;                    // This is the default `batch` of the task `field`.

    bool has_orbits; // It is false for a polar map.
    RolloutStart rollout_start;
    bool is_lattice; // The system has the on-site energy that `strang` needs.
} SourceInfo;

// Validates `spec` and fills `info` without compiling anything. An error in an expression sets `error->key`
// to hamiltonian, constants, where or invariants.
[[nodiscard]] bool source_describe(Arena *arena, const SourceSpec *spec, SourceInfo *info, Error *error);

// A source that is ready to produce datasets and orbits (data/dataset.h), on one thread at a time.
typedef struct {
    const struct DataSourceOps *ops;
    int dimension;
    System *system;                    // It is null for a recorded source.
    const struct Recording *recording; // It is null for a simulated source.
} DataSource;

// Returns null on an error.
[[nodiscard]] DataSource *source_create(Arena *arena, const SourceSpec *spec, Error *error);
