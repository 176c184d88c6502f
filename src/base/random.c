#include "base/random.h"

#include <Random123/philox.h>
#include <math.h>
#include <string.h>

Random random_create_stream(uint64_t seed, RandomStream stream) {
    return (Random){.seed = seed, .stream = stream};
}

static uint64_t draw_bits(Random *random) {
    if (random->draw_count % 4 == 0) {
        philox4x64_ctr_t counter = {{random->draw_count / 4}};
        philox4x64_key_t key = {{random->seed, random->stream}};
        philox4x64_ctr_t block = philox4x64(counter, key);
        memcpy(random->block, block.v, sizeof random->block);
    }
    return random->block[random->draw_count++ % 4];
}

// Returns a uniform sample of [0, 1).
static double draw_unit_interval(Random *random) {
    return (double)(draw_bits(random) >> 11) * 0x1p-53;
}

double random_draw_uniform(Random *random, double low, double high) {
    return low + (high - low) * draw_unit_interval(random);
}

double random_draw_normal(Random *random) {
    double radius = sqrt(-2 * log(1 - draw_unit_interval(random)));
    return radius * cos(2 * M_PI * draw_unit_interval(random));
}

size_t random_draw_index(Random *random, size_t bound) {
    return (size_t)(draw_unit_interval(random) * (double)bound);
}

// Each item uses 32 bits of a draw, since a small model's step costs only a few times more than its batch
// selection.
void random_choose_subset(Random *random, size_t *items, size_t count, size_t total_count) {
    uint64_t bits = 0;
    for (size_t k = 0; k < count; k++) {
        bits = k % 2 ? bits >> 32 : draw_bits(random);
        size_t swap_index = k + (size_t)((bits & UINT32_MAX) * (total_count - k) >> 32),
               item = items[swap_index];
        items[swap_index] = items[k];
        items[k] = item;
    }
}
