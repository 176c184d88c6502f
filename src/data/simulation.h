// The methods of the simulated source that integrate its system. See DataSourceOps for their contracts.
#pragma once

#include "data/dataset.h"

size_t simulation_count_train_samples(const SourceSpec *spec, const DataSpec *data);
[[nodiscard]] bool simulation_create_samples(Arena *arena, const DataSource *source, const DataSpec *data,
                                             Dataset *dataset, Error *error);
[[nodiscard]] bool simulation_create_validation_samples(Arena *arena, const DataSource *source,
                                                        const DataSpec *data, Samples *samples, Error *error);
[[nodiscard]] bool simulation_create_orbits(Arena *arena, const DataSource *source, const DataSpec *data,
                                            const Dataset *dataset, const RolloutSpec *spec, Orbits *orbits,
                                            Error *error);
