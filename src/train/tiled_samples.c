#include "train/tiled_samples.h"

#include <math.h>

// Farthest-point sampling takes quadratic time, so it works on interleaved groups of at most this many
// samples.
static constexpr size_t MAX_GROUP_SIZE = 2000;

static size_t get_rows_per_tile(const TiledSamples *samples) {
    return 2 * samples->dimension + 1;
}

// Consecutive rows of a sample are TILE values apart.
static double *get_element(const TiledSamples *samples, size_t sample_index, size_t row) {
    size_t row_index = sample_index / TILE * get_rows_per_tile(samples) + row;
    return (double *)samples->rows + row_index * TILE + sample_index % TILE;
}

static size_t get_padded_count(size_t count) {
    return tile_count_for_samples(count) * TILE;
}

// Maps a slot in the padding to the last of `count` samples.
static size_t clamp_index(size_t slot, size_t count) {
    return slot < count ? slot : count - 1;
}

TiledSamples tiled_samples_create_like(Arena *arena, const TiledSamples *samples, size_t count) {
    size_t row_count = tile_count_for_samples(count) * get_rows_per_tile(samples);
    return (TiledSamples){.count = count,
                          .dimension = samples->dimension,
                          .uses_step = samples->uses_step,
                          .rows = ARENA_NEW(arena, Row, row_count)};
}

static double quantise_if(bool should_quantise, double value) {
    return should_quantise ? round(value * 0x1p28) * 0x1p-28 : value;
}

TiledSamples tiled_samples_create(Arena *arena, const Samples *samples, size_t dimension, Target target,
                                  Normalisation normalisation, bool should_quantise) {
    TiledSamples layout = {.dimension = dimension, .uses_step = target == TARGET_TIMED_IMAGE};
    TiledSamples tiled = tiled_samples_create_like(arena, &layout, samples->count);
    for (size_t slot = 0; slot < get_padded_count(samples->count); slot++) {
        size_t k = clamp_index(slot, samples->count);
        for (size_t i = 0; i < dimension; i++) {
            double x = samples->x[k * dimension + i] - normalisation.centre[i];
            double y = samples->y[k * dimension + i];
            y = target == TARGET_DERIVATIVE ? y * normalisation.duration : y - normalisation.centre[i];
            *get_element(&tiled, slot, i) = quantise_if(should_quantise, x / normalisation.scale[i]);
            *get_element(&tiled, slot, dimension + i) =
                quantise_if(should_quantise, y / normalisation.scale[i]);
        }
        *get_element(&tiled, slot, 2 * dimension) =
            quantise_if(should_quantise, samples->t[k] / normalisation.duration);
    }
    return tiled;
}

static inline void copy_sample(TiledSamples *destination, size_t slot, const TiledSamples *source,
                               size_t index) {
    const double *from = get_element(source, index, 0);
    double *to = get_element(destination, slot, 0);
    for (size_t offset = 0; offset < get_rows_per_tile(source) * TILE; offset += TILE)
        to[offset] = from[offset];
}

void tiled_samples_gather(TiledSamples *destination, const TiledSamples *source, const size_t *indices) {
    for (size_t slot = 0; slot < get_padded_count(destination->count); slot++)
        copy_sample(destination, slot, source, indices[clamp_index(slot, destination->count)]);
}

TiledSamples tiled_samples_create_slice(Arena *arena, const TiledSamples *samples, size_t first_index,
                                        size_t count) {
    TiledSamples slice = tiled_samples_create_like(arena, samples, count);
    for (size_t slot = 0; slot < get_padded_count(count); slot++)
        copy_sample(&slice, slot, samples, first_index + clamp_index(slot, count));
    return slice;
}

static double compute_squared_distance(const TiledSamples *samples, size_t first_index, size_t second_index,
                                       double step_weight) {
    size_t step_offset = 2 * samples->dimension * TILE;
    const double *first = get_element(samples, first_index, 0),
                 *second = get_element(samples, second_index, 0);
    double sum = step_weight * pow(first[step_offset] - second[step_offset], 2);
    for (size_t i = 0; i < samples->dimension * TILE; i += TILE)
        sum += (first[i] - second[i]) * (first[i] - second[i]);
    return sum;
}

// Returns the weight of a squared difference of step sizes in a squared distance.
static double compute_step_weight(const TiledSamples *samples) {
    double max_step = 0;
    for (size_t k = 0; k < samples->count; k++)
        max_step = fmax(max_step, *get_element(samples, k, 2 * samples->dimension));
    return samples->uses_step && max_step > 0 ? 1 / (max_step * max_step) : 0;
}

// Returns the interval between the members of a group, so that a group has at most MAX_GROUP_SIZE samples.
static size_t get_group_stride(const TiledSamples *samples) {
    return (samples->count - 1) / MAX_GROUP_SIZE + 1;
}

// Farthest-point sampling selects the corners, the edges and the centre of the data first. It permutes the
// group `indices[first]`, `indices[first + stride]`, ..., so that each of its first `selected_count` members
// is the farthest from those before it.
static void order_group(const TiledSamples *samples, double step_weight, size_t *indices, size_t first,
                        size_t selected_count) {
    size_t stride = get_group_stride(samples), size = (samples->count - first - 1) / stride + 1;
    size_t *group = indices + first;
    double min_distances[MAX_GROUP_SIZE]; // from each member to the selected ones
    for (size_t next = 1; next < size && next < selected_count; next++) {
        size_t farthest = next;
        for (size_t k = next; k < size; k++) {
            double distance =
                compute_squared_distance(samples, group[k * stride], group[(next - 1) * stride], step_weight);
            if (next == 1 || distance < min_distances[k])
                min_distances[k] = distance;
            if (min_distances[k] > min_distances[farthest])
                farthest = k;
        }
        size_t selected = group[farthest * stride];
        group[farthest * stride] = group[next * stride];
        group[next * stride] = selected;
        min_distances[farthest] = min_distances[next];
    }
}

size_t *tiled_samples_create_indices(Arena *arena, const TiledSamples *samples) {
    size_t *indices = ARENA_NEW(arena, size_t, samples->count);
    for (size_t k = 0; k < samples->count; k++)
        indices[k] = k;
    return indices;
}

TiledSamples tiled_samples_create_probe(Arena *arena, const TiledSamples *samples) {
    size_t *indices = tiled_samples_create_indices(arena, samples), selected[TILE] = {};
    order_group(samples, compute_step_weight(samples), indices, 0, TILE);
    size_t stride = get_group_stride(samples);
    for (size_t lane = 0; lane < TILE && lane * stride < samples->count; lane++)
        selected[lane] = indices[lane * stride];
    TiledSamples probe = tiled_samples_create_like(arena, samples, TILE);
    tiled_samples_gather(&probe, samples, selected);
    return probe;
}

TiledSamples tiled_samples_create_spread(Arena *arena, const TiledSamples *samples) {
    size_t *indices = tiled_samples_create_indices(arena, samples);
    double step_weight = compute_step_weight(samples);
    for (size_t first = 0; first < get_group_stride(samples); first++)
        order_group(samples, step_weight, indices, first, MAX_GROUP_SIZE);
    TiledSamples spread = tiled_samples_create_like(arena, samples, samples->count);
    tiled_samples_gather(&spread, samples, indices);
    return spread;
}

LossTile tiled_samples_get_tile(const TiledSamples *samples, size_t tile_index) {
    const Row *x = samples->rows + tile_index * get_rows_per_tile(samples), *y = x + samples->dimension;
    return (LossTile){.x = x,
                      .h = samples->uses_step ? y + samples->dimension : nullptr,
                      .y = y,
                      .count = tile_get_sample_count(tile_index * TILE, samples->count)};
}
