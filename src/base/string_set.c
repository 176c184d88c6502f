#include "base/string_set.h"

#include "base/strings.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

static constexpr size_t INITIAL_CAPACITY = 16;

static uint32_t *get_slot(const StringSet *set, const char *string) {
    for (size_t hash = XXH3_64bits(string, strlen(string));; hash++) {
        uint32_t *slot = &set->slots[hash & (set->capacity - 1)];
        if (!*slot || string_equals(set->strings[*slot - 1], string))
            return slot;
    }
}

static void grow_table(Arena *arena, StringSet *set) {
    set->capacity = set->capacity ? 4 * set->capacity : INITIAL_CAPACITY;
    set->slots = ARENA_NEW(arena, uint32_t, set->capacity);
    for (size_t index = 0; index < set->count; index++)
        *get_slot(set, set->strings[index]) = (uint32_t)index + 1;
}

size_t string_set_add(Arena *arena, StringSet *set, const char *string) {
    if (2 * set->count >= set->capacity)
        grow_table(arena, set);
    uint32_t *slot = get_slot(set, string);
    if (!*slot) {
        *ARENA_PUSH(arena, set->strings, set->count) = arena_copy(arena, string, strlen(string) + 1, 1);
        *slot = (uint32_t)set->count;
    }
    return *slot - 1;
}

size_t string_set_find(const StringSet *set, const char *string) {
    uint32_t slot = set->count ? *get_slot(set, string) : 0;
    return slot ? slot - 1 : set->count;
}
