#include "readers/axis_order.h"

#include "base/limits.h"
#include "base/name_table.h"

#include <math.h>

static constexpr size_t MIN_ROW_COUNT = 5;

static const char *const role_names[AXIS_ROLE_COUNT] = {"trajectory", "time", "state"};

// These are all orders, by rank. The first of each rank is the default.
static const AxisOrder rank_1_orders[] = {{{-1, 0, -1}}};
static const AxisOrder rank_2_orders[] = {{{-1, 0, 1}}, {{-1, 1, 0}}};
static const AxisOrder rank_3_orders[] = {{{0, 1, 2}}, {{1, 0, 2}}, {{0, 2, 1}},
                                          {{2, 0, 1}}, {{1, 2, 0}}, {{2, 1, 0}}};
static const struct {
    const AxisOrder *items;
    size_t count;
} orders_by_rank[ARRAY_MAX_RANK + 1] = {[1] = {rank_1_orders, COUNT_OF(rank_1_orders)},
                                        [2] = {rank_2_orders, COUNT_OF(rank_2_orders)},
                                        [3] = {rank_3_orders, COUNT_OF(rank_3_orders)}};

size_t axis_order_get_length(AxisOrder order, const Array *array, AxisRole role) {
    return order.axes[role] < 0 ? 1 : array->shape[order.axes[role]];
}

const char *axis_order_format(Arena *arena, AxisOrder order) {
    const char *names[ARRAY_MAX_RANK] = {};
    size_t rank = 0;
    for (AxisRole role = 0; role < AXIS_ROLE_COUNT; role++) {
        if (order.axes[role] >= 0) {
            names[order.axes[role]] = role_names[role];
            rank++;
        }
    }
    return string_join(arena, names, rank, " ");
}

static bool parse_axes(Arena *arena, const StoredArray *stored, const char *axes, AxisOrder *order,
                       Error *error) {
    StringList names = string_split(arena, axes, " \t,;");
    *order = (AxisOrder){{-1, -1, -1}};
    int rank = 0;
    for (size_t i = 0; i < names.count; i++) {
        if (!*names.items[i])
            continue;
        int role = name_table_lookup(NAME_TABLE(role_names), names.items[i], "axis", error);
        if (role < 0)
            return false;
        if (order->axes[role] >= 0)
            return error_set_input(error, "%s is given twice", role_names[role]);
        order->axes[role] = rank++;
    }
    return (rank == stored->array.rank && order->axes[AXIS_TIME] >= 0) ||
           error_set_input(error,
                           "expected one of trajectory, time and state for each axis of %s, including time",
                           stored_array_format(arena, stored));
}

static bool fits_constraints(AxisOrder order, const Array *array, const AxisConstraints *constraints) {
    size_t width = axis_order_get_length(order, array, AXIS_STATE), time_count = constraints->time_count;
    size_t point_count = axis_order_get_length(order, array, AXIS_TIME);
    size_t row_count = point_count * axis_order_get_length(order, array, AXIS_TRAJECTORY);
    return (constraints->width ? width == constraints->width : width <= 2 * MAX_N) &&
           row_count >= MIN_ROW_COUNT &&
           (time_count == 1 || time_count == point_count || time_count == row_count);
}

typedef struct {
    double mean_square_change; // This is the mean square of the first differences.
    // This is the mean square of the second differences divided by that. It is near 0 for a smooth curve and
    // 3 for independent values.
    double roughness;
} AxisSmoothness;

// The roughness is NaN if the axis has under three entries or the values along it are constant.
static AxisSmoothness measure_smoothness(const StoredArray *stored, int axis) {
    const Array *array = &stored->array;
    size_t stride = stored_array_get_stride(stored, axis), length = array->shape[axis],
           size = array_get_size(array);
    double first_sum = 0, second_sum = 0, count = 0;
    size_t span = length > 2 ? 2 : 1; // the steps that each term covers
    for (size_t block = 0; length > 1 && block < size; block += stride * length) {
        for (const double *x = array->values + block; x < array->values + block + stride * (length - span);
             x++) {
            double before = x[stride] - x[0], after = x[span * stride] - x[(span - 1) * stride];
            if (!isfinite(after - before))
                continue;
            first_sum += (before * before + after * after) / 2;
            second_sum += (after - before) * (after - before);
            count++;
        }
    }
    return (AxisSmoothness){first_sum / count, length > 2 ? second_sum / first_sum : NAN};
}

// A time axis of two points has no roughness. If the state is wider than two, that axis may hold q and p.
static bool is_far_smoother(AxisSmoothness other, AxisSmoothness time, size_t point_count, size_t width) {
    double max_roughness = point_count == 2 && width > 2 ? 1 : 1.5 * time.roughness;
    return 10 * other.roughness < time.roughness ||
           (4 * other.mean_square_change < time.mean_square_change && other.roughness < max_roughness);
}

// An ensemble with sorted initial states is also smooth across its trajectories, so another axis counts only
// if it is longer than the time axis or the time axis is rough.
static bool validate_smoothness(Arena *arena, const StoredArray *stored, const AxisConstraints *constraints,
                                AxisOrder order, Error *error) {
    const Array *array = &stored->array;
    int time_axis = order.axes[AXIS_TIME];
    AxisSmoothness time = measure_smoothness(stored, time_axis);
    for (size_t i = 0; i < orders_by_rank[array->rank].count; i++) {
        AxisOrder alternative = orders_by_rank[array->rank].items[i];
        int axis = alternative.axes[AXIS_TIME];
        if (axis == time_axis || array->shape[axis] < MIN_ROW_COUNT ||
            !fits_constraints(alternative, array, constraints) ||
            !(array->shape[axis] > array->shape[time_axis] || time.roughness > 1))
            continue;
        if (is_far_smoother(measure_smoothness(stored, axis), time, array->shape[time_axis],
                            axis_order_get_length(order, array, AXIS_STATE)))
            return error_set_input(
                error,
                "%s is far smoother along axis %d than along axis %d, which would be time; set "
                "axes='%s' if axis %d is time, or else axes='%s'",
                stored_array_format(arena, stored), axis + 1, time_axis + 1,
                axis_order_format(arena, alternative), axis + 1, axis_order_format(arena, order));
    }
    return true;
}

// Among orders that are not the default, a state of one coordinate is implausible. So is a wider state than
// the last axis would give.
static bool is_plausible(AxisOrder order, const Array *array, const AxisConstraints *constraints,
                         const AxisOrder *first_fit) {
    size_t width = axis_order_get_length(order, array, AXIS_STATE);
    if (!constraints->width && width == 1)
        return false;
    return !first_fit || first_fit->axes[AXIS_STATE] != array->rank - 1 ||
           width < array->shape[array->rank - 1];
}

bool axis_order_choose(Arena *arena, const StoredArray *stored, const AxisConstraints *constraints,
                       AxisOrder *order, Error *error) {
    const Array *array = &stored->array;
    if (constraints->axes && *constraints->axes)
        return parse_axes(arena, stored, constraints->axes, order, error) || error_add_context(error, "axes");
    const AxisOrder *orders = orders_by_rank[array->rank].items, *first_fit = nullptr;
    *order = orders[0];
    bool does_default_fit = fits_constraints(orders[0], array, constraints);
    for (size_t i = 1; !does_default_fit && i < orders_by_rank[array->rank].count; i++) {
        if (!fits_constraints(orders[i], array, constraints) ||
            !is_plausible(orders[i], array, constraints, first_fit))
            continue;
        if (first_fit)
            return error_set_input(error, "%s can be read with axes='%s' or with axes='%s'; set the key axes",
                                   stored_array_format(arena, stored), axis_order_format(arena, *first_fit),
                                   axis_order_format(arena, orders[i]));
        first_fit = &orders[i];
        *order = orders[i];
    }
    return !constraints->should_be_smooth || validate_smoothness(arena, stored, constraints, *order, error);
}
