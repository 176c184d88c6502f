#include "models/normalisation.h"

void normalisation_set_identity(double *values, size_t dimension) {
    for (size_t i = 0; i < (size_t)normalisation_get_size((int)dimension); i++)
        values[i] = i >= dimension;
}

void normalisation_set_duration(double *values, size_t dimension, double duration) {
    const double *scale = values + dimension;
    values[2 * dimension] = duration;
    values[2 * dimension + 1] = scale[0] * scale[dimension / 2] / duration;
}
