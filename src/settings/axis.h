// A key and its values as a user wrote them, in a sweep file or on the command line.
#pragma once

#include "settings/keys.h"

typedef struct {
    const char *string;
    size_t line;
    bool is_literal; // It is the name of an existing file, so its braces are not expanded.
} AxisValue;

typedef struct {
    Key key;
    const char *member; // the k of constants.k or the L of invariants.L, or ""
    const char *file;   // null on the command line
    size_t line;
    AxisValue *items;
    size_t count;
} Axis;

// Sets `axis->key` and `axis->member` from a `name` such as learning_rate or constants.k. Accepts derived
// keys.
[[nodiscard]] bool axis_parse_name(Arena *arena, const char *name, Axis *axis, Error *error);
// Returns the name that axis_parse_name parses.
const char *axis_format_label(Arena *arena, const Axis *axis);
// Prefixes the message of `error` with the axis's file, `line` and key. Returns false.
[[nodiscard]] bool axis_add_error_location(const Axis *axis, size_t line, Error *error);

// Returns whether `argument` has the form KEY=VALUE, and so is not a path.
bool argument_is_assignment(const char *argument);
// Parses KEY=VALUE,VALUE,... The values are not yet validated.
[[nodiscard]] bool axis_parse_argument(Arena *arena, const char *argument, Axis *axis, Error *error);

// Returns the number of values after braces and ranges such as 0..4 are expanded, without expanding them.
double axis_count_values(const Axis *axis);
// Replaces each item by the strings that its braces expand to.
[[nodiscard]] bool axis_expand_braces(Arena *arena, Axis *axis, Error *error);
// Validates the items, expands braces and ranges, and replaces each value by its canonical form.
[[nodiscard]] bool axis_canonicalise(Arena *arena, Axis *axis, Error *error);
