// The training, validation and test samples of a source, and the true orbits for rollouts.
#pragma once

#include "data/source.h"

#include <stdint.h>

// A recorded source uses only `seed` and `noise`.
typedef struct {
    Task task;
    uint64_t seed;
    double time;
    const char *q_box, *p_box; // See data/box.h for the syntax.
    size_t train_count, test_count;
    size_t orbit_count, point_count; // The task `field` trains on these instead of `train_count` samples.
    double horizon;
    double noise;
} DataSpec;

// `x` and `y` are [count, dimension], and `t` is [count]. For the task `field` on a simulated source, `y` is
// dx/dt and `t` is the time along the orbit. Otherwise `y` is the state that follows `x` after the step `t`.
typedef struct {
    size_t count;
    double *x, *t, *y;
    size_t covariate_count; // This is the number of a recording's inputs and parameters.
    double *covariates;     // It is [count, 2, covariate_count]: their values at `x` and at `y`.
} Samples;

typedef struct {
    int dimension;
    Samples train, test;
    Samples validation;  // For a simulated source it is empty; see dataset_create_validation_samples.
    double *test_energy; // It is [test.count], or null if the source has no energy.
} Dataset;

// Returns the `train.count` that dataset_create would produce.
size_t dataset_count_train_samples(const SourceSpec *source, const DataSpec *spec);

[[nodiscard]] bool dataset_create(Arena *arena, const DataSource *source, const DataSpec *spec,
                                  Dataset *dataset, Error *error);

constexpr size_t VALIDATION_SAMPLE_COUNT = 4000; // of a simulated source

// Fills `samples` with the validation set of a simulated source, whose targets have the noise of the training
// targets. It depends neither on `spec->seed` nor on the sizes of the other sets, so runs can share it.
// States at which the system is undefined or diverges are omitted.
[[nodiscard]] bool dataset_create_validation_samples(Arena *arena, const DataSource *source,
                                                     const DataSpec *spec, Samples *samples, Error *error);

// Generates only the first training samples, in about a millisecond. This rejects, before any training, a
// Hamiltonian that is not finite in its box or whose orbits diverge.
[[nodiscard]] bool dataset_validate_spec(Arena *arena, const SourceSpec *source_spec, const DataSpec *spec,
                                         Error *error);

typedef struct {
    size_t orbit_count, step_count;
    double step;
    RolloutStart start;
    const double *given_states; // It is [orbit_count, dimension], for ROLLOUT_START_GIVEN.
} RolloutSpec;

// A recording may yield fewer orbits or steps than were requested, and a polar map yields no orbits.
typedef struct {
    size_t orbit_count, step_count;
    RolloutStart start; // It is ROLLOUT_START_TEST if a requested sublevel set is too small.
    double *states;     // It is [orbit_count, step_count + 1, dimension], and NaN after an orbit diverges.
    double *times;      // It is [orbit_count, step_count + 1], from 0, and uniform except on a recording.
    double *covariates; // On a recording it is [orbit_count, step_count + 1, inputs and parameters].
} Orbits;

[[nodiscard]] bool orbits_create(Arena *arena, const DataSource *source, const DataSpec *data,
                                 const Dataset *dataset, const RolloutSpec *spec, Orbits *orbits,
                                 Error *error);
// Returns zeroed orbits of the given shape.
Orbits orbits_allocate(Arena *arena, size_t orbit_count, size_t step_count, size_t dimension);
