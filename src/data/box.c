#include "data/box.h"

#include "base/number.h"
#include "expr/lowering.h"

#include <math.h>

// A bound is a number or a constant expression, such as 3*pi/2.
static bool parse_bound(Arena *arena, const char *text, double *value) {
    if (number_parse(text, value))
        return true;
    Graph graph = {.arena = arena};
    Scope scope = {.graph = &graph, .error = &(Error){}};
    const AstNode *list = ast_parse(arena, "", text, scope.error);
    if (!list || list->children->next)
        return false;
    int node = scope_lower_ast(&scope, list->children);
    *value = graph.nodes[node].value;
    return !scope.has_failed;
}

static bool parse_interval(Arena *arena, const char *text, Interval *interval, Error *error) {
    StringList bounds = string_split(arena, text, ":");
    if (bounds.count > 2 || !parse_bound(arena, bounds.items[0], &interval->low) ||
        !parse_bound(arena, bounds.items[bounds.count - 1], &interval->high))
        return error_set_input(error, "expected a half-width or LOW:HIGH, found '%.64s'", text);
    if (bounds.count == 1)
        interval->low = -interval->high;
    if (interval->low >= interval->high)
        return error_set_input(error, "the range '%.64s' is empty", text);
    if (!isfinite(interval->high - interval->low))
        return error_set_input(error, "the range '%.64s' is too wide: its width is not finite", text);
    *interval = (Interval){interval->low + 0.0, interval->high + 0.0}; // This turns -0 into 0.
    return true;
}

StringList box_split_ranges(Arena *arena, const char *text) {
    StringList parts = string_split(arena, text, " \t"), ranges = {};
    for (size_t i = 0; i < parts.count; i++)
        if (*parts.items[i])
            *ARENA_PUSH(arena, ranges.items, ranges.count) = parts.items[i];
    return ranges;
}

bool box_parse(Arena *arena, const char *text, int size, Interval *intervals, Error *error) {
    StringList ranges = box_split_ranges(arena, text);
    int count = (int)ranges.count;
    for (int i = 0; i < count; i++) {
        Interval interval = {};
        if (!parse_interval(arena, ranges.items[i], &interval, error))
            return false;
        if (i < size)
            intervals[i] = interval;
    }
    if (count != 1 && count != size)
        return error_set_input(
            error, "%d ranges, but n is %d: specify one for all coordinates, or one for each", count, size);
    for (int i = count; i < size; i++)
        intervals[i] = intervals[0];
    return true;
}

const char *box_canonicalise(Arena *arena, const char *text, int size, Error *error) {
    Interval *intervals = ARENA_NEW(arena, Interval, (size_t)size);
    if (!box_parse(arena, text, size, intervals, error))
        return nullptr;
    size_t count = 1;
    for (int i = 1; i < size; i++)
        if (intervals[i].low != intervals[0].low || intervals[i].high != intervals[0].high)
            count = (size_t)size;
    const char **parts = ARENA_NEW(arena, const char *, count);
    for (size_t i = 0; i < count; i++) {
        NumberString low = number_format(intervals[i].low), high = number_format(intervals[i].high);
        parts[i] = intervals[i].low == -intervals[i].high
                       ? arena_printf(arena, "%s", high.string)
                       : arena_printf(arena, "%s:%s", low.string, high.string);
    }
    return string_join(arena, parts, count, " ");
}
