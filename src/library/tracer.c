// A model steps many orbits at once, but a tracer returns one orbit after another. It therefore computes a
// batch of orbits in short segments, returns the points of the first as they appear, and buffers those of
// the others. When their buffers are full, it halves the batch; the dropped orbits start again later.
#include "backends/tile.h"
#include "base/finite.h"
#include "library/api_guard.h"
#include "library/section.h"

#include <math.h>
#include <string.h>

static constexpr size_t MAX_BATCH_SIZE = 8 * (size_t)TILE;
static constexpr size_t MAX_BUFFERED_VALUES = 1 << 23;
static constexpr size_t SEGMENT_VALUES = 1 << 15;
static constexpr size_t MIN_SEGMENT_LENGTH = 32;
static constexpr size_t ROW_PREFIX = 2; // A row holds the step index and the time, then the state.

struct symsweep_tracer {
    Arena arena; // The tracer itself is allocated from this.
    symsweep_model *model;
    symsweep_orbit_spec spec;
    SectionPlane plane;
    const double *initial_states; // The shape is [count, dimension].
    size_t count, dimension, row_width;
    double signed_step; // This is the change of the time in each step.

    size_t first_orbit, batch_size, batch_limit;
    size_t step_index;   // Every orbit of the batch has taken this many steps.
    size_t output_index; // This orbit of the batch is returned next.

    // The shape is [points, batch_size, dimension]. Point `history_count` is at `step_index`.
    double *segment;
    size_t segment_length, history_count;
    double *crossing_states; // The shape is [2, dimension].

    // Orbit j has `row_counts[j]` rows from row j `row_capacity` of `rows`.
    double *rows;
    size_t total_row_capacity, row_capacity, row_counts[MAX_BATCH_SIZE];
    char warning[SYMSWEEP_WARNING_BYTES];
};

static size_t get_min_size(size_t a, size_t b) {
    return a < b ? a : b;
}

static size_t get_max_size(size_t a, size_t b) {
    return a > b ? a : b;
}

static double *get_row(const symsweep_tracer *tracer, size_t orbit_index, size_t row_index) {
    return tracer->rows + (orbit_index * tracer->row_capacity + row_index) * tracer->row_width;
}

static double *get_point(const symsweep_tracer *tracer, size_t orbit_index, size_t point_index) {
    return tracer->segment + (point_index * tracer->batch_size + orbit_index) * tracer->dimension;
}

static const double *get_parameters(const symsweep_tracer *tracer, size_t orbit_index) {
    return tracer->spec.parameters +
           (tracer->first_orbit + orbit_index) * symsweep_model_info(tracer->model)->parameter_count;
}

static void add_row(symsweep_tracer *tracer, size_t orbit_index, size_t step_index, double fraction,
                    const double *state) {
    double *row = get_row(tracer, orbit_index, tracer->row_counts[orbit_index]++);
    row[0] = (double)step_index;
    row[1] = (row[0] + fraction) * tracer->signed_step + 0.0; // The sum turns -0 into 0.
    memcpy(row + ROW_PREFIX, state, tracer->dimension * sizeof *state);
}

static void start_batch(symsweep_tracer *tracer) {
    tracer->first_orbit += tracer->batch_size;
    tracer->batch_size = get_min_size(tracer->batch_limit, tracer->count - tracer->first_orbit);
    tracer->row_capacity = tracer->total_row_capacity / tracer->batch_size;
    tracer->step_index = tracer->history_count = tracer->output_index = 0;
    memcpy(tracer->segment, tracer->initial_states + tracer->first_orbit * tracer->dimension,
           tracer->batch_size * tracer->dimension * sizeof(double));
    for (size_t j = 0; j < tracer->batch_size; j++) {
        tracer->row_counts[j] = 0;
        if (!tracer->spec.section)
            add_row(tracer, j, 0, 0, get_point(tracer, j, 0));
    }
}

static void halve_batch(symsweep_tracer *tracer) {
    size_t old_size = tracer->batch_size, old_capacity = tracer->row_capacity;
    tracer->batch_limit = tracer->batch_size = (old_size + 1) / 2;
    tracer->row_capacity = tracer->total_row_capacity / tracer->batch_size;
    for (size_t j = tracer->batch_size; j-- > 1;)
        memmove(get_row(tracer, j, 0), tracer->rows + j * old_capacity * tracer->row_width,
                tracer->row_counts[j] * tracer->row_width * sizeof(double));
    for (size_t k = 1; k <= tracer->history_count; k++)
        memmove(get_point(tracer, 0, k), tracer->segment + k * old_size * tracer->dimension,
                tracer->batch_size * tracer->dimension * sizeof(double));
}

static bool can_buffer_rows(const symsweep_tracer *tracer, size_t row_count) {
    for (size_t j = 0; j < tracer->batch_size; j++)
        if (tracer->row_counts[j] + row_count > tracer->row_capacity)
            return false;
    return true;
}

static void add_strided_points(symsweep_tracer *tracer, size_t orbit_index, size_t step_count) {
    size_t stride = tracer->spec.stride;
    for (size_t k = stride - tracer->step_index % stride; k <= step_count; k += stride)
        add_row(tracer, orbit_index, tracer->step_index + k, 0, get_point(tracer, orbit_index, k));
}

static bool add_crossings(symsweep_tracer *tracer, size_t orbit_index, size_t step_count,
                          symsweep_error *error) {
    SectionPlane plane = tracer->plane;
    size_t point_stride = tracer->batch_size * tracer->dimension;
    double sign = tracer->signed_step < 0 ? -1 : 1; // A crossing is upward as the time increases.
    for (size_t k = tracer->history_count; k < tracer->history_count + step_count; k++) {
        const double *start = get_point(tracer, orbit_index, k), *end = start + point_stride;
        if (!(sign * start[plane.coordinate_index] < sign * plane.value &&
              sign * end[plane.coordinate_index] >= sign * plane.value &&
              are_all_finite(end, tracer->dimension)))
            continue;
        size_t point_index = get_min_size(k, SECTION_HISTORY);
        Crossing crossing = {.model = tracer->model,
                             .spec = &tracer->spec,
                             .plane = plane,
                             .parameters = get_parameters(tracer, orbit_index),
                             .points = get_point(tracer, orbit_index, k - point_index),
                             .point_stride = point_stride,
                             .point_index = point_index};
        double fraction = 0;
        if (!section_locate_crossing(&crossing, tracer->crossing_states, &fraction, error))
            return false;
        add_row(tracer, orbit_index, tracer->step_index + k - tracer->history_count, fraction,
                tracer->crossing_states);
    }
    return true;
}

static bool compute_segment(symsweep_tracer *tracer, symsweep_error *error) {
    const symsweep_orbit_spec *spec = &tracer->spec;
    size_t step_count = get_min_size(spec->step_count - tracer->step_index, tracer->segment_length);
    while (!can_buffer_rows(tracer, step_count))
        halve_batch(tracer);
    double *start = get_point(tracer, 0, tracer->history_count);
    if (!symsweep_compute_rollout_at(tracer->model, start, get_parameters(tracer, 0), tracer->batch_size,
                                     spec->step, step_count + (spec->section ? SECTION_POINT_COUNT - 2 : 0),
                                     spec->direction, start, error))
        return false;
    if (!*tracer->warning &&
        symsweep_check_parameters(tracer->model, get_parameters(tracer, 0), tracer->batch_size,
                                  tracer->first_orbit, tracer->warning))
        symsweep_check_orbits(tracer->model, start, tracer->batch_size, step_count, tracer->first_orbit,
                              tracer->step_index, tracer->warning);
    for (size_t j = 0; j < tracer->batch_size; j++)
        if (!spec->section)
            add_strided_points(tracer, j, step_count);
        else if (!add_crossings(tracer, j, step_count, error))
            return false;
    size_t end_index = tracer->history_count + step_count;
    tracer->history_count = spec->section ? get_min_size(end_index, SECTION_HISTORY) : 0;
    memmove(tracer->segment, get_point(tracer, 0, end_index - tracer->history_count),
            (tracer->history_count + 1) * tracer->batch_size * tracer->dimension * sizeof(double));
    tracer->step_index += step_count;
    return true;
}

bool symsweep_tracer_read(symsweep_tracer *tracer, symsweep_points *points, symsweep_error *error) {
    bool is_batch_returned = tracer->output_index == tracer->batch_size;
    *points = (symsweep_points){.warning = tracer->warning,
                                .has_ended = is_batch_returned &&
                                             tracer->first_orbit + tracer->batch_size == tracer->count};
    if (points->has_ended)
        return true;
    if (is_batch_returned)
        start_batch(tracer);
    size_t orbit_index = tracer->output_index;
    if (orbit_index == 0 && !compute_segment(tracer, error))
        return false;
    points->orbit = tracer->first_orbit + orbit_index;
    points->row_count = tracer->row_counts[orbit_index];
    points->rows = get_row(tracer, orbit_index, 0);
    tracer->row_counts[orbit_index] = 0;
    tracer->output_index += tracer->step_index == tracer->spec.step_count;
    return true;
}

typedef struct {
    symsweep_model *model;
    const double *states;
    size_t count;
    const symsweep_orbit_spec *spec;
    symsweep_tracer *tracer;
} OpenTracerContext;

static void allocate_buffers(symsweep_tracer *tracer) {
    size_t dimension = tracer->dimension;
    // Each buffer has capacity for the initial state and a whole segment.
    size_t batch_limit = MAX_BUFFERED_VALUES / (tracer->row_width * (MIN_SEGMENT_LENGTH + 1));
    batch_limit = get_max_size(get_min_size(get_min_size(batch_limit, MAX_BATCH_SIZE), tracer->count), 1);
    size_t length = get_max_size(SEGMENT_VALUES / tracer->row_width / batch_limit, MIN_SEGMENT_LENGTH);
    length = get_min_size(length, tracer->spec.step_count);
    size_t buffered_count = get_min_size(tracer->spec.step_count / tracer->spec.stride, MAX_BUFFERED_VALUES);
    tracer->batch_limit = batch_limit;
    tracer->segment_length = length;
    tracer->total_row_capacity =
        get_min_size(batch_limit * (length + 1 + (batch_limit > 1 ? buffered_count : 0)),
                     MAX_BUFFERED_VALUES / tracer->row_width);
    tracer->segment =
        arena_allocate(&tracer->arena, (length + SECTION_HISTORY + SECTION_POINT_COUNT) * batch_limit,
                       dimension * sizeof(double));
    tracer->rows =
        arena_allocate(&tracer->arena, tracer->total_row_capacity, tracer->row_width * sizeof(double));
    tracer->crossing_states = arena_allocate(&tracer->arena, 2 * dimension, sizeof(double));
}

static bool open_tracer(void *argument, Error *error) {
    OpenTracerContext *context = argument;
    const symsweep_info *info = symsweep_model_info(context->model);
    Arena arena = {};
    symsweep_tracer *tracer = context->tracer = ARENA_NEW(&arena, symsweep_tracer, 1);
    tracer->arena = arena;
    tracer->model = context->model;
    tracer->count = context->count;
    tracer->dimension = info->dimension;
    tracer->row_width = ROW_PREFIX + info->dimension;
    symsweep_orbit_spec *spec = &tracer->spec;
    *spec = *context->spec;
    spec->stride += !spec->stride;
    if (spec->section && spec->stride > 1)
        return error_set_input(error, "a section has every crossing, so it excludes stride (%zu)",
                               spec->stride);
    if (spec->section && !section_parse_plane(info, spec->section, &tracer->plane, error))
        return false;
    // A map takes its own step, whichever value within the tolerance was requested.
    tracer->signed_step =
        (spec->direction == SYMSWEEP_INVERSE ? -1 : 1) * (info->any_step ? spec->step : info->step);
    tracer->initial_states =
        arena_copy(&tracer->arena, context->states, context->count, info->dimension * sizeof(double));
    spec->parameters = info->parameter_count ? arena_copy(&tracer->arena, spec->parameters, context->count,
                                                          info->parameter_count * sizeof(double))
                                             : tracer->initial_states; // No value is read from it.
    allocate_buffers(tracer);
    return true;
}

symsweep_tracer *symsweep_tracer_open(symsweep_model *model, const double *states, size_t count,
                                      const symsweep_orbit_spec *spec, symsweep_error *error) {
    OpenTracerContext context = {.model = model, .states = states, .count = count, .spec = spec};
    // A rollout of no states validates the step, the direction and the kind of model.
    if (symsweep_compute_rollout_at(model, nullptr, spec->parameters, 0, spec->step, 0, spec->direction,
                                    nullptr, error) &&
        api_guard_call(open_tracer, &context, error))
        return context.tracer;
    symsweep_tracer_close(context.tracer);
    return nullptr;
}

void symsweep_tracer_close(symsweep_tracer *tracer) {
    if (tracer)
        api_free_handle_arena(tracer->arena);
}
