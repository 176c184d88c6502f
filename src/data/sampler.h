// Rejection sampling of a system's states, for datasets and rollouts.
#pragma once

#include "base/random.h"
#include "data/box.h"
#include "data/dataset.h"

typedef struct {
    const System *system;
    size_t dimension;
    Random random;
    Interval *box;     // It is [dimension], or null for standard normal states.
    double max_energy; // If it is finite, every accepted state has a lower energy.

    double *candidates; // It is [TILE, dimension].
    double *values;     // It holds the conditions or the energy of each candidate.
    bool is_allowed[TILE];
    size_t next_index, draw_count, accepted_count;
} Sampler;

[[nodiscard]] bool sampler_create(Arena *arena, const System *system, const DataSpec *spec,
                                  RandomStream stream, Sampler *sampler, Error *error);
// Fills `states` [count, dimension]. Fails if the acceptance rate is too low.
[[nodiscard]] bool sampler_draw(Sampler *sampler, size_t count, double *states, Error *error);
