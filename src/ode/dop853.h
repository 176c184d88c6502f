// One step of the reference integrator, in every lane of a tile.
#pragma once

#include "backends/backend.h"
#include "backends/tile.h"

constexpr int DOP853_STAGE_COUNT = 12;

typedef struct {
    Row step;   // It is an input, and 0 in an idle lane.
    Row error;  // It is an output, relative to the tolerance. `state` advances only where it is at most 1.
    Row growth; // It is an output: the ratio of the next step size to this one.
    VectorField field;
    // The error allowed in coordinate i is `tolerance` (scale[i] + |x[i] - centre[i]|).
    double tolerance, *centre, *scale;
    Row *state, *trial;     // Each is [dimension].
    Row *stage_derivatives; // It is [DOP853_STAGE_COUNT, dimension].
} Dop853;

typedef struct {
    void (*attempt_step)(Dop853 *stepper);
} Dop853Kernel;
BACKEND_DECLARE(Dop853Kernel, dop853_kernel);
