// Small operations on strings. Results live in the arena.
#pragma once

#include "base/arena.h"

#include <string.h>

static inline bool string_equals(const char *a, const char *b) {
    return a == b || strcmp(a, b) == 0;
}

static inline const char *string_get_plural_suffix(size_t count) {
    return count == 1 ? "" : "s";
}

// Returns a copy of the first `length` characters of `string`, without white space at either end.
char *string_trim(Arena *arena, const char *string, size_t length);
// Returns the result of number_format, copied to `arena`.
char *string_format_number(Arena *arena, double value);
char *string_join(Arena *arena, const char *const *parts, size_t count, const char *separator);

typedef struct {
    const char **items;
    size_t count;
} StringList;

// Splits at any of `separators` outside parentheses and square brackets. Parts are trimmed, and may be empty.
StringList string_split(Arena *arena, const char *string, const char *separators);
