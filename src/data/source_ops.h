// The method table that each kind of DataSource implements. Only this directory includes it.
#pragma once

#include "data/dataset.h"

// The revision of what all sources share: the sampling and the integrator.
constexpr int SOURCE_REVISION = 1;
constexpr size_t DEFAULT_FIELD_BATCH_SIZE = 200;

typedef struct DataSourceOps {
    bool (*describe_spec)(Arena *arena, const SourceSpec *spec, SourceInfo *info, Error *error);
    size_t (*count_train_samples)(const SourceSpec *spec, const DataSpec *data);
    // Fills every field of `source` except `ops`.
    bool (*initialise_source)(Arena *arena, const SourceSpec *spec, DataSource *source, Error *error);
    // Fills the samples of `dataset`, without noise.
    bool (*create_samples)(Arena *arena, const DataSource *source, const DataSpec *data, Dataset *dataset,
                           Error *error);
    // Fills `orbits`, which is empty on entry. `spec` requests at least one orbit.
    bool (*create_orbits)(Arena *arena, const DataSource *source, const DataSpec *data,
                          const Dataset *dataset, const RolloutSpec *spec, Orbits *orbits, Error *error);
} DataSourceOps;

extern const DataSourceOps simulated_source_ops, recorded_source_ops;

const DataSourceOps *source_get_ops(const SourceSpec *spec);
