// An arena owns memory that is freed all at once. `Arena arena = {}` is an empty one.
#pragma once

#include "base/error.h"

#include <stddef.h>

typedef struct {
    struct Block *newest_block;
    char *next;
    size_t remaining_bytes;
} Arena;

// Returns zeroed memory, aligned to a cache line if it is at least that long. It never returns null: see
// arena_run_guarded.
void *arena_allocate(Arena *arena, size_t count, size_t size) __attribute__((returns_nonnull, malloc));
#define ARENA_NEW(arena, type, count) ((type *)arena_allocate(arena, count, sizeof(type)))

void *arena_copy(Arena *arena, const void *source, size_t count, size_t size);
char *arena_printf(Arena *arena, const char *format, ...) PRINTF_LIKE(2);

// Returns `items`, reallocated if necessary, with capacity for index `count`. An empty list is null and 0.
void *arena_grow(Arena *arena, void *items, size_t count, size_t size);
#define ARENA_PUSH(arena, items, count)                                                                      \
    ((items) = arena_grow(arena, items, count, sizeof *(items)), &(items)[(count)++])

void arena_free(Arena *arena);

// Calls `body`. If an arena runs out of memory on this thread meanwhile, `body` is abandoned and the
// guard fails, so the arenas should belong to the caller. Every thread's entry point is guarded.
[[nodiscard]] bool arena_run_guarded(bool (*body)(void *context, Error *error), void *context, Error *error);
