// The validation sets of simulated sources that this process has generated, which its runs share.
#pragma once

#include "data/dataset.h"
#include "settings/ids.h"

// Like dataset_create_validation_samples, but copies the samples if a recent call had the same `id`, which
// comes from id_compute_validation. An empty `id` bypasses the cache. It is thread-safe.
[[nodiscard]] bool validation_cache_load(Arena *arena, Id id, const DataSource *source, const DataSpec *spec,
                                         Samples *samples, Error *error);
