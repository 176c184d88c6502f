#include "readers/array_layout.h"

#include "base/limits.h"
#include "readers/axis_order.h"
#include "readers/cells.h"
#include "readers/column_map.h"

#include <math.h>

static constexpr size_t MAX_DISPLAYED_NAMES = 8;

// An array that is indexed as [trajectory, time, state]. The stride of an absent axis is 0.
typedef struct {
    const char *name;
    const double *values;
    size_t strides[AXIS_ROLE_COUNT];
} ArrayView;

typedef struct {
    Arena *arena;
    const ArrayFile *file;
    const ReaderSpec *spec;
    StoredArray x, t, y; // An array that is not used has no values.
    ColumnMap map;
    AxisOrder order;
    size_t trajectory_count, point_count;
    Error *error;
} LayoutReader;

static bool has_array(const ArrayFile *file, const char *name) {
    for (size_t i = 0; i < file->names.count; i++)
        if (string_equals(file->names.items[i], name))
            return true;
    return false;
}

static bool read_array(const LayoutReader *reader, const char *name, StoredArray *stored) {
    *stored = (StoredArray){.array.name = name};
    return reader->file->read_array(reader->file->context, reader->arena, stored, reader->error);
}

static bool report_unknown_arrays(const LayoutReader *reader, const char *expected) {
    const char *list = reader->file->names.count ? "" : "no arrays";
    for (size_t i = 0; i < reader->file->names.count && i < MAX_DISPLAYED_NAMES; i++)
        list = arena_printf(reader->arena, "%s%s'%s'", list, i ? ", " : "",
                            cell_escape(reader->file->names.items[i]).string);
    return error_set_input(reader->error, "the file has %s%s; expected %s", list,
                           reader->file->names.count > MAX_DISPLAYED_NAMES ? ", ..." : "", expected);
}

// Parses the key `columns`, and reads the arrays that the layout uses.
static bool read_arrays(LayoutReader *reader) {
    const ArrayFile *file = reader->file;
    bool has_columns = reader_spec_has_columns(reader->spec), is_single = file->names.count == 1;
    reader->map = (ColumnMap){.time = -1};
    if (has_columns && !column_map_parse(reader->arena, reader->spec->columns, &reader->map, reader->error))
        return false;
    if (!is_single && has_columns && (reader->map.time >= 0 || has_array(file, "y")))
        return report_unknown_arrays(reader,
                                     "one array for the key columns, or x and t for columns without t");
    if (!is_single && !has_array(file, "x"))
        return report_unknown_arrays(reader, "x and t; or x, t and y; or one array");
    bool has_times = !is_single && has_array(file, "t");
    if (!read_array(reader, is_single ? file->names.items[0] : "x", &reader->x) ||
        (has_times && !read_array(reader, "t", &reader->t)) ||
        (!is_single && has_array(file, "y") && !read_array(reader, "y", &reader->y)))
        return false;
    return has_times || reader->map.time >= 0 || reader->spec->step > 0 ||
           error_set_input(reader->error,
                           "the file has no array 't' for %s; name a time column in the key columns, as in "
                           "columns='t q p', or set the key time to the step between rows",
                           stored_array_format(reader->arena, &reader->x));
}

static size_t get_time_count(const LayoutReader *reader) {
    return reader->t.array.values ? array_get_size(&reader->t.array) : 1;
}

static bool choose_axes(LayoutReader *reader) {
    const Array *x = &reader->x.array, *y = &reader->y.array;
    const char *description = stored_array_format(reader->arena, &reader->x);
    size_t time_count = get_time_count(reader);
    if (x->rank < (reader->map.width == 1 ? 1 : 2))
        return error_set_input(reader->error, "%s must be [rows, columns] or [trajectories, rows, columns]",
                               description);
    if (y->values && (x->rank != y->rank || memcmp(x->shape, y->shape, sizeof x->shape) != 0))
        return error_set_input(reader->error, "%s and %s differ in shape", description,
                               stored_array_format(reader->arena, &reader->y));
    AxisConstraints constraints = {.axes = reader->spec->axes,
                                   .width = reader->map.width,
                                   .time_count = time_count,
                                   .should_be_smooth = !y->values && reader->map.time < 0};
    if (!axis_order_choose(reader->arena, &reader->x, &constraints, &reader->order, reader->error))
        return false;
    reader->trajectory_count = axis_order_get_length(reader->order, x, AXIS_TRAJECTORY);
    reader->point_count = axis_order_get_length(reader->order, x, AXIS_TIME);
    size_t width = axis_order_get_length(reader->order, x, AXIS_STATE),
           row_count = reader->trajectory_count * reader->point_count;
    if (reader->map.width && width != reader->map.width)
        return error_set_input(reader->error, "%s has %zu columns, but the key columns has %zu", description,
                               width, reader->map.width);
    if (row_count > MAX_SAMPLES || (!reader->map.width && width > 2 * MAX_N))
        return error_set_input(reader->error, "%s exceeds the limit of %d rows or of %d coordinates",
                               description, MAX_SAMPLES, 2 * MAX_N);
    if (time_count != 1 && time_count != reader->point_count && time_count != row_count)
        return error_set_input(reader->error,
                               "'t' has %zu entries; expected one step, or one for each row of %s",
                               time_count, description);
    if (!reader->map.width)
        reader->map = column_map_create_identity(reader->arena, (int)width);
    return true;
}

static ArrayView create_state_view(const StoredArray *stored, AxisOrder order) {
    ArrayView view = {.name = stored->array.name, .values = stored->array.values};
    for (AxisRole role = 0; role < AXIS_ROLE_COUNT; role++)
        view.strides[role] = order.axes[role] < 0 ? 0 : stored_array_get_stride(stored, order.axes[role]);
    return view;
}

// A matrix of times has the trajectory and time axes in the order that fits its shape, or else in that of
// `x`.
static ArrayView create_time_view(const LayoutReader *reader) {
    const Array *t = &reader->t.array;
    ArrayView view = {.name = "t", .values = t->values ? t->values : &reader->spec->step};
    size_t time_count = get_time_count(reader);
    if (time_count == 1 || time_count == reader->point_count) {
        view.strides[AXIS_TIME] = time_count > 1;
        return view;
    }
    bool is_time_first = reader->order.axes[AXIS_TIME] < reader->order.axes[AXIS_TRAJECTORY];
    int first_axis = 0;
    while (t->shape[first_axis] == 1)
        first_axis++;
    if (t->shape[first_axis] < time_count) {
        if (reader->point_count != reader->trajectory_count)
            is_time_first = t->shape[first_axis] == reader->point_count;
        is_time_first ^= reader->t.is_column_major;
    }
    view.strides[AXIS_TRAJECTORY] = is_time_first ? 1 : reader->point_count;
    view.strides[AXIS_TIME] = is_time_first ? reader->trajectory_count : 1;
    return view;
}

// `row` counts through all trajectories.
static double get_value(const LayoutReader *reader, const ArrayView *view, size_t row, int column) {
    return view->values[row / reader->point_count * view->strides[AXIS_TRAJECTORY] +
                        row % reader->point_count * view->strides[AXIS_TIME] +
                        (size_t)column * view->strides[AXIS_STATE]];
}

static bool report_invalid_value(const LayoutReader *reader, const ArrayView *view, size_t row, int column) {
    return error_set_input(reader->error, "'%s', row %zu, column %d: %g is not a finite number",
                           cell_escape(view->name).string, row + 1, column + 1,
                           get_value(reader, view, row, column));
}

// Copies the mapped columns of `row` to `values`. A NaN is a missing value, and sets `is_missing`.
static bool copy_values(const LayoutReader *reader, const ArrayView *view, size_t row, double *values,
                        bool *is_missing) {
    for (size_t i = 0; i < column_map_get_value_count(&reader->map); i++) {
        values[i] = get_value(reader, view, row, reader->map.values[i]);
        if (isinf(values[i]))
            return report_invalid_value(reader, view, row, reader->map.values[i]);
        *is_missing |= isnan(values[i]);
    }
    return true;
}

static bool validate_step(const LayoutReader *reader, size_t row, double step) {
    return (step > 0 && isfinite(step)) ||
           error_set_input(reader->error, "'t', row %zu: the step %g is not a positive, finite number",
                           row + 1, step);
}

static bool create_pairs(const LayoutReader *reader, Observations *observations) {
    size_t pair_count = reader->trajectory_count * reader->point_count,
           dimension = (size_t)reader->map.dimension;
    ArrayView x = create_state_view(&reader->x, reader->order),
              y = create_state_view(&reader->y, reader->order);
    ArrayView t = create_time_view(reader);
    double *values = arena_allocate(reader->arena, 2 * pair_count * dimension, sizeof *values);
    observations->items = ARENA_NEW(reader->arena, Observation, 2 * pair_count);
    observations->is_paired = true;
    for (size_t row = 0; row < pair_count; row++, values += 2 * dimension) {
        double step = get_value(reader, &t, row, 0);
        bool is_missing = false;
        if (!copy_values(reader, &x, row, values, &is_missing) ||
            !copy_values(reader, &y, row, values + dimension, &is_missing) ||
            (!is_missing && !validate_step(reader, row, step)))
            return false;
        observations->items[observations->count++] = (Observation){.values = values, .line = row + 1};
        observations->items[observations->count++] =
            (Observation){.time = step, .values = values + dimension, .line = row + 1};
    }
    return true;
}

// `previous` is the label of the row above.
static const char *get_label(const LayoutReader *reader, const ArrayView *x, size_t row,
                             const char *previous) {
    int column = reader->map.trajectory;
    if (column >= 0)
        return row > 0 && get_value(reader, x, row, column) == get_value(reader, x, row - 1, column)
                   ? previous
                   : string_format_number(reader->arena, get_value(reader, x, row, column));
    return reader->trajectory_count > 1 && row % reader->point_count == 0
               ? arena_printf(reader->arena, "%zu", row)
               : previous;
}

static bool create_rows(const LayoutReader *reader, Observations *observations) {
    size_t row_count = reader->trajectory_count * reader->point_count,
           value_count = column_map_get_value_count(&reader->map);
    bool has_time_column = reader->map.time >= 0, is_step = !has_time_column && get_time_count(reader) == 1;
    ArrayView x = create_state_view(&reader->x, reader->order),
              t = has_time_column ? x : create_time_view(reader);
    int time_column = has_time_column ? reader->map.time : 0;
    if (is_step && !validate_step(reader, 0, *t.values))
        return false;
    // The rows of a table without a clock may interleave their trajectories, as in a text table.
    if (is_step &&
        (reader->map.trajectory >= 0 || (reader_spec_has_columns(reader->spec) && !reader->t.array.values)))
        observations->fixed_step = *t.values;
    double *values = arena_allocate(reader->arena, row_count * value_count, sizeof *values);
    observations->items = ARENA_NEW(reader->arena, Observation, row_count);
    const char *label = nullptr;
    for (size_t row = 0; row < row_count; row++, values += value_count) {
        double time = is_step ? *t.values * (double)(row % reader->point_count)
                              : get_value(reader, &t, row, time_column);
        bool is_missing = false;
        if (!copy_values(reader, &x, row, values, &is_missing))
            return false;
        if (isinf(time) || (isnan(time) && !is_missing))
            return report_invalid_value(reader, &t, row, time_column);
        label = get_label(reader, &x, row, label);
        observations->items[observations->count++] =
            (Observation){.label = label, .time = time, .values = values, .line = row + 1};
    }
    return true;
}

static void add_summary(const LayoutReader *reader, Observations *observations) {
    Arena *arena = reader->arena;
    observations_add_summary_line(
        arena, observations,
        arena_printf(arena, "axes of %s: %s%s", stored_array_format(arena, &reader->x),
                     axis_order_format(arena, reader->order),
                     reader->y.array.values ? "; each row is paired with that of 'y'" : ""));
    column_map_describe(arena, &reader->map, (StringList){}, observations);
    if (!reader->t.array.values && reader->map.time < 0)
        observations_add_summary_line(
            arena, observations,
            arena_printf(arena, "clock: none; the key time sets the step to %g", reader->spec->step));
}

bool array_layout_read_observations(Arena *arena, const ArrayFile *file, const ReaderSpec *spec,
                                    Observations *observations, Error *error) {
    LayoutReader reader = {.arena = arena, .file = file, .spec = spec, .error = error};
    if (!read_arrays(&reader) || !choose_axes(&reader))
        return false;
    *observations = (Observations){.location_name = "row"};
    add_summary(&reader, observations);
    return reader.y.array.values ? create_pairs(&reader, observations) : create_rows(&reader, observations);
}
