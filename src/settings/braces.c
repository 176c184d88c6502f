#include "settings/braces.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

static constexpr int MAX_RANGE_DIGITS = 15;

typedef struct {
    const char *begin, *end;
} Span;

typedef struct {
    long long first, step;
    double count;
    int width;      // The numbers are padded with zeros to this length.
    bool is_letter; // `first` is a character.
} BraceRange;

// Returns the first comma or unmatched closing brace outside brackets, or `span.end`.
static const char *find_delimiter(Span span) {
    int depth = 0;
    for (const char *cursor = span.begin; cursor < span.end; cursor++) {
        if (!depth && (*cursor == ',' || *cursor == '}'))
            return cursor;
        depth += strchr("{([", *cursor) ? 1 : depth && strchr("})]", *cursor) ? -1 : 0;
    }
    return span.end;
}

// Returns the end of the integer at `string`, or null. It updates `width` if the integer has a leading zero.
static const char *parse_integer(const char *string, long long *value, int *width) {
    const char *digits = string + (*string == '-');
    size_t digit_count = strspn(digits, "0123456789");
    if (!digit_count || digit_count > MAX_RANGE_DIGITS)
        return nullptr;
    *value = strtoll(string, nullptr, 10);
    int length = (int)(digits + digit_count - string);
    if (digit_count > 1 && *digits == '0' && length > *width)
        *width = length;
    return string + length;
}

// `body` is followed by its closing brace, which ends every scan.
static bool parse_range(Span body, BraceRange *range) {
    const char *cursor = body.begin;
    long long last = 0;
    *range = (BraceRange){.step = 1, .is_letter = isalpha((unsigned char)*cursor)};
    if (range->is_letter) {
        if (strncmp(cursor + 1, "..", 2) != 0 || !isalpha((unsigned char)cursor[3]))
            return false;
        range->first = (unsigned char)cursor[0];
        last = (unsigned char)cursor[3];
        cursor += 4;
    } else {
        cursor = parse_integer(cursor, &range->first, &range->width);
        cursor = cursor && strncmp(cursor, "..", 2) == 0 ? parse_integer(cursor + 2, &last, &range->width)
                                                         : nullptr;
    }
    if (cursor && strncmp(cursor, "..", 2) == 0)
        cursor = parse_integer(cursor + 2, &range->step, &(int){});
    if (cursor != body.end || !range->step)
        return false;
    range->step = last < range->first ? -llabs(range->step) : llabs(range->step);
    long long count = (last - range->first) / range->step + 1;
    range->count = (double)count;
    return true;
}

// Sets `body` to the text inside the first list or range of `span`. Returns false if there is none.
static bool find_group(Span span, Span *body) {
    for (const char *cursor = span.begin; cursor < span.end; cursor++) {
        if (*cursor != '{')
            continue;
        *body = (Span){cursor + 1, find_delimiter((Span){cursor + 1, span.end})};
        bool is_list = false;
        for (; body->end < span.end && *body->end == ','; is_list = true)
            body->end = find_delimiter((Span){body->end + 1, span.end});
        if (body->end < span.end && (is_list || parse_range(*body, &(BraceRange){})))
            return true;
    }
    return false;
}

static double count_span_values(Span span);

static double count_group_values(Span body) {
    BraceRange range;
    if (parse_range(body, &range))
        return range.count;
    double count = 0;
    for (const char *end = nullptr; end != body.end; body.begin = end + 1) {
        end = find_delimiter(body);
        count += count_span_values((Span){body.begin, end});
    }
    return count;
}

static double count_span_values(Span span) {
    double count = 1;
    for (Span body; find_group(span, &body); span.begin = body.end + 1)
        count *= count_group_values(body);
    return count;
}

double braces_count_values(const char *pattern) {
    int brace_count = 0;
    for (const char *cursor = strchr(pattern, '{'); cursor; cursor = strchr(cursor + 1, '{'))
        if (++brace_count > MAX_BRACE_COUNT)
            return INFINITY;
    return brace_count ? count_span_values((Span){pattern, pattern + strlen(pattern)}) : 1;
}

static const char *format_span_value(Arena *arena, Span span, size_t index);

static const char *format_group_value(Arena *arena, Span body, size_t index) {
    BraceRange range;
    if (parse_range(body, &range)) {
        long long value = range.first + (long long)index * range.step;
        return range.is_letter ? arena_printf(arena, "%c", (char)value)
                               : arena_printf(arena, "%0*lld", range.width, value);
    }
    while (true) {
        Span item = {body.begin, find_delimiter(body)};
        size_t count = (size_t)count_span_values(item);
        if (index < count) {
            const char *value = format_span_value(arena, item, index);
            return string_trim(arena, value, strlen(value));
        }
        index -= count;
        body.begin = item.end + 1;
    }
}

static const char *format_span_value(Arena *arena, Span span, size_t index) {
    Span body;
    if (!find_group(span, &body))
        return arena_printf(arena, "%.*s", (int)(span.end - span.begin), span.begin);
    Span suffix = {body.end + 1, span.end};
    size_t suffix_count = (size_t)count_span_values(suffix);
    return arena_printf(arena, "%.*s%s%s", (int)(body.begin - 1 - span.begin), span.begin,
                        format_group_value(arena, body, index / suffix_count),
                        format_span_value(arena, suffix, index % suffix_count));
}

const char *braces_format_value(Arena *arena, const char *pattern, size_t index) {
    if (!strchr(pattern, '{'))
        return pattern;
    Arena scratch = {};
    const char *value = arena_printf(
        arena, "%s", format_span_value(&scratch, (Span){pattern, pattern + strlen(pattern)}, index));
    arena_free(&scratch);
    return value;
}
