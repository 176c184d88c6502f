// A tile is TILE samples stored coordinate by coordinate: row i holds coordinate i of every sample.
#pragma once

#include <stddef.h>

// The narrow back end predicts for a few states, with rows of one 256-bit vector (see backend.h).
#ifdef COMPILING_narrow
constexpr bool IS_NARROW_TILE = true;
#else
constexpr bool IS_NARROW_TILE = false;
#endif

// The number of samples in a tile. A row is five 512-bit vectors, so 5 x 5 accumulators fill the registers,
// and round sample counts fill their tiles.
constexpr int TILE = IS_NARROW_TILE ? 4 : 40;

typedef struct {
    alignas(IS_NARROW_TILE ? 32 : 64) double lanes[TILE];
} Row;

// Transposes `samples` [sample_count, dimension] into the `dimension` rows of `tile`. `sample_count` is from
// 1 to TILE, and the remaining lanes repeat the last sample.
static inline void tile_load(Row *tile, const double *samples, size_t sample_count, size_t dimension) {
    for (size_t lane = 0; lane < TILE; lane++)
        for (size_t i = 0; i < dimension; i++)
            tile[i].lanes[lane] = samples[(lane < sample_count ? lane : sample_count - 1) * dimension + i];
}

// Transposes the first `sample_count` lanes of `tile` into `samples` [sample_count, dimension].
static inline void tile_store(double *samples, const Row *tile, size_t sample_count, size_t dimension) {
    for (size_t lane = 0; lane < sample_count; lane++)
        for (size_t i = 0; i < dimension; i++)
            samples[lane * dimension + i] = tile[i].lanes[lane];
}

// Returns the number of samples, out of `total_count`, in the tile that starts at sample `first_index`.
static inline size_t tile_get_sample_count(size_t first_index, size_t total_count) {
    return total_count - first_index < TILE ? total_count - first_index : TILE;
}

// A vector field on tiles. The arguments `x` and `velocity` have `dimension` rows each.
typedef struct {
    void (*evaluate)(void *context, const Row *x, Row *velocity);
    void *context;
    int dimension;
} VectorField;
