// A set of strings, indexed in order of insertion. `StringSet set = {}` is an empty one.
#pragma once

#include "base/arena.h"

#include <stdint.h>

typedef struct {
    const char **strings; // The set's own copies, by index.
    size_t count;
    uint32_t *slots; // A hash table: each slot is 1 + the index of a string, or 0.
    size_t capacity;
} StringSet;

// Returns the index of `string`. A new string gets the value that `count` had before the call.
size_t string_set_add(Arena *arena, StringSet *set, const char *string);
// Returns the index of `string`, or the set's `count` if it is absent.
size_t string_set_find(const StringSet *set, const char *string);
