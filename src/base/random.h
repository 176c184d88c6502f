// Counter-based random numbers: a stream depends on its seed and its purpose alone.
#pragma once

#include <stddef.h>
#include <stdint.h>

// Stored results depend on these numbers: add new ones at the end.
typedef enum : uint64_t {
    STREAM_TRAIN,
    STREAM_TEST,
    STREAM_NOISE,
    STREAM_ROLLOUT,
    STREAM_PARAMETERS,
    STREAM_BATCHES,
    STREAM_VALIDATION,
    STREAM_VALIDATION_NOISE,
} RandomStream;

typedef struct {
    uint64_t seed, stream, draw_count;
    uint64_t block[4];
} Random;

Random random_create_stream(uint64_t seed, RandomStream stream);
double random_draw_uniform(Random *random, double low, double high);
double random_draw_normal(Random *random);
size_t random_draw_index(Random *random, size_t bound);
// Moves a random subset of `count` of the `total_count` items, fewer than 2^32, to the front.
void random_choose_subset(Random *random, size_t *items, size_t count, size_t total_count);
