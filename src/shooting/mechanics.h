// The equations of hnn:mechanical and hnn:general, with inputs u and parameters c.
#pragma once

#include "base/random.h"
#include "shooting/equations.h"

constexpr int MAX_MECHANICS_WIDTH = 128;

typedef enum {
    MECHANICS_CONSTANT_MASS, // dq/dt = v, dv/dt = -L L' (grad V(q, c) + grad R(v, c) - B u)
    MECHANICS_GENERAL,       // dx/dt = (J - L L') grad (H(x, c) - q' B u)
} MechanicsKind;

typedef struct {
    MechanicsKind kind;
    SeriesShape shape;
    const double *angle_scales; // See SeriesUnits.
    int width;                  // the hidden units of each network
} MechanicsSpec;

typedef struct {
    // `random` draws the initial weights.
    Equations *(*create_equations)(Arena *arena, const MechanicsSpec *spec, Random *random);
} MechanicsFactory;

BACKEND_DECLARE(MechanicsFactory, mechanics_factory);
