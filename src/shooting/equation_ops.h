// The method table of Equations, for kernel sources. Each lane of a vector belongs to another segment.
#pragma once

#include "backends/cpu/simd.h"
#include "shooting/equations.h"

// The derivatives of the last m coordinates of the state: m is n for second-order equations, and else 2n.
typedef struct {
    Vec *values;           // [m]
    Vec *state_jacobian;   // [m, 2n]; both Jacobians are null if they are not needed
    Vec *weight_jacobian;  // [entry_count]; see Equations
    const bool *is_frozen; // [weight_count]: the entries of these weights need not be set
} FieldValue;

typedef struct EquationOps {
    // `weights` must remain valid until the next call.
    void (*load_weights)(Equations *self, const double *weights);
    // Sets every entry of `field` at the state `x` [2n]. `covariates` are the inputs, then the parameters.
    void (*evaluate_field)(Equations *self, const Vec *x, const Vec *covariates, const FieldValue *field);
} EquationOps;

#if defined(COMPILING_avx512)
constexpr Backend COMPILED_BACKEND = BACKEND_AVX512;
#elif defined(COMPILING_avx2)
constexpr Backend COMPILED_BACKEND = BACKEND_AVX2;
#else
constexpr Backend COMPILED_BACKEND = BACKEND_GENERIC;
#endif

// Returns `count` zeroed vectors. The arena aligns only blocks of at least a cache line.
INLINE Vec *vec_allocate(Arena *arena, size_t count) {
    return ARENA_NEW(arena, Vec, count + 64 / sizeof(Vec));
}
