#include "data/dataset.h"

#include "base/random.h"
#include "data/simulation.h"
#include "data/source_ops.h"

static constexpr size_t MAX_VALIDATED_SAMPLES = 1000;
static constexpr size_t MAX_VALIDATED_ORBITS = 10;

size_t dataset_count_train_samples(const SourceSpec *source, const DataSpec *spec) {
    return source_get_ops(source)->count_train_samples(source, spec);
}

static void add_target_noise(const DataSpec *spec, RandomStream stream, int dimension, Samples *samples) {
    Random random = random_create_stream(spec->seed, stream);
    for (size_t i = 0; spec->noise > 0 && i < samples->count * (size_t)dimension; i++)
        samples->y[i] += spec->noise * random_draw_normal(&random);
}

bool dataset_create(Arena *arena, const DataSource *source, const DataSpec *spec, Dataset *dataset,
                    Error *error) {
    *dataset = (Dataset){.dimension = source->dimension};
    if (!source->ops->create_samples(arena, source, spec, dataset, error))
        return false;
    add_target_noise(spec, STREAM_NOISE, source->dimension, &dataset->train);
    add_target_noise(spec, STREAM_VALIDATION_NOISE, source->dimension, &dataset->validation);
    return true;
}

bool dataset_create_validation_samples(Arena *arena, const DataSource *source, const DataSpec *spec,
                                       Samples *samples, Error *error) {
    DataSpec unseeded = *spec;
    unseeded.seed = 0;
    if (!simulation_create_validation_samples(arena, source, &unseeded, samples, error))
        return false;
    add_target_noise(&unseeded, STREAM_VALIDATION_NOISE, source->dimension, samples);
    return true;
}

bool dataset_validate_spec(Arena *arena, const SourceSpec *source_spec, const DataSpec *spec, Error *error) {
    DataSpec reduced = *spec;
    reduced.train_count =
        spec->train_count < MAX_VALIDATED_SAMPLES ? spec->train_count : MAX_VALIDATED_SAMPLES;
    reduced.orbit_count = spec->orbit_count < MAX_VALIDATED_ORBITS ? spec->orbit_count : MAX_VALIDATED_ORBITS;
    reduced.test_count = 0;
    const DataSource *source = source_create(arena, source_spec, error);
    return source && dataset_create(arena, source, &reduced, &(Dataset){}, error);
}

bool orbits_create(Arena *arena, const DataSource *source, const DataSpec *data, const Dataset *dataset,
                   const RolloutSpec *spec, Orbits *orbits, Error *error) {
    *orbits = (Orbits){};
    return spec->orbit_count == 0 ||
           source->ops->create_orbits(arena, source, data, dataset, spec, orbits, error);
}

Orbits orbits_allocate(Arena *arena, size_t orbit_count, size_t step_count, size_t dimension) {
    size_t state_count = orbit_count * (step_count + 1);
    return (Orbits){
        .orbit_count = orbit_count,
        .step_count = step_count,
        .start = ROLLOUT_START_TEST,
        .states = ARENA_NEW(arena, double, state_count *dimension),
        .times = ARENA_NEW(arena, double, state_count),
    };
}
