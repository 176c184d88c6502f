#include "library/section.h"

#include "base/finite.h"
#include "base/number.h"
#include "base/strings.h"
#include "readers/column_names.h"

#include <math.h>

static constexpr int MAX_ITERATIONS = 40;
// The search ends once the distance from the plane is this fraction of the coordinate's change in the step.
static constexpr double RELATIVE_TOLERANCE = 1e-12;

bool section_parse_plane(const symsweep_info *info, const char *text, SectionPlane *plane, Error *error) {
    Arena arena = {};
    size_t length = strcspn(text, "=");
    ColumnName name = column_name_parse(string_trim(&arena, text, length));
    bool has_value =
        text[length] &&
        number_parse(string_trim(&arena, text + length + 1, strlen(text + length + 1)), &plane->value);
    arena_free(&arena);
    size_t offset = name.role == ROLE_MOMENTUM ? info->positions : 0;
    size_t count = name.role == ROLE_MOMENTUM     ? info->dimension - info->positions
                   : name.role == ROLE_POSITION   ? info->positions
                   : name.role == ROLE_COORDINATE ? info->dimension
                                                  : 0;
    int number = name.index < 0 && count == 1 ? 1 : name.index;
    if (!has_value || *name.unit || number < 1 || (size_t)number > count)
        return error_set_input(error,
                               "section: '%.64s' is not COORDINATE=NUMBER, such as q1=0; the model has %zu q "
                               "and %zu p coordinates",
                               text, info->positions, info->dimension - info->positions);
    plane->coordinate_index = offset + (size_t)number - 1;
    return true;
}

// Evaluates the polynomial through `count` points from `first_index`, at `fraction` of the crossing step.
static void interpolate_points(const Crossing *crossing, size_t first_index, size_t count, double fraction,
                               double *state) {
    size_t dimension = symsweep_model_info(crossing->model)->dimension;
    memset(state, 0, dimension * sizeof *state);
    for (size_t j = first_index; j < first_index + count; j++) {
        double weight = 1;
        for (size_t k = first_index; k < first_index + count; k++)
            if (k != j)
                weight *= ((double)crossing->point_index - (double)k + fraction) / ((double)j - (double)k);
        for (size_t i = 0; i < dimension; i++)
            state[i] += weight * crossing->points[j * crossing->point_stride + i];
    }
}

// Sets the first half of `states` to the state at `fraction` of the crossing step.
static bool compute_state(const Crossing *crossing, double fraction, double *states, symsweep_error *error) {
    const symsweep_info *info = symsweep_model_info(crossing->model);
    if (!info->any_step) {
        interpolate_points(crossing, 0, SECTION_POINT_COUNT, fraction, states);
    } else {
        if (!symsweep_compute_rollout_at(crossing->model,
                                         crossing->points + crossing->point_index * crossing->point_stride,
                                         crossing->parameters, 1, fraction * crossing->spec->step, 1,
                                         crossing->spec->direction, states, error))
            return false;
        memcpy(states, states + info->dimension, info->dimension * sizeof *states);
    }
    if (!are_all_finite(states, info->dimension)) // The orbit blows up soon after the crossing.
        interpolate_points(crossing, crossing->point_index, 2, fraction, states);
    return true;
}

// This is regula falsi with the scaling of Anderson and Björck (BIT 13, 1973).
bool section_locate_crossing(const Crossing *crossing, double *states, double *fraction,
                             symsweep_error *error) {
    SectionPlane plane = crossing->plane;
    const double *start = crossing->points + crossing->point_index * crossing->point_stride;
    double a = 0, distance_a = start[plane.coordinate_index] - plane.value;
    double b = 1, distance_b = start[crossing->point_stride + plane.coordinate_index] - plane.value;
    double tolerance = RELATIVE_TOLERANCE * fabs(distance_b - distance_a);
    for (int iteration = 0; iteration < MAX_ITERATIONS; iteration++) {
        *fraction = (a * distance_b - b * distance_a) / (distance_b - distance_a);
        if (!compute_state(crossing, *fraction, states, error))
            return false;
        double distance = states[plane.coordinate_index] - plane.value;
        if (!(fabs(distance) > tolerance))
            break;
        if ((distance < 0) != (distance_b < 0)) {
            a = b;
            distance_a = distance_b;
        } else {
            double factor = 1 - distance / distance_b;
            distance_a *= factor > 0 ? factor : 0.5;
        }
        b = *fraction;
        distance_b = distance;
    }
    states[plane.coordinate_index] = plane.value;
    return true;
}
