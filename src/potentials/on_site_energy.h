// The callback through which a model evaluates a lattice's true on-site energy. Any source may include it.
#pragma once

#include <stddef.h>

typedef struct {
    // Sets `values` [count] to the derivative of phi of the given `order`, from 0 to 2, at `actions` [count].
    void (*evaluate)(void *context, int order, const double *actions, size_t count, double *values);
    void *context;
} OnSiteEnergy;
