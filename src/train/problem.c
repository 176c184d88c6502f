#include "train/problem.h"

#include "train/linear_fit.h"
#include "train/normalisation_fit.h"

#include <math.h>
#include <string.h>

static constexpr int MAX_SUBSTEPS = 8;

static Target get_target(const ModelConfig *config) {
    if (config->spec->is_vector_field)
        return config->shape.is_recorded ? TARGET_TIMED_IMAGE : TARGET_DERIVATIVE;
    return config->shape.task == TASK_STEPPED ? TARGET_TIMED_IMAGE : TARGET_IMAGE;
}

// Returns enough Runge-Kutta steps that each rotates the state by at most about a quarter of a radian.
static int choose_substep_count(const Samples *samples, Normalisation normalisation) {
    double max_step = 0;
    for (size_t k = 0; k < samples->count; k++)
        max_step = fmax(max_step, samples->t[k] / normalisation.duration);
    return (int)fmax(1, fmin(MAX_SUBSTEPS, ceil(4 * max_step)));
}

// Returns the factors [dimension] that convert normalised errors to the user's units.
static const double *create_user_scales(Arena *arena, size_t dimension, Normalisation normalisation,
                                        Target target) {
    double *scales = ARENA_NEW(arena, double, dimension);
    for (size_t i = 0; i < dimension; i++)
        scales[i] = normalisation.scale[i] / (target == TARGET_DERIVATIVE ? normalisation.duration : 1);
    return scales;
}

static const double *create_unit_scales(Arena *arena, size_t dimension) {
    double *scales = ARENA_NEW(arena, double, dimension);
    for (size_t i = 0; i < dimension; i++)
        scales[i] = 1;
    return scales;
}

static const double *find_stored_normalisation(Arena *arena, const ProblemSpec *spec) {
    ModelConfig config = spec->model;
    config.is_dry_run = true;
    return spec->initial_parameters + model_create(arena, &config, BACKEND_GENERIC)->normalisation->offset;
}

Problem problem_create(Arena *arena, const ProblemSpec *spec, const Dataset *dataset) {
    ModelConfig config = spec->model;
    bool is_recorded = config.shape.is_recorded;
    Target target = get_target(&config);
    size_t dimension = (size_t)dataset->dimension;
    size_t normalisation_size = (size_t)normalisation_get_size(dataset->dimension);
    const double *normalisation_values =
        spec->initial_parameters && model_has_normalisation(config.spec, &config.shape)
            ? find_stored_normalisation(arena, spec)
            : normalisation_fit(arena, &config, &dataset->train, target);
    Normalisation normalisation = normalisation_view(normalisation_values, dataset->dimension);

    if (config.spec->is_vector_field && is_recorded)
        config.substep_count = choose_substep_count(&dataset->train, normalisation);
    Model *model = model_create(arena, &config, backend_get_selected());
    double *w = ARENA_NEW(arena, double, model->layout.parameter_count);
    Random random = random_create_stream(spec->seed, STREAM_PARAMETERS);
    if (spec->initial_parameters)
        memcpy(w, spec->initial_parameters, model->layout.parameter_count * sizeof *w);
    else
        layout_initialise_parameters(&model->layout, &random, w);
    if (model->normalisation)
        memcpy(w + model->normalisation->offset, normalisation_values, normalisation_size * sizeof *w);

    TiledSamples *train = ARENA_NEW(arena, TiledSamples, 4), *test = train + 1, *probe = train + 2,
                 *validation = train + 3;
    *train = tiled_samples_create(arena, &dataset->train, dimension, target, normalisation, is_recorded);
    *test = tiled_samples_create(arena, &dataset->test, dimension, target, normalisation, is_recorded);
    if (is_recorded)
        *validation =
            tiled_samples_create(arena, &dataset->validation, dimension, target, normalisation, true);
    if (config.spec->is_least_squares)
        linear_fit_parameters(arena, model, train, target, w);
    if (model->needs_series_fit)
        *probe = tiled_samples_create_probe(arena, train);
    const double *user_scales = create_user_scales(arena, dimension, normalisation, target);
    return (Problem){
        .model = model,
        .parameters = w,
        .loss =
            loss_create(arena, &config, model, model->needs_series_fit ? probe : nullptr, spec->thread_count),
        .train = {.samples = train,
                  .scales = model_shape_has_user_units(&config.shape) ? create_unit_scales(arena, dimension)
                                                                      : user_scales,
                  .norm = spec->norm},
        .validation = {.samples = is_recorded ? validation : nullptr,
                       .scales = create_unit_scales(arena, dimension),
                       .norm = 2},
        .test = {.samples = test, .scales = user_scales, .norm = 2}};
}
