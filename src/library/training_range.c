#include "library/training_range.h"

#include "base/strings.h"
#include "library/api_guard.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

// A coordinate is outside the training data if it exceeds their range by this fraction of its width.
static constexpr double RANGE_MARGIN = 0.2;
// This relative margin admits a rounded value of a parameter that is constant in the training data.
static constexpr double PARAMETER_TOLERANCE = 1e-6;

static void extend_range(const Array *states, size_t dimension, double *minima, double *maxima) {
    size_t state_count = states ? array_get_size(states) / dimension : 0;
    for (size_t k = 0; k < state_count; k++) {
        for (size_t i = 0; i < dimension; i++) {
            minima[i] = fmin(minima[i], states->values[k * dimension + i]);
            maxima[i] = fmax(maxima[i], states->values[k * dimension + i]);
        }
    }
}

Array training_range_compute(Arena *arena, const Settings *settings, const ArrayList *dataset) {
    size_t dimension = (size_t)settings->shape.dimension;
    double *minima = ARENA_NEW(arena, double, 2 * dimension), *maxima = minima + dimension;
    for (size_t i = 0; i < dimension; i++)
        minima[i] = maxima[i] = NAN; // fmin and fmax ignore NaN.
    extend_range(array_list_find(dataset, "train_x"), dimension, minima, maxima);
    if (settings->shape.task != TASK_FIELD || settings->shape.is_recorded) // The targets are states.
        extend_range(array_list_find(dataset, "train_y"), dimension, minima, maxima);
    for (size_t i = 0; i < dimension; i++) {
        if (isnan(minima[i])) {
            minima[i] = -INFINITY;
            maxima[i] = INFINITY;
        }
    }
    return (Array){.name = TRAINING_RANGE_NAME, .rank = 2, .shape = {2, dimension}, .values = minima};
}

Array training_range_resize(Arena *arena, const Array *range, size_t site_count) {
    constexpr size_t BLOCK_COUNT = 4; // the minima of q and of p, then their maxima
    size_t n = array_get_size(range) / BLOCK_COUNT;
    double *values = ARENA_NEW(arena, double, BLOCK_COUNT *site_count);
    for (size_t block = 0; block < BLOCK_COUNT; block++) {
        double bound = NAN;
        for (size_t i = block * n; i < (block + 1) * n; i++)
            bound = block < BLOCK_COUNT / 2 ? fmin(bound, range->values[i]) : fmax(bound, range->values[i]);
        for (size_t i = 0; i < site_count; i++)
            values[block * site_count + i] = bound;
    }
    return (Array){.name = TRAINING_RANGE_NAME, .rank = 2, .shape = {2, 2 * site_count}, .values = values};
}

void training_range_set_bounds(symsweep_model *model, const Predictor *predictor) {
    size_t dimension = model->info.dimension;
    const double *minima = model->training_range->values, *maxima = minima + dimension;
    const double *scale = predictor_get_normalisation(predictor).scale;
    const TrajectoryModel *fitted = predictor_find_trajectory_model(predictor);
    bool is_normalised = predictor_get_model(predictor)->normalisation;
    for (size_t i = 0; i < dimension; i++) {
        // The model's errors follow its scale, which exceeds the width of a coordinate that is nearly
        // constant.
        double width = maxima[i] - minima[i];
        double margin = RANGE_MARGIN * (is_normalised || width == 0 ? fmax(width, scale[i]) : width);
        if (fitted && i < model->info.positions && fitted->units.angle_scales[i] != 0)
            margin = INFINITY; // The model is periodic in this coordinate.
        model->bounds[i] = fmax(minima[i] - margin, -DBL_MAX);
        model->bounds[dimension + i] = fmin(maxima[i] + margin, DBL_MAX);
    }
}

typedef struct {
    bool is_found;
    size_t orbit_index, step_index, coordinate_index;
    double value;
} Excursion;

typedef struct {
    Arena arena;
    const symsweep_model *model;
    Excursion outside, non_finite; // These are the first of each kind, in the order of the steps.
    char *message;
} WarningContext;

static void append_excursion(Arena *arena, const symsweep_model *model, const Excursion *excursion,
                             StringList *parts) {
    size_t index = excursion->coordinate_index, n = model->info.positions;
    const double *range = model->training_range->values + index;
    const char *event = isfinite(excursion->value) ? "leaves the training data" : "blows up";
    *ARENA_PUSH(arena, parts->items, parts->count) = arena_printf(
        arena, "orbit %zu %s: %c%zu is %g, and its training range is [%g, %g]", excursion->orbit_index,
        excursion->step_index ? arena_printf(arena, "%s at step %zu", event, excursion->step_index)
                              : "starts outside the training data",
        index < n ? 'q' : 'p', (index < n ? index : index - n) + 1,
        isnan(excursion->value) ? NAN : excursion->value, range[0], range[model->info.dimension]);
}

static bool format_warning(void *argument, Error *) {
    WarningContext *context = argument;
    StringList parts = {};
    if (context->outside.is_found)
        append_excursion(&context->arena, context->model, &context->outside, &parts);
    if (context->non_finite.is_found)
        append_excursion(&context->arena, context->model, &context->non_finite, &parts);
    snprintf(context->message, SYMSWEEP_WARNING_BYTES, "%s",
             string_join(&context->arena, parts.items, parts.count, "; "));
    return true;
}

bool symsweep_check_orbits(const symsweep_model *model, const double *orbits, size_t count, size_t step_count,
                           size_t first_orbit, size_t first_step, char *warning) {
    size_t dimension = model->info.dimension;
    const double *lower = model->bounds, *upper = lower + dimension;
    WarningContext context = {.model = model, .message = warning};
    for (size_t k = 0; k < (step_count + 1) * count && !context.non_finite.is_found; k++) {
        for (size_t i = 0; i < dimension; i++) {
            double value = orbits[k * dimension + i];
            if (value >= lower[i] && value <= upper[i])
                continue;
            Excursion *excursion = isfinite(value) ? &context.outside : &context.non_finite;
            if (!excursion->is_found)
                *excursion = (Excursion){.is_found = true,
                                         .orbit_index = first_orbit + k % count,
                                         .step_index = first_step + k / count,
                                         .coordinate_index = i,
                                         .value = value};
        }
    }
    *warning = '\0';
    if (!context.outside.is_found && !context.non_finite.is_found)
        return true;
    api_guard_call(format_warning, &context, nullptr);
    arena_free(&context.arena);
    return false;
}

bool symsweep_check_parameters(const symsweep_model *model, const double *parameters, size_t count,
                               size_t first_orbit, char *warning) {
    const Array *range = model->parameter_range;
    size_t width = model->info.parameter_count;
    *warning = '\0';
    for (size_t k = 0; range && array_get_size(range) == 2 * width && k < count * width; k++) {
        double minimum = range->values[k % width], maximum = range->values[width + k % width];
        double margin = RANGE_MARGIN * (maximum - minimum) + PARAMETER_TOLERANCE * fabs(maximum);
        if (parameters[k] >= minimum - margin && parameters[k] <= maximum + margin)
            continue;
        snprintf(warning, SYMSWEEP_WARNING_BYTES,
                 "orbit %zu starts outside the training data: parameter%zu is %g, and its training range is "
                 "[%g, %g]",
                 first_orbit + k / width, k % width + 1, parameters[k], minimum, maximum);
        return false;
    }
    return true;
}
