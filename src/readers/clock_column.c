#include "readers/clock_column.h"

#include <ctype.h>
#include <float.h>
#include <math.h>
#include <stdckdint.h>
#include <time.h>

static constexpr int64_t HOUR_SECONDS = 3600;
static constexpr int64_t DAY_SECONDS = 24 * HOUR_SECONDS;
static constexpr int MAX_DECIMALS = 15; // Later decimals are dropped.
// Numeric times from this magnitude are also tracked exactly.
static constexpr double MIN_LARGE_TIME = 1e9;
// The exact times are used if rounding to doubles can change a step by more than this fraction.
static constexpr double MAX_STEP_ERROR = 1e-3;

// Each scan function advances `*cursor` past what it reads, and returns false if that is not there.
static bool scan_character(const char **cursor, const char *choices) {
    bool is_match = **cursor && strchr(choices, **cursor);
    *cursor += is_match;
    return is_match;
}

static bool scan_integer(const char **cursor, int min_digit_count, int max_digit_count, int64_t *value) {
    int digit_count = 0;
    for (*value = 0; digit_count < max_digit_count && isdigit((unsigned char)**cursor); digit_count++)
        if (ckd_mul(value, *value, 10) || ckd_add(value, *value, *(*cursor)++ - '0'))
            return false;
    return digit_count >= min_digit_count;
}

static bool scan_fraction(const char **cursor, FixedPoint *number) {
    if (!scan_character(cursor, ".,"))
        return false;
    const char *start = *cursor;
    scan_integer(cursor, 0, MAX_DECIMALS, &number->fraction);
    number->decimal_count = (int)(*cursor - start);
    *cursor += strspn(*cursor, "0123456789");
    return true;
}

// Two fields are hours and minutes after a date. Alone they are accepted only as m:ss.f.
static bool scan_time_of_day(const char **cursor, bool follows_date, FixedPoint *seconds) {
    int64_t first = 0, second = 0, third = 0;
    if (!scan_integer(cursor, 1, 6, &first) || !scan_character(cursor, ":") ||
        !scan_integer(cursor, 2, 2, &second) || second >= 60)
        return false;
    seconds->integer = 60 * first + second;
    if (!scan_character(cursor, ":") && !follows_date)
        return scan_fraction(cursor, seconds);
    if ((*cursor)[-1] == ':' && (!scan_integer(cursor, 2, 2, &third) || third > 60))
        return false;
    seconds->integer = 60 * seconds->integer + third;
    scan_fraction(cursor, seconds);
    return true;
}

// Converts `seconds` to UTC if a zone such as Z, +01 or -05:30 follows.
static bool scan_zone(const char **cursor, FixedPoint *seconds) {
    scan_character(cursor, " ");
    int64_t sign = **cursor == '-' ? -1 : 1, hours = 0, minutes = 0;
    if (scan_character(cursor, "+-")) {
        if (!scan_integer(cursor, 2, 2, &hours))
            return false;
        scan_character(cursor, ":");
        scan_integer(cursor, 0, 2, &minutes);
    } else if (strcmp(*cursor, "Z") == 0 || strcmp(*cursor, "UTC") == 0) {
        *cursor += strlen(*cursor);
    }
    seconds->integer -= sign * 60 * (60 * hours + minutes);
    return true;
}

static bool parse_iso_timestamp(const char *cell, FixedPoint *seconds) {
    int64_t year = 0, month = 0, day = 0;
    if (!scan_integer(&cell, 4, 4, &year) || !scan_character(&cell, "-/") ||
        !scan_integer(&cell, 1, 2, &month) || !scan_character(&cell, "-/") ||
        !scan_integer(&cell, 1, 2, &day) || month < 1 || month > 12 || day < 1 || day > 31)
        return false;
    if (scan_character(&cell, "T ") && !(scan_time_of_day(&cell, true, seconds) && scan_zone(&cell, seconds)))
        return false;
    seconds->integer +=
        timegm(&(struct tm){.tm_year = (int)year - 1900, .tm_mon = (int)month - 1, .tm_mday = (int)day});
    return !*cell;
}

// pandas writes a duration in this form.
static bool parse_duration(const char *cell, FixedPoint *seconds) {
    int64_t day_count = 0;
    if (!scan_integer(&cell, 1, 6, &day_count) || strncmp(cell, " days ", strlen(" days ")) != 0)
        return false;
    cell += strlen(" days ");
    bool ok = scan_time_of_day(&cell, true, seconds) && !*cell;
    seconds->integer += day_count * DAY_SECONDS;
    return ok;
}

static bool parse_local_timestamp(const char *cell, TimeCell *time) {
    for (int i = 0; i < 3; i++) {
        int64_t field = 0;
        if (!scan_integer(&cell, 1, 4, &field) || !scan_character(&cell, i < 2 ? "./-" : " "))
            return false;
        time->date_digits = 10'000 * time->date_digits + field;
    }
    return scan_time_of_day(&cell, true, &time->seconds) && !*cell;
}

CellKind time_cell_parse(const char *cell, TimeCell *time) {
    *time = (TimeCell){.format = TIME_NUMBER};
    CellKind kind = cell_parse(cell, &time->number);
    if (kind != CELL_TEXT)
        return kind;
    const char *cursor = cell;
    *time = (TimeCell){.format = TIME_OF_DAY};
    if (scan_time_of_day(&cursor, false, &time->seconds) && !*cursor)
        return CELL_NUMBER;
    *time = (TimeCell){.format = TIME_TIMESTAMP};
    if (parse_iso_timestamp(cell, &time->seconds) || parse_duration(cell, &time->seconds))
        return CELL_NUMBER;
    *time = (TimeCell){.format = TIME_LOCAL_DATE};
    return parse_local_timestamp(cell, time) ? CELL_NUMBER : CELL_TEXT;
}

// The result is correctly rounded if it has at most 15 digits.
static double subtract_fixed_points(FixedPoint a, FixedPoint b) {
    for (; a.decimal_count < b.decimal_count; a.decimal_count++)
        a.fraction *= 10;
    for (; b.decimal_count < a.decimal_count; b.decimal_count++)
        b.fraction *= 10;
    double scale = 1;
    for (int i = 0; i < a.decimal_count; i++)
        scale *= 10;
    return ((double)(a.integer - b.integer) * scale + (double)(a.fraction - b.fraction)) / scale;
}

// Tracking ends at the first number that has a sign or an exponent.
static void track_exact_offset(Arena *arena, ClockColumn *clock, const char *cell) {
    if (clock->count == 0 ? clock->first.number < MIN_LARGE_TIME : !clock->exact_offsets)
        return;
    FixedPoint exact = {};
    if (!scan_integer(&cell, 1, 19, &exact.integer) || (*cell && !scan_fraction(&cell, &exact)) || *cell) {
        clock->exact_offsets = nullptr;
        return;
    }
    if (clock->count == 0)
        clock->first.seconds = exact;
    size_t offset_count = clock->count;
    *ARENA_PUSH(arena, clock->exact_offsets, offset_count) =
        subtract_fixed_points(exact, clock->first.seconds);
}

static bool is_midnight_between(FixedPoint before, FixedPoint after) {
    return before.integer / HOUR_SECONDS == 23 && after.integer < HOUR_SECONDS;
}

bool clock_column_append(Arena *arena, ClockColumn *clock, const char *cell, const TimeCell *time,
                         double *value, Error *error) {
    if (clock->count == 0)
        clock->first = clock->previous = *time;
    if (time->format != clock->first.format)
        return error_set_input(error, "the time '%s' has a different format from the first row's",
                               cell_escape(cell).string);
    if (time->date_digits != clock->first.date_digits)
        return error_set_input(error,
                               "the date changes in '%s', and may be day/month or month/day; write it as "
                               "year-month-day (ISO 8601)",
                               cell_escape(cell).string);
    if (time->format == TIME_NUMBER) {
        track_exact_offset(arena, clock, cell);
        *value = time->number;
    } else {
        if (time->format == TIME_OF_DAY)
            clock->day_offset_seconds +=
                DAY_SECONDS * (is_midnight_between(clock->previous.seconds, time->seconds) -
                               is_midnight_between(time->seconds, clock->previous.seconds));
        FixedPoint seconds = time->seconds;
        seconds.integer += clock->day_offset_seconds;
        *value = subtract_fixed_points(seconds, clock->first.seconds);
    }
    clock->previous = *time;
    clock->count++;
    return true;
}

static bool needs_exact_offsets(const ClockColumn *clock) {
    double min_step = INFINITY;
    for (size_t i = 1; i < clock->count; i++)
        if (clock->exact_offsets[i] > clock->exact_offsets[i - 1])
            min_step = fmin(min_step, clock->exact_offsets[i] - clock->exact_offsets[i - 1]);
    double max_time = fmax(clock->first.number, clock->previous.number);
    return max_time > 0x1p53 || DBL_EPSILON * max_time > MAX_STEP_ERROR * min_step;
}

void clock_column_finish(Arena *arena, const ClockColumn *clock, Observations *observations) {
    if (clock->first.format != TIME_NUMBER)
        observations_add_summary_line(arena, observations, "clock: seconds from the first row");
    if (!clock->exact_offsets || !needs_exact_offsets(clock))
        return;
    for (size_t i = 0, offset_index = 0; i < observations->count; i++)
        if (!isnan(observations->items[i].time))
            observations->items[i].time = clock->exact_offsets[offset_index++];
    observations_add_summary_line(arena, observations, "clock: relative to the first row");
}
