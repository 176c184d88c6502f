#include "settings/keys.h"

#include "base/limits.h"
#include "base/number.h"
#include "base/strings.h"

#include <math.h>
#include <stdlib.h>

double key_values_get_number(const char *const *key_values, Key key) {
    return strtod(key_values[key], nullptr);
}

double key_values_get_sample_step(const char *const *key_values) {
    if (*key_values[KEY_TIME])
        return key_values_get_number(key_values, KEY_TIME);
    return key_values_get_number(key_values, KEY_HORIZON) / key_values_get_number(key_values, KEY_POINTS);
}

bool key_add_error_context(Key key, Error *error) {
    const char *name = key_table[key].name;
    if (!error->key || !string_equals(error->key, name))
        error_add_context(error, "%s", name);
    return error_set_key(error, name);
}

Key key_get_from_error(const Error *error, Key fallback) {
    int index = error->key ? name_table_find(NAME_TABLE(key_table), error->key) : -1;
    return index < 0 ? fallback : (Key)index;
}

static bool validate_length(const char *string, Error *error) {
    if (!*string)
        return error_set_input(error, "a value is missing");
    if (strlen(string) > MAX_VALUE_LENGTH)
        return error_set_input(error, "the value exceeds the limit of %d characters", MAX_VALUE_LENGTH);
    return true;
}

static bool parse_number(const KeyInfo *key, const char *string, double *value, Error *error) {
    if (!number_parse(string, value))
        return error_set_input(error, "'%.64s' is not a finite number", string);
    if (key->type == KEY_TYPE_INTEGER && *value != trunc(*value))
        return error_set_input(error, "%.64s is not an integer", string);
    if (key->is_positive && *value <= 0)
        return error_set_input(error, "%.64s is out of range: it must be greater than 0", string);
    if (*value < key->min_value)
        return error_set_input(error, "%.64s is out of range: the minimum is %s", string,
                               number_format(key->min_value).string);
    if (*value > key->max_value)
        return error_set_input(error, "%.64s exceeds the limit of %s", string,
                               number_format(key->max_value).string);
    return true;
}

static const char *parse_choice(const KeyInfo *key, const char *string, Error *error) {
    int index = name_table_lookup(key->choices, string, key->choice_category, error);
    return index < 0 ? nullptr : name_table_get_name(key->choices, (size_t)index);
}

const char *key_parse(Arena *arena, const KeyInfo *key, const char *string, Error *error) {
    if (!validate_length(string, error))
        return nullptr;
    if (key->choices.count)
        return parse_choice(key, string, error);
    if (key->type == KEY_TYPE_STRING)
        return key->canonicalise ? key->canonicalise(arena, string, error) : string;
    double value = 0;
    return parse_number(key, string, &value, error) ? string_format_number(arena, value) : nullptr;
}
