// The reference integrator. It is adaptive and of order 8, with a step size for each sample of a tile.
#pragma once

#include "backends/tile.h"
#include "base/arena.h"

typedef struct Integrator Integrator;

// `max_step_count` limits the steps of each sample in one call of integrator_advance.
Integrator *integrator_create(Arena *arena, VectorField field, double tolerance, int max_step_count);

// Makes the error allowed in coordinate i the tolerance times `scale[i]` + |x[i] - `centre[i]`|. The defaults
// are 1 and 0.
void integrator_set_scales(Integrator *integrator, const double *centre, const double *scale);

// Advances row k of `states` [count, dimension] by exactly `times[k]`, which may be negative. A row becomes
// NaN if it is not finite, diverges or exceeds the step limit. Returns the number of such rows.
size_t integrator_advance(Integrator *integrator, double *states, const double *times, size_t count);
