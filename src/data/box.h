// The ranges that samples are drawn from. A range is a half-width ("2") or an interval ("0:pi"), and a box
// has one range for all coordinates or one for each.
#pragma once

#include "base/arena.h"
#include "base/strings.h"

typedef struct {
    double low, high;
} Interval;

// Fills `intervals` [size].
[[nodiscard]] bool box_parse(Arena *arena, const char *text, int size, Interval *intervals, Error *error);
// Returns the canonical form of the box ("-2:2 -2:2" becomes "2"), or null on an error.
[[nodiscard]] const char *box_canonicalise(Arena *arena, const char *text, int size, Error *error);
// Returns the ranges of `text`, unparsed.
StringList box_split_ranges(Arena *arena, const char *text);
