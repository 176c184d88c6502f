#include "settings/axis.h"

#include "base/number.h"
#include "base/strings.h"
#include "settings/braces.h"

#include <ctype.h>
#include <float.h>
#include <math.h>

static constexpr char NAME_CHARACTERS[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

// The accepted values of one member of the key `constants`.
static const KeyInfo constant_info = {.type = KEY_TYPE_REAL, .min_value = -DBL_MAX, .max_value = DBL_MAX};

static const KeyInfo *get_key_info(const Axis *axis) {
    return axis->key == KEY_CONSTANTS && *axis->member ? &constant_info : &key_table[axis->key];
}

// Key names of other tools, for which the key at the smallest edit distance would be a misleading suggestion.
static const struct {
    const char *name;
    Key key;
} synonyms[] = {{"lr", KEY_LEARNING_RATE}, {"epochs", KEY_ADAM},      {"width", KEY_HIDDEN},
                {"samples", KEY_TRAIN},    {"dt", KEY_TIME},          {"step", KEY_TIME},
                {"layers", KEY_MODEL},     {"batch_size", KEY_BATCH}, {"steps", KEY_ADAM}};

static bool report_unknown_key(const char *name, Key key, Error *error) {
    return error_set_input(error, "unknown key '%.64s'; did you mean '%s'?", name, key_table[key].name);
}

bool axis_parse_name(Arena *arena, const char *name, Axis *axis, Error *error) {
    int synonym = name_table_find(NAME_TABLE(synonyms), name);
    if (synonym >= 0)
        return report_unknown_key(name, synonyms[synonym].key, error);
    size_t length = strcspn(name, ".");
    int key = name_table_lookup(NAME_TABLE(key_table), string_trim(arena, name, length), "key", error);
    if (key < 0)
        return false;
    axis->key = (Key)key;
    axis->member = "";
    if (!name[length])
        return true;
    const char *member = name + length + 1;
    if (key != KEY_CONSTANTS && key != KEY_INVARIANTS && key != KEY_TERMS)
        return report_unknown_key(name, axis->key, error);
    if (!*member || isdigit((unsigned char)*member) || member[strspn(member, NAME_CHARACTERS)])
        return error_set_input(error,
                               "%s: '%.64s' is not a name of letters, digits and _ that starts with a letter",
                               key_table[key].name, member);
    axis->member = member;
    return true;
}

const char *axis_format_label(Arena *arena, const Axis *axis) {
    return arena_printf(arena, "%s%s%s", key_table[axis->key].name, *axis->member ? "." : "", axis->member);
}

bool axis_add_error_location(const Axis *axis, size_t line, Error *error) {
    if (*axis->member)
        error_add_context(error, "%s.%.64s", key_table[axis->key].name, axis->member);
    else
        key_add_error_context(axis->key, error);
    return axis->file ? error_add_context(error, "%s:%zu", axis->file, line)
                      : error_add_context(error, "command line");
}

bool argument_is_assignment(const char *argument) {
    size_t length = strcspn(argument, "=/");
    return argument[length] == '=';
}

static bool report_comma_error(const char *left, const char *right, const char *list_advice, Error *error) {
    return error_set_input(
        error, "'%.64s,%.64s' has a likely decimal comma or thousands separator; write 2.5 or 10000, %s",
        left, right, list_advice);
}

// Rejects a list of expressions in which a comma between two values also lies between a number and a digit.
static bool validate_expression_commas(const char *list, const StringList *parts, Error *error) {
    const char *cursor = list;
    for (size_t i = 0; i + 1 < parts->count; i++) {
        const char *part = strstr(cursor, parts->items[i]), *end = part + strlen(parts->items[i]);
        const char *digits = end;
        while (digits > part && isdigit((unsigned char)digits[-1]))
            digits--;
        bool ends_in_number = digits < end && (digits == part || !strchr(NAME_CHARACTERS, digits[-1]));
        if (ends_in_number && *end == ',' && isdigit((unsigned char)end[1]))
            return report_comma_error(parts->items[i], parts->items[i + 1],
                                      "or put a space after a comma between expressions", error);
        cursor = end;
    }
    return true;
}

bool axis_parse_argument(Arena *arena, const char *argument, Axis *axis, Error *error) {
    *axis = (Axis){};
    if (!argument_is_assignment(argument))
        return error_set_input(
            error, "'%.200s' is not KEY=VALUE; a list has commas and no spaces, as in seed=0,1", argument);
    const char *value = strchr(argument, '=') + 1;
    if (!axis_parse_name(arena, string_trim(arena, argument, (size_t)(value - 1 - argument)), axis, error))
        return error_add_context(error, "command line");
    StringList parts = string_split(arena, value, axis->key == KEY_NAME ? "" : ",");
    if (key_is_expression(axis->key) && !validate_expression_commas(value, &parts, error))
        return axis_add_error_location(axis, 0, error);
    for (size_t i = 0; i < parts.count; i++)
        ARENA_PUSH(arena, axis->items, axis->count)->string = parts.items[i];
    return true;
}

// Returns whether `string` is a range first..last of integers with first <= last, on a numeric axis.
static bool parse_range(const Axis *axis, const char *string, double *first, double *last) {
    const char *separator = strstr(string, "..");
    NumberString start = {};
    if (!separator || get_key_info(axis)->type == KEY_TYPE_STRING ||
        (size_t)(separator - string) >= sizeof start.string)
        return false;
    memcpy(start.string, string, strcspn(string, " ."));
    return separator[2] != '.' && string + strspn(string, "+-0123456789 ") == separator &&
           number_parse(start.string, first) && number_parse(separator + 2, last) && *last == trunc(*last) &&
           *first <= *last;
}

static bool has_braces(const Axis *axis, AxisValue item) {
    return axis->key != KEY_NAME && !item.is_literal && strchr(item.string, '{');
}

static double count_range_values(const Axis *axis, const char *string) {
    double first = 0, last = 0;
    return parse_range(axis, string, &first, &last) ? last - first + 1 : 1;
}

static double count_item_values(const Axis *axis, AxisValue item) {
    if (!has_braces(axis, item))
        return count_range_values(axis, item.string);
    double string_count = braces_count_values(item.string), count = 0;
    if (string_count > MAX_RUNS || get_key_info(axis)->type == KEY_TYPE_STRING || !strstr(item.string, ".."))
        return string_count;
    Arena scratch = {}; // The strings may be ranges themselves, as those of {0..4,10} are.
    for (size_t i = 0; i < (size_t)string_count; i++)
        count += count_range_values(axis, braces_format_value(&scratch, item.string, i));
    arena_free(&scratch);
    return count;
}

static double count_items(const Axis *axis) {
    double count = 0;
    for (size_t i = 0; i < axis->count; i++)
        count += count_item_values(axis, axis->items[i]);
    return count;
}

double axis_count_values(const Axis *axis) {
    return get_key_info(axis)->separator ? 1 : count_items(axis);
}

static bool add_value(Arena *arena, Axis *axis, const char *string, size_t line, Error *error) {
    const KeyInfo *info = get_key_info(axis);
    const char *canonical = key_parse(arena, info, string, error);
    if (canonical) {
        *ARENA_PUSH(arena, axis->items, axis->count) = (AxisValue){.string = canonical, .line = line};
        return true;
    }
    if (strchr(string, ',') && axis->file)
        error_set_input(error, "'%.64s' has a comma; a list is written [a, b], and a decimal with a point",
                        string);
    else if (strstr(string, "..") && info->type != KEY_TYPE_STRING)
        error_set_input(error, "'%.64s' is not an ascending range of integers, such as 0..4", string);
    return axis_add_error_location(axis, line, error);
}

// Adds the value of `item`, or each value of its range.
static bool add_item(Arena *arena, Axis *axis, AxisValue item, Error *error) {
    double first = 0, last = 0;
    if (!parse_range(axis, item.string, &first, &last))
        return add_value(arena, axis, item.string, item.line, error);
    for (size_t i = 0; i <= (size_t)(last - first); i++)
        if (!add_value(arena, axis, number_format(first + (double)i).string, item.line, error))
            return false;
    return true;
}

static bool validate_value_count(const Axis *axis, Error *error) {
    if (!axis->count)
        return error_set_input(error, "the list is empty");
    double count = count_items(axis);
    if (isinf(count))
        return error_set_input(error, "a value exceeds the limit of %d pairs of braces, or of %d values",
                               MAX_BRACE_COUNT, MAX_RUNS);
    if (count > MAX_RUNS)
        return error_set_input(error, "%g values exceed the limit of %d", count, MAX_RUNS);
    return true;
}

bool axis_expand_braces(Arena *arena, Axis *axis, Error *error) {
    if (!validate_value_count(axis, error))
        return axis_add_error_location(axis, axis->line, error);
    Axis original = *axis;
    axis->count = 0;
    for (const AxisValue *item = original.items; item < original.items + original.count; item++) {
        bool is_pattern = has_braces(axis, *item);
        for (size_t i = 0, count = is_pattern ? (size_t)braces_count_values(item->string) : 1; i < count;
             i++) {
            AxisValue *value = ARENA_PUSH(arena, axis->items, axis->count);
            *value = *item;
            if (is_pattern)
                value->string = braces_format_value(arena, item->string, i);
        }
    }
    return true;
}

static bool has_leading_zero(const char *string) {
    return string[0] == '0' && isdigit((unsigned char)string[1]);
}

// Rejects 0,01 and 10,000 as lists of numbers: a leading zero is valid only if the first value has one too.
static bool validate_number_commas(const Axis *axis, Error *error) {
    bool is_numeric =
        get_key_info(axis)->type != KEY_TYPE_STRING || axis->key == KEY_Q_BOX || axis->key == KEY_P_BOX;
    for (size_t i = 1; is_numeric && i < axis->count && !has_leading_zero(axis->items[0].string); i++)
        if (has_leading_zero(axis->items[i].string))
            return report_comma_error(axis->items[i - 1].string, axis->items[i].string,
                                      "or list numbers without leading zeros", error);
    return true;
}

bool axis_canonicalise(Arena *arena, Axis *axis, Error *error) {
    if (!axis_expand_braces(arena, axis, error))
        return false;
    if (!validate_number_commas(axis, error))
        return axis_add_error_location(axis, axis->line, error);
    Axis original = *axis;
    axis->count = 0;
    if (get_key_info(axis)->separator) {
        const char **strings = ARENA_NEW(arena, const char *, original.count);
        for (size_t i = 0; i < original.count; i++)
            strings[i] = original.items[i].string;
        return add_value(arena, axis,
                         string_join(arena, strings, original.count, get_key_info(axis)->separator),
                         axis->line, error);
    }
    for (size_t i = 0; i < original.count; i++)
        if (!add_item(arena, axis, original.items[i], error))
            return false;
    return true;
}
