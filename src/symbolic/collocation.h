// Gauss-Legendre collocation with 8 stages, on a tile. It has order 16, and is symmetric and symplectic. The
// stages are found by fixed-point iteration, and no lane's state depends on another lane.
#pragma once

#include "symbolic/field.h"

typedef struct Collocation Collocation;

typedef struct {
    SymbolicField field;
    const double *scales; // [dimension]: the size of each coordinate, for the tests of convergence
    double max_step;
    // A lane whose iteration does not converge halves its step. After this many halvings it becomes NaN.
    int max_halving_count;
    size_t forcing_count; // The usual number of tangents with a forcing, which selects their method.
} CollocationSpec;

// Vectors s that follow ds/dt = Df s + g along the orbit, or covectors that follow ds/dt = -Df' s.
typedef struct {
    Row *columns; // [count, dimension]
    size_t count;
    const Program *const
        *forcings; // [count]: each g, for columns that start at 0. It is null if every g is 0.
    bool is_adjoint;
    double tolerance; // relative
} Tangents;

typedef struct {
    Collocation *(*create)(Arena *arena, const CollocationSpec *spec);
    // Advances `x` [dimension] by each lane's time in `times`. `tangents` may be null; otherwise the field
    // needs its Jacobian. If `sample_count` is 1, all lanes must be equal.
    void (*advance)(Collocation *collocation, const Row *times, Row *x, const Tangents *tangents,
                    int sample_count);
} CollocationOps;

BACKEND_DECLARE(CollocationOps, collocation_ops);
