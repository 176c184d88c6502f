#include "base/arena.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdckdint.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static constexpr size_t CACHE_LINE_BYTES = 64;
static constexpr size_t SMALL_ALIGNMENT = 32; // the size of a narrow Row
static constexpr size_t INITIAL_CAPACITY = 4;

#ifdef __SANITIZE_ADDRESS__
static constexpr size_t BLOCK_BYTES = 0; // Each allocation gets its own block, so that ASan detects overruns.
#else
static constexpr size_t BLOCK_BYTES = 1 << 14;
#endif

struct Block {
    struct Block *previous;
};

static thread_local jmp_buf *innermost_guard;

[[noreturn]] static void raise_out_of_memory() {
    if (!innermost_guard)
        abort();
    longjmp(*innermost_guard, 1);
}

static size_t compute_padding_bytes(const char *address, size_t alignment) {
    return -(uintptr_t)address & (alignment - 1);
}

static char *allocate_block(Arena *arena, size_t bytes) {
    struct Block *block = calloc(1, sizeof *block + CACHE_LINE_BYTES + bytes);
    if (!block)
        raise_out_of_memory();
    block->previous = arena->newest_block;
    arena->newest_block = block;
    char *start = (char *)(block + 1);
    return start + compute_padding_bytes(start, CACHE_LINE_BYTES);
}

void *arena_allocate(Arena *arena, size_t count, size_t size) {
    size_t bytes = 0;
    if (ckd_mul(&bytes, count, size) || bytes > PTRDIFF_MAX / 2)
        raise_out_of_memory();
    if (bytes > BLOCK_BYTES / 4)
        return allocate_block(arena, bytes);
    size_t padding_bytes =
        compute_padding_bytes(arena->next, bytes < CACHE_LINE_BYTES ? SMALL_ALIGNMENT : CACHE_LINE_BYTES);
    if (padding_bytes + bytes >= arena->remaining_bytes) {
        arena->next = allocate_block(arena, BLOCK_BYTES);
        arena->remaining_bytes = BLOCK_BYTES;
        padding_bytes = 0;
    }
    char *start = arena->next + padding_bytes;
    arena->next = start + bytes;
    arena->remaining_bytes -= padding_bytes + bytes;
    return start;
}

void *arena_copy(Arena *arena, const void *source, size_t count, size_t size) {
    void *copy = arena_allocate(arena, count, size);
    return count ? memcpy(copy, source, count * size) : copy;
}

char *arena_printf(Arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(nullptr, 0, format, arguments) + 1;
    va_end(arguments);
    char *string = ARENA_NEW(arena, char, size);
    va_start(arguments, format);
    vsnprintf(string, size, format, arguments);
    va_end(arguments);
    return string;
}

void *arena_grow(Arena *arena, void *items, size_t count, size_t size) {
    if (count == 0)
        return arena_allocate(arena, INITIAL_CAPACITY, size);
    bool is_full = count >= INITIAL_CAPACITY && (count & (count - 1)) == 0; // Capacities are powers of two.
    return is_full ? memcpy(arena_allocate(arena, 2 * count, size), items, count * size) : items;
}

void arena_free(Arena *arena) {
    while (arena->newest_block) {
        struct Block *block = arena->newest_block;
        arena->newest_block = block->previous;
        free(block);
    }
    *arena = (Arena){};
}

bool arena_run_guarded(bool (*body)(void *context, Error *error), void *context, Error *error) {
    jmp_buf guard;
    jmp_buf *outer_guard = innermost_guard;
    if (setjmp(guard)) {
        innermost_guard = outer_guard;
        return error_set_failure(error, "out of memory");
    }
    innermost_guard = &guard;
    bool ok = body(context, error);
    innermost_guard = outer_guard;
    return ok;
}
