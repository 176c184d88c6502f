#include "settings/hidden_sizes.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

bool hidden_sizes_parse(const char *string, HiddenSizes *hidden, Error *error) {
    *hidden = (HiddenSizes){};
    for (const char *cursor = string;; cursor++) {
        char *end = nullptr;
        long size = strtol(cursor, &end, 10);
        cursor = end + strspn(end, " ");
        if (size < 1 || (*cursor && tolower((unsigned char)*cursor) != 'x'))
            return error_set_input(error, "'%.64s' is not a list of layer sizes such as 20x10", string);
        if (size > MAX_WIDTH)
            return error_set_input(error, "layer size %ld exceeds the limit of %d", size, MAX_WIDTH);
        if (hidden->count == MAX_HIDDEN_LAYERS)
            return error_set_input(error, "'%.64s' exceeds the limit of %d hidden layers", string,
                                   MAX_HIDDEN_LAYERS);
        hidden->sizes[hidden->count++] = (int)size;
        if (!*cursor)
            return true;
    }
}

const char *hidden_sizes_format(Arena *arena, const HiddenSizes *hidden) {
    const char *string = "";
    for (int layer = 0; layer < hidden->count; layer++)
        string = arena_printf(arena, "%s%s%d", string, layer ? "x" : "", hidden->sizes[layer]);
    return string;
}
