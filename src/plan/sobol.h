// The Sobol sequence, with a fixed nested uniform (Owen) scrambling.
#pragma once

#include <stdint.h>

constexpr int MAX_SOBOL_DIMENSIONS = 32;

// Returns coordinate `dimension` of point `index`, in (0, 1).
double sobol_compute_coordinate(uint32_t index, int dimension);
