// Which axis of an array counts trajectories, which counts times, and which holds the state.
#pragma once

#include "readers/array_file.h"

typedef enum { AXIS_TRAJECTORY, AXIS_TIME, AXIS_STATE, AXIS_ROLE_COUNT } AxisRole;

typedef struct {
    int axes[AXIS_ROLE_COUNT]; // This is the array's axis for each role, or -1 if it has none.
} AxisOrder;

// What the rest of the file and the keys say about an array's axes.
typedef struct {
    const char *axes;      // This is the key `axes`, or null or "".
    size_t width;          // This is the length of the state axis, or 0 if it is unknown.
    size_t time_count;     // This is the size of the array `t`, or 1 if there is none.
    bool should_be_smooth; // Rows are consecutive in time, and no column of the array confirms that.
} AxisConstraints;

// Returns the length of the axis with `role`, or 1 if there is none.
size_t axis_order_get_length(AxisOrder order, const Array *array, AxisRole role);
// Returns the value of the key `axes` that selects `order`.
const char *axis_order_format(Arena *arena, AxisOrder order);

// Uses the key `axes`, else the order trajectory, time, state if it fits, else the only order that does.
// Fails if several fit equally, or if the values suggest another order. It does not validate the lengths of
// the result.
[[nodiscard]] bool axis_order_choose(Arena *arena, const StoredArray *stored,
                                     const AxisConstraints *constraints, AxisOrder *order, Error *error);
