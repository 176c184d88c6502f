// Samples in the layout for training: in tiles, and normalised. Copies of the last sample pad the last tile.
#pragma once

#include "data/dataset.h"
#include "models/model.h"
#include "models/normalisation.h"

typedef struct {
    size_t count, dimension;
    bool uses_step; // the model receives each sample's step size h
    Row *rows;      // [tiles, 2 dimension + 1]: x, y, then h
} TiledSamples;

// What y is: the image of x after a fixed time, its image after the sample's step, or dx/dt.
typedef enum { TARGET_IMAGE, TARGET_TIMED_IMAGE, TARGET_DERIVATIVE } Target;

// With `should_quantise`, values are rounded to multiples of 2^-28, so that the same data in other units
// train to the same bits.
TiledSamples tiled_samples_create(Arena *arena, const Samples *samples, size_t dimension, Target target,
                                  Normalisation normalisation, bool should_quantise);
// Allocates `count` zeroed samples with the layout of `samples`.
TiledSamples tiled_samples_create_like(Arena *arena, const TiledSamples *samples, size_t count);
// Copies the `count` samples that start at `first_index`.
TiledSamples tiled_samples_create_slice(Arena *arena, const TiledSamples *samples, size_t first_index,
                                        size_t count);
// Copies one tile of samples that spans the range of `samples`, for fitting series.
TiledSamples tiled_samples_create_probe(Arena *arena, const TiledSamples *samples);
// Copies all samples, in an order in which every prefix covers their range evenly.
TiledSamples tiled_samples_create_spread(Arena *arena, const TiledSamples *samples);
// Returns the indices of all samples, in ascending order.
size_t *tiled_samples_create_indices(Arena *arena, const TiledSamples *samples);

// Sets sample k of `destination` to sample `indices[k]` of `source`.
void tiled_samples_gather(TiledSamples *destination, const TiledSamples *source, const size_t *indices);
// The caller sets the `scales` and `norm` of the result.
LossTile tiled_samples_get_tile(const TiledSamples *samples, size_t tile_index);

// Returns the number of values in all y.
static inline size_t tiled_samples_get_target_count(const TiledSamples *samples) {
    return samples->count * samples->dimension;
}

static inline size_t tile_count_for_samples(size_t sample_count) {
    return (sample_count + TILE - 1) / TILE;
}
