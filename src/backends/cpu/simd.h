// The vector type of the back end being compiled. Only kernel sources include this (see backends/backend.h).
#pragma once

#include "backends/tile.h"

#include <stdint.h>

#if defined(__AVX512F__)
#define LANE_COUNT 8
#elif defined(__AVX2__)
#define LANE_COUNT 4
#else
#define LANE_COUNT 2
#endif
#if LANE_COUNT > 2
#include <immintrin.h>
#endif

constexpr int VECTORS_PER_ROW = TILE / LANE_COUNT;

// A Vec may alias doubles, but nothing else, so stores do not force reloads of counts and pointers.
typedef double Vec __attribute__((vector_size(8 * LANE_COUNT)));
typedef int64_t Mask __attribute__((vector_size(8 * LANE_COUNT))); // the result of a comparison
typedef uint64_t Bits __attribute__((vector_size(8 * LANE_COUNT)));
typedef double Vec2 __attribute__((vector_size(16), may_alias, aligned(8))); // any two adjacent doubles

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")
#define NOT_UNROLLED _Pragma("GCC unroll 1")

// Views rows as an array of vectors. Rows are contiguous, so an index may exceed VECTORS_PER_ROW.
#define VEC(rows) ((Vec *)(rows))

INLINE Vec vec_broadcast(double value) {
    return value - (Vec){};
}

// Returns a b + c. In a sum of two products this fixes the fused one, which the compiler may otherwise choose
// differently in each expansion.
INLINE Vec vec_multiply_add(Vec a, Vec b, Vec c) {
#if LANE_COUNT == 8
    return _mm512_fmadd_pd(a, b, c);
#elif LANE_COUNT == 4
    return _mm256_fmadd_pd(a, b, c);
#else
    return a * b + c;
#endif
}

INLINE Vec vec_select(Mask mask, Vec if_true, Vec if_false) {
#if LANE_COUNT == 8
    return _mm512_mask_blend_pd(_mm512_movepi64_mask((__m512i)mask), if_false, if_true);
#elif LANE_COUNT == 4
    return _mm256_blendv_pd(if_false, if_true, (Vec)mask);
#else
    return (Vec)((mask & (Mask)if_true) | (~mask & (Mask)if_false));
#endif
}

INLINE bool vec_any(Mask mask) {
#if LANE_COUNT == 8
    return _mm512_movepi64_mask((__m512i)mask) != 0;
#elif LANE_COUNT == 4
    return _mm256_movemask_pd((Vec)mask) != 0;
#else
    return (mask[0] | mask[1]) != 0;
#endif
}

// vec_min and vec_max return `b` in each lane where either argument is NaN.
INLINE Vec vec_min(Vec a, Vec b) {
#if LANE_COUNT == 8
    return _mm512_min_pd(a, b);
#elif LANE_COUNT == 4
    return _mm256_min_pd(a, b);
#else
    return vec_select(a < b, a, b);
#endif
}

INLINE Vec vec_max(Vec a, Vec b) {
#if LANE_COUNT == 8
    return _mm512_max_pd(a, b);
#elif LANE_COUNT == 4
    return _mm256_max_pd(a, b);
#else
    return vec_select(a > b, a, b);
#endif
}

// Returns the sign bit of each lane.
INLINE Bits vec_sign(Vec x) {
    return (Bits)x & (UINT64_C(1) << 63);
}

INLINE Vec vec_abs(Vec x) {
    return (Vec)((Bits)x & ~(UINT64_C(1) << 63));
}

INLINE Vec vec_sqrt(Vec x) {
#if LANE_COUNT == 8
    return _mm512_sqrt_pd(x);
#elif LANE_COUNT == 4
    return _mm256_sqrt_pd(x);
#else
    return (Vec){__builtin_sqrt(x[0]), __builtin_sqrt(x[1])};
#endif
}

INLINE double vec_sum(Vec x) {
#if LANE_COUNT == 8
    return _mm512_reduce_add_pd(x);
#elif LANE_COUNT == 4
    return (x[0] + x[2]) + (x[1] + x[3]);
#else
    return x[0] + x[1];
#endif
}
