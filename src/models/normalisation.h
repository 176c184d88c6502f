// A model for data in arbitrary units works on (x - centre) / scale and on time / duration. The product of
// the scales of q_i and p_i is the same for every i, so a symplectic model is symplectic in the data's units.
#pragma once

#include <stddef.h>

// A view of the fixed tensor `units`, which stores these fields in this order.
typedef struct {
    const double *centre, *scale; // [dimension]
    double duration, energy;      // The units of time and of energy.
} Normalisation;

// Returns the length of `values` in the functions below.
static inline int normalisation_get_size(int dimension) {
    return 2 * dimension + 2;
}

static inline Normalisation normalisation_view(const double *values, ptrdiff_t dimension) {
    return (Normalisation){.centre = values,
                           .scale = values + dimension,
                           .duration = values[2 * dimension],
                           .energy = values[2 * dimension + 1]};
}

// Sets the duration, and the unit of energy that it and the scales imply.
void normalisation_set_duration(double *values, size_t dimension, double duration);
// Sets the centres to 0 and every unit to 1.
void normalisation_set_identity(double *values, size_t dimension);
