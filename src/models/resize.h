// Carries a trained lattice model to a ring with another number of sites.
#pragma once

#include "base/array.h"
#include "models/spec.h"

// Changes `shape` to that of `site_count` sites, and `parameters` to the vector for that shape. Only the
// normalisation changes its length; the trained values are copied. Fails unless `spec` is a lattice model.
// `site_count` must be from 1 to MAX_N.
[[nodiscard]] bool model_resize(Arena *arena, const ModelSpec *spec, size_t site_count, ModelShape *shape,
                                Array *parameters, Error *error);
