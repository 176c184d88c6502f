// The rows of an input file, in file order: what every reader returns.
#pragma once

#include "base/strings.h"

// Each number is finite, or NaN if the file has no value for it. The time is NaN only if the state has a NaN.
typedef struct {
    // It identifies the trajectory, and is null in all rows or in none. A reset of the time also starts a
    // trajectory.
    const char *label;
    double time;
    const double *values; // These are the state, then the inputs, then the parameters.
    size_t line;          // It counts from 1.
} Observation;

typedef struct {
    Observation *items;
    size_t count;
    int dimension; // This is the number of recorded state coordinates.
    int input_count, parameter_count;
    bool is_positions_only; // The state is q1..qn, without momenta.
    // If it is set, items 2i and 2i + 1 are the start and the end of pair i, and only the positive difference
    // of their times is significant.
    bool is_paired;
    double fixed_step;         // If it is positive, the file has no clock, and this is the time between rows.
    const char *angles;        // This is the key `angles`, or null; see data/angles.h.
    const char *location_name; // Error messages use this noun for `line`, such as "line" or "row".
    StringList summary_lines;  // These tell the user how the reader interpreted the file.
} Observations;

static inline void observations_add_summary_line(Arena *target, Observations *observations,
                                                 const char *line) {
    *ARENA_PUSH(target, observations->summary_lines.items, observations->summary_lines.count) = line;
}

static inline size_t observations_get_value_count(const Observations *observations) {
    return (size_t)observations->dimension + (size_t)observations->input_count +
           (size_t)observations->parameter_count;
}
