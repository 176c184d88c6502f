#include "base/strings.h"

#include "base/number.h"

#include <ctype.h>

char *string_trim(Arena *arena, const char *string, size_t length) {
    for (; length && isspace((unsigned char)*string); length--)
        string++;
    while (length && isspace((unsigned char)string[length - 1]))
        length--;
    return memcpy(ARENA_NEW(arena, char, length + 1), string, length);
}

char *string_format_number(Arena *arena, double value) {
    NumberString number = number_format(value);
    return arena_copy(arena, number.string, strlen(number.string) + 1, 1);
}

char *string_join(Arena *arena, const char *const *parts, size_t count, const char *separator) {
    size_t size = 1;
    for (size_t i = 0; i < count; i++)
        size += strlen(parts[i]) + strlen(separator);
    char *joined = ARENA_NEW(arena, char, size), *end = joined;
    for (size_t i = 0; i < count; i++)
        end = stpcpy(stpcpy(end, i ? separator : ""), parts[i]);
    return joined;
}

StringList string_split(Arena *arena, const char *string, const char *separators) {
    StringList parts = {};
    size_t bracket_depth = 0;
    for (const char *cursor = string;; cursor++) {
        if (!*cursor || (!bracket_depth && strchr(separators, *cursor))) {
            *ARENA_PUSH(arena, parts.items, parts.count) =
                string_trim(arena, string, (size_t)(cursor - string));
            if (!*cursor)
                return parts;
            string = cursor + 1;
        } else if (strchr("([{", *cursor)) {
            bracket_depth++;
        } else if (bracket_depth && strchr(")]}", *cursor)) {
            bracket_depth--;
        }
    }
}
