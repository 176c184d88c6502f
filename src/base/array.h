// Named float64 arrays: the form in which results leave the numerical code.
#pragma once

#include "base/arena.h"

#include <string.h>

constexpr int ARRAY_MAX_RANK = 3;

typedef struct {
    const char *name;
    int rank;
    size_t shape[ARRAY_MAX_RANK];
    double *values;                               // The order is row-major.
    const char *attribute_name, *attribute_value; // These are null if it has no attribute.
} Array;

typedef struct {
    Array *items;
    size_t count;
} ArrayList;

static inline size_t array_get_size(const Array *array) {
    size_t size = 1;
    for (int axis = 0; axis < array->rank; axis++)
        size *= array->shape[axis];
    return size;
}

static inline void array_list_add(Arena *arena, ArrayList *arrays, Array array) {
    *ARENA_PUSH(arena, arrays->items, arrays->count) = array;
}

// Returns null if no array has that `name`.
static inline const Array *array_list_find(const ArrayList *arrays, const char *name) {
    for (size_t i = 0; i < arrays->count; i++)
        if (strcmp(arrays->items[i].name, name) == 0)
            return &arrays->items[i];
    return nullptr;
}
