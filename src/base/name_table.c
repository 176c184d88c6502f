#include "base/name_table.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

static constexpr int MAX_COMPARED_LENGTH = 64;
static constexpr size_t MAX_SUGGESTED_EDITS = 2;
static constexpr size_t MIN_CONTAINED_LENGTH = 3;
static constexpr size_t MAX_LIST_LENGTH = 800;

const char *name_table_get_name(NameTable table, size_t row) {
    return *(const char *const *)((const char *)table.rows + row * table.stride);
}

static size_t select_min(size_t a, size_t b) {
    return a < b ? a : b;
}

static size_t compute_edit_distance(const char *a, const char *b) {
    size_t a_length = strnlen(a, MAX_COMPARED_LENGTH), b_length = strnlen(b, MAX_COMPARED_LENGTH);
    size_t distance[MAX_COMPARED_LENGTH + 1] = {};
    for (size_t j = 0; j <= b_length; j++)
        distance[j] = j;
    for (size_t i = 0; i < a_length; i++) {
        size_t diagonal = distance[0]++;
        for (size_t j = 0; j < b_length; j++) {
            size_t substitution_cost =
                diagonal + (tolower((unsigned char)a[i]) != tolower((unsigned char)b[j]));
            diagonal = distance[j + 1];
            distance[j + 1] = select_min(substitution_cost, select_min(distance[j], distance[j + 1]) + 1);
        }
    }
    return distance[b_length];
}

int name_table_find(NameTable table, const char *name) {
    for (size_t row = 0; row < table.count; row++)
        if (strcasecmp(name_table_get_name(table, row), name) == 0)
            return (int)row;
    return -1;
}

// Returns the nearest name that contains `name` or is within MAX_SUGGESTED_EDITS of it, or null. Edits that
// replace all of `name` do not count, and a name that contains it ranks between one edit and two.
static const char *find_suggestion(NameTable table, const char *name) {
    const char *nearest_name = nullptr;
    double min_cost = INFINITY;
    size_t length = strlen(name);
    for (size_t row = 0; row < table.count; row++) {
        const char *candidate = name_table_get_name(table, row);
        size_t distance = compute_edit_distance(name, candidate);
        double cost = distance <= MAX_SUGGESTED_EDITS && distance < length ? (double)distance : INFINITY;
        if (length >= MIN_CONTAINED_LENGTH && strcasestr(candidate, name))
            cost = 2 - 1 / (double)distance;
        if (cost < min_cost) {
            min_cost = cost;
            nearest_name = candidate;
        }
    }
    return nearest_name;
}

// Writes the names of `table` to `list`, separated by commas. A list past MAX_LIST_LENGTH ends in "...".
static void format_names(NameTable table, char list[static MAX_LIST_LENGTH]) {
    size_t length = 0;
    for (size_t row = 0; row < table.count; row++) {
        const char *name = name_table_get_name(table, row);
        bool is_full = length + strlen(name) + sizeof ", , ..." > MAX_LIST_LENGTH;
        length += (size_t)snprintf(list + length, MAX_LIST_LENGTH - length, "%s%s", length ? ", " : "",
                                   is_full ? "..." : name);
        if (is_full)
            return;
    }
}

int name_table_lookup(NameTable table, const char *name, const char *category, Error *error) {
    int index = name_table_find(table, name);
    if (index >= 0)
        return index;
    const char *suggestion = find_suggestion(table, name);
    if (suggestion) {
        error_set_input(error, "unknown %s '%.*s'; did you mean '%s'?", category, MAX_COMPARED_LENGTH, name,
                        suggestion);
        return -1;
    }
    char list[MAX_LIST_LENGTH] = "";
    format_names(table, list);
    error_set_input(error, "unknown %s '%.*s'; valid names: %s", category, MAX_COMPARED_LENGTH, name, list);
    return -1;
}
