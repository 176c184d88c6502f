#include "run/validation_cache.h"

#include "base/strings.h"

#include <pthread.h>
#include <stdlib.h>

static constexpr size_t ENTRY_COUNT = 8;
// An entry takes 8 MiB at this dimension. The runs of larger systems take far longer than their samples.
static constexpr int MAX_CACHED_DIMENSION = 128;

typedef struct {
    Id id;
    size_t count;
    double *values; // x, y and t
} CacheEntry;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static CacheEntry entries[ENTRY_COUNT];
static size_t stored_count;

static size_t count_bytes(size_t sample_count, size_t dimension) {
    return sample_count * (2 * dimension + 1) * sizeof(double);
}

static Samples view_samples(double *values, size_t count, size_t dimension) {
    return (Samples){
        .count = count, .x = values, .y = values + count * dimension, .t = values + 2 * count * dimension};
}

static bool copy_cached_samples(Arena *arena, Id id, size_t dimension, Samples *samples) {
    // A failed allocation does not return, so it must precede the lock.
    double *values = arena_allocate(arena, 1, count_bytes(VALIDATION_SAMPLE_COUNT, dimension));
    bool is_found = false;
    pthread_mutex_lock(&mutex);
    for (const CacheEntry *entry = entries; entry < entries + ENTRY_COUNT && !is_found; entry++) {
        is_found = string_equals(entry->id.string, id.string);
        if (is_found)
            *samples = view_samples(memcpy(values, entry->values, count_bytes(entry->count, dimension)),
                                    entry->count, dimension);
    }
    pthread_mutex_unlock(&mutex);
    return is_found;
}

// Replaces the oldest entry.
static void store_samples(Id id, size_t dimension, const Samples *samples) {
    double *values = malloc(count_bytes(samples->count, dimension));
    if (!values)
        return;
    Samples copy = view_samples(values, samples->count, dimension);
    memcpy(copy.x, samples->x, copy.count * dimension * sizeof *values);
    memcpy(copy.y, samples->y, copy.count * dimension * sizeof *values);
    memcpy(copy.t, samples->t, copy.count * sizeof *values);
    pthread_mutex_lock(&mutex);
    CacheEntry *entry = &entries[stored_count++ % ENTRY_COUNT];
    free(entry->values);
    *entry = (CacheEntry){.id = id, .count = copy.count, .values = values};
    pthread_mutex_unlock(&mutex);
}

bool validation_cache_load(Arena *arena, Id id, const DataSource *source, const DataSpec *spec,
                           Samples *samples, Error *error) {
    bool is_cacheable = *id.string && source->dimension <= MAX_CACHED_DIMENSION;
    if (is_cacheable && copy_cached_samples(arena, id, (size_t)source->dimension, samples))
        return true;
    if (!dataset_create_validation_samples(arena, source, spec, samples, error))
        return false;
    if (is_cacheable)
        store_samples(id, (size_t)source->dimension, samples);
    return true;
}
