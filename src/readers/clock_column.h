// The time column of a text table: numbers, times of day, or dates with times.
#pragma once

#include "data/observations.h"
#include "readers/cells.h"

#include <stdint.h>

// This is the exact number `integer + fraction / 10^decimal_count`.
typedef struct {
    int64_t integer, fraction;
    int decimal_count;
} FixedPoint;

typedef enum {
    TIME_NUMBER,
    TIME_OF_DAY,     // The form is h:mm:ss or m:ss.f.
    TIME_TIMESTAMP,  // The form is an ISO 8601 date and time, or a duration such as "0 days 00:00:01".
    TIME_LOCAL_DATE, // A time of day follows a date such as 01/02/2031, whose order of fields is unknown.
} TimeFormat;

typedef struct {
    TimeFormat format;
    double number;       // It is set for TIME_NUMBER.
    FixedPoint seconds;  // It is set for the other formats. It omits a local date.
    int64_t date_digits; // These identify a local date.
} TimeCell;

CellKind time_cell_parse(const char *cell, TimeCell *time);

// `ClockColumn clock = {}` is a column without rows.
typedef struct {
    size_t count;
    TimeCell first, previous;
    int64_t day_offset_seconds; // This accumulates the midnights that a time of day has passed.
    double *exact_offsets; // For large numbers, this holds each time minus the first; otherwise it is null.
} ClockColumn;

// Sets `value` to the next row's time, which was parsed from `cell`. A time that is not a number is in
// seconds from the first.
[[nodiscard]] bool clock_column_append(Arena *arena, ClockColumn *clock, const char *cell,
                                       const TimeCell *time, double *value, Error *error);
// If doubles cannot resolve the steps, as with nanoseconds since 1970, replaces the times of `observations`
// by their exact offsets from the first. Adds a summary line if the times are offsets.
void clock_column_finish(Arena *arena, const ClockColumn *clock, Observations *observations);
