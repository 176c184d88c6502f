// Parsers for the parts of a model string that several architectures share.
#include "base/strings.h"
#include "models/architectures/architecture.h"

#include <ctype.h>
#include <stdlib.h>

bool architecture_parse_count(const char *string, const char *quantity_name, int max_count, int *count,
                              Error *error) {
    long value = string[strspn(string, "0123456789")] ? 0 : strtol(string, nullptr, 10);
    if (value < 1 || value > max_count)
        return error_set_input(error, "the %s must be an integer from 1 to %d, not '%.40s'", quantity_name,
                               max_count, string);
    *count = (int)value;
    return true;
}

static bool report_unknown_code_error(Arena *arena, const char *string, char code, Error *error) {
    const char *valid_codes = "";
    for (size_t i = 0; layer_find_info(i); i++)
        valid_codes = arena_printf(arena, "%s%s%s", valid_codes, i ? ", " : "", layer_find_info(i)->code);
    return error_set_input(error, "unknown layer '%c' in '%.60s'; the layers are %s",
                           isprint((unsigned char)code) ? code : '?', string, valid_codes);
}

const char *layer_codes_parse(Arena *arena, const char *string, Error *error) {
    size_t length = strcspn(string, "xX");
    if (isalpha((unsigned char)string[length]) && isalpha((unsigned char)string[length + 1]))
        length++; // An X before a letter is reported as an unknown layer.
    int repeat_count = 1;
    for (size_t i = 0; i < length; i++)
        if (!layer_find((char)toupper((unsigned char)string[i]))) {
            report_unknown_code_error(arena, string, string[i], error);
            return nullptr;
        }
    if (string[length] && !architecture_parse_count(string + length + 1, "repeat count after x", MAX_DEPTH,
                                                    &repeat_count, error))
        return nullptr;
    size_t depth = length * (size_t)repeat_count;
    if (depth < 1 || depth > MAX_DEPTH) {
        error_set_input(error, "'%.60s' has %zu layers; the depth must be from 1 to %d", string, depth,
                        MAX_DEPTH);
        return nullptr;
    }
    char *codes = ARENA_NEW(arena, char, depth + 1);
    for (size_t i = 0; i < depth; i++)
        codes[i] = (char)toupper((unsigned char)string[i % length]);
    return codes;
}

bool layer_codes_validate(const char *codes, int n, Error *error) {
    for (; *codes; codes++) {
        const LayerInfo *layer = &layer_find(*codes)->info;
        if (layer->needs_even_n && n % 2)
            return error_set_input(
                error, "layer %c acts on two pairs at a time, so it needs an even n, not %d", *codes, n);
        if (layer->needs_two_pairs && n < 2)
            return error_set_input(
                error, "layer %c splits the pairs into two groups, so it needs n of 2 or more, not %d",
                *codes, n);
    }
    return true;
}

bool layer_codes_use_hidden(const char *codes) {
    while (*codes && layer_find(*codes)->info.has_no_network)
        codes++;
    return *codes != '\0';
}

char layer_codes_find_implicit(const char *codes) {
    while (*codes && !layer_find(*codes)->info.has_implicit_inverse)
        codes++;
    return *codes;
}

bool architecture_parse_sizes(Arena *arena, const char *arguments, const char *size_name, ModelSpec *spec,
                              Error *error) {
    StringList parts = string_split(arena, arguments ? arguments : "", ":");
    if (!arguments || parts.count != (size_name ? 2 : 1))
        return error_set_input(error, "%s must have the form %s", spec->family,
                               architecture_find(spec->architecture_index)->info.form);
    if (!architecture_parse_count(parts.items[0], "depth", MAX_DEPTH, &spec->depth, error) ||
        (size_name &&
         !architecture_parse_count(parts.items[1], size_name, MAX_WIDTH, &spec->layer_size, error)))
        return false;
    spec->name = size_name ? arena_printf(arena, "%s:%d:%d", spec->family, spec->depth, spec->layer_size)
                           : arena_printf(arena, "%s:%d", spec->family, spec->depth);
    return true;
}

bool architecture_parse_layers_and_width(Arena *arena, const char *arguments, ModelSpec *spec, Error *error) {
    return architecture_parse_sizes(arena, arguments, "width", spec, error);
}
