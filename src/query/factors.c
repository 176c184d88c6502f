#include "query/factors.h"

#include "base/limits.h"
#include "base/string_set.h"
#include "settings/axis.h"
#include "settings/constants.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    const char *string;
    double number; // This is NaN if `string` is not a number.
    size_t original_index;
} FactorLevel;

// In natural order, numbers compare by value and follow all other strings, and nls:6 precedes nls:10.
static int compare_levels(const void *left, const void *right) {
    const FactorLevel *a = left, *b = right;
    if (isnan(a->number) != isnan(b->number))
        return isnan(a->number) ? -1 : 1;
    return a->number < b->number ? -1 : a->number > b->number ? 1 : strverscmp(a->string, b->string);
}

const Factor *factor_create(Arena *arena, const char *name, Key key, const char *const *values,
                            size_t run_count) {
    uint32_t *level_indices = ARENA_NEW(arena, uint32_t, run_count);
    StringSet distinct = {};
    for (size_t i = 0; i < run_count; i++)
        level_indices[i] = i && string_equals(values[i], values[i - 1])
                               ? level_indices[i - 1]
                               : (uint32_t)string_set_add(arena, &distinct, values[i]);
    FactorLevel *levels = ARENA_NEW(arena, FactorLevel, distinct.count);
    for (size_t i = 0; i < distinct.count; i++) {
        const char *string = distinct.strings[i];
        char *end = nullptr;
        double number = strtod(string, &end);
        levels[i] =
            (FactorLevel){.string = string, .number = *string && !*end ? number : NAN, .original_index = i};
    }
    qsort(levels, distinct.count, sizeof *levels, compare_levels);
    uint32_t *sorted_indices = ARENA_NEW(arena, uint32_t, distinct.count);
    for (size_t i = 0; i < distinct.count; i++) {
        distinct.strings[i] = levels[i].string;
        sorted_indices[levels[i].original_index] = (uint32_t)i;
    }
    for (size_t i = 0; i < run_count; i++)
        level_indices[i] = sorted_indices[level_indices[i]];
    Factor *factor = ARENA_NEW(arena, Factor, 1);
    *factor = (Factor){.name = name,
                       .key = key,
                       .levels = distinct.strings,
                       .level_count = distinct.count,
                       .level_indices = level_indices};
    return factor;
}

static StringList find_constant_names(Arena *arena, const Factor *constants) {
    StringSet names = {};
    for (size_t i = 0; i < constants->level_count; i++)
        constants_add_names(arena, constants->levels[i], &names);
    return (StringList){names.strings, names.count};
}

// `scratch` has shape [selection.count].
static const Factor *create_key_factor(Arena *arena, Selection selection, Key key, const char **scratch) {
    for (size_t i = 0; i < selection.count; i++)
        scratch[i] = row_get_displayed_value(selection.rows[i], key);
    return factor_create(arena, key_table[key].name, key, scratch, selection.count);
}

StringList selection_find_constant_names(Arena *arena, Selection selection) {
    const char **scratch = ARENA_NEW(arena, const char *, selection.count);
    return find_constant_names(arena, create_key_factor(arena, selection, KEY_CONSTANTS, scratch));
}

FactorList factor_list_create(Arena *arena, Selection selection) {
    FactorList factors = {};
    const char **values = ARENA_NEW(arena, const char *, selection.count);
    for (Key key = 0; key < KEY_COUNT; key++)
        factor_list_add(arena, &factors, create_key_factor(arena, selection, key, values));
    const Factor *constants = factors.items[KEY_CONSTANTS];
    StringList names = find_constant_names(arena, constants);
    for (size_t i = 0; i < names.count && i < MAX_CONSTANTS; i++) {
        for (size_t run_index = 0; run_index < selection.count; run_index++)
            values[run_index] =
                constants_get_value(arena, factor_get_level(constants, run_index), names.items[i]);
        const char *name = arena_printf(arena, CONSTANT_FACTOR_PREFIX "%s", names.items[i]);
        factor_list_add(arena, &factors, factor_create(arena, name, KEY_CONSTANTS, values, selection.count));
    }
    return factors;
}

bool factor_list_parse(Arena *arena, FactorList factors, const char *names, FactorList *chosen,
                       Error *error) {
    const char **known_names = ARENA_NEW(arena, const char *, factors.count);
    for (size_t i = 0; i < factors.count; i++)
        known_names[i] = factors.items[i]->name;
    NameTable name_table = {.rows = known_names, .count = factors.count, .stride = sizeof *known_names};
    StringList requested = string_split(arena, names, ",");
    for (size_t i = 0; i < requested.count && *names; i++) {
        int index = name_table_lookup(name_table, requested.items[i], "key", error);
        if (index < 0)
            return false;
        // The lookup ignores letter case, but two constants may differ in case alone.
        for (size_t j = KEY_COUNT; j < factors.count; j++)
            index = string_equals(known_names[j], requested.items[i]) ? (int)j : index;
        factor_list_add(arena, chosen, factors.items[index]);
    }
    return true;
}

bool factor_list_contains(FactorList factors, const Factor *factor) {
    for (size_t i = 0; i < factors.count; i++)
        if (factors.items[i] == factor)
            return true;
    return false;
}

void factor_list_add(Arena *arena, FactorList *factors, const Factor *factor) {
    if (!factor_list_contains(*factors, factor))
        *ARENA_PUSH(arena, factors->items, factors->count) = factor;
}

void factor_list_add_all(Arena *arena, FactorList *factors, FactorList additions) {
    for (size_t i = 0; i < additions.count; i++)
        factor_list_add(arena, factors, additions.items[i]);
}

FactorList factor_list_concatenate(Arena *arena, FactorList first, FactorList second) {
    FactorList result = {};
    factor_list_add_all(arena, &result, first);
    factor_list_add_all(arena, &result, second);
    return result;
}

FactorList factor_list_append(Arena *arena, FactorList factors, const Factor *factor) {
    return factor_list_concatenate(arena, factors, (FactorList){&factor, 1});
}

FactorList factor_list_subtract(Arena *arena, FactorList factors, FactorList excluded) {
    FactorList result = {};
    for (size_t i = 0; i < factors.count; i++)
        if (!factor_list_contains(excluded, factors.items[i]))
            factor_list_add(arena, &result, factors.items[i]);
    return result;
}

FactorList factor_list_remove(Arena *arena, FactorList factors, const Factor *excluded) {
    return factor_list_subtract(arena, factors, (FactorList){&excluded, 1});
}

int factor_list_compare_runs(FactorList factors, size_t run_index, size_t other_run_index) {
    for (size_t i = 0; i < factors.count; i++) {
        const uint32_t *level_indices = factors.items[i]->level_indices;
        if (level_indices[run_index] != level_indices[other_run_index])
            return level_indices[run_index] < level_indices[other_run_index] ? -1 : 1;
    }
    return 0;
}

static int compare_items(const void *left, const void *right, void *factors) {
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    int order = factor_list_compare_runs(*(const FactorList *)factors, a, b);
    return order ? order : (a > b) - (a < b);
}

void factor_list_sort_runs(FactorList factors, void *items, size_t count, size_t item_bytes) {
    if (count)
        qsort_r(items, count, item_bytes, compare_items, &factors);
}

const char *factor_list_format_label(Arena *arena, FactorList factors, size_t run_index) {
    StringList parts = {};
    for (size_t i = 0; i < factors.count; i++) {
        const Factor *factor = factors.items[i];
        const char *level = factor_get_level(factor, run_index);
        bool needs_name = factor->key != KEY_SYSTEM && factor->key != KEY_MODEL;
        if (*level)
            *ARENA_PUSH(arena, parts.items, parts.count) =
                needs_name ? arena_printf(arena, "%s=%s", factor->name, level) : level;
    }
    return string_join(arena, parts.items, parts.count, ", ");
}
