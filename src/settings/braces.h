// Brace expansion, by the rules of Bash: {a,b}, {2..8}, {2..8..2}, {08..10}, {a..c}, nested and in sequence.
// Braces that hold neither a list nor a range are ordinary characters.
#pragma once

#include "base/strings.h"

constexpr int MAX_BRACE_COUNT = 64;

// Returns the number of strings that `pattern` expands to, without expanding it. It is infinite if `pattern`
// has more than MAX_BRACE_COUNT opening braces.
double braces_count_values(const char *pattern);
// Returns the string with `index` in the expansion of `pattern`. The first group varies least often.
const char *braces_format_value(Arena *arena, const char *pattern, size_t index);
