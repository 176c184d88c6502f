// A model with large random parameters, for tests of properties that hold for all parameters.
#pragma once

#include "models/predictor.h"
#include "models/registry.h"
#include "settings/model_config.h"
#include "train/loss.h"
#include "unit/assertions.h"

typedef struct {
    Arena arena;
    Settings settings;
    ModelConfig config;
    Model *model;
    Random random;
    size_t dimension;
    double *w; // The model's parameters.
    Samples samples;
    TiledSamples tiles; // The same samples.
    double *scales;     // [dimension]: the loss multiplies each coordinate's error by its scale.
} ModelFixture;

typedef void ModelCheck(ModelFixture *fixture);

// Returns `count` values that are uniform on [`low`, `high`].
static inline double *fixture_draw_values(ModelFixture *fixture, size_t count, double low, double high) {
    double *values = ARENA_NEW(&fixture->arena, double, count);
    for (size_t i = 0; i < count; i++)
        values[i] = random_draw_uniform(&fixture->random, low, high);
    return values;
}

// Draws parameters that are larger than the initial ones and never 0. With small parameters, any map is close
// to the identity, and so nearly symplectic.
static inline void fixture_draw_parameters(ModelFixture *fixture) {
    const ParameterLayout *layout = &fixture->model->layout;
    double *w = fixture->w;
    layout_initialise_parameters(layout, &fixture->random, w);
    for (size_t k = 0; k < layout->tensor_count; k++) {
        const Tensor *tensor = layout->tensors[k];
        if (tensor->is_fixed)
            continue;
        double factor = tensor->initialiser == INITIALISER_UNIFORM ? 3 : 1;
        for (size_t i = tensor->offset; i < tensor->offset + tensor_get_size(tensor); i++)
            w[i] = factor * w[i] + 0.15 * random_draw_normal(&fixture->random);
    }
    if (fixture->model->normalisation)
        normalisation_set_identity(w + fixture->model->normalisation->offset, fixture->dimension);
}

// Sets the hidden sizes of `shape`. Returns false, and leaves nothing to close, if the model rejects it.
static inline bool fixture_open_with_shape(ModelFixture *fixture, const char *model_string, ModelShape shape,
                                           size_t sample_count) {
    int dimension = shape.dimension;
    static const HiddenSizes hidden_sizes[] = {{2, {7, 6}}, {1, {11}}, {3, {9, 3, 5}}};
    *fixture = (ModelFixture){.random = random_create_stream((uint64_t)dimension, STREAM_PARAMETERS),
                              .dimension = (size_t)dimension};
    Arena *arena = &fixture->arena;
    Settings *settings = &fixture->settings;
    Error error = {};
    settings->shape = shape;
    settings->shape.hidden = hidden_sizes[dimension / 2 % 3];
    settings->shape.is_lattice = true;
    if (!model_spec_parse(arena, model_string, &settings->model, &error))
        fail_msg("%s", error.message);
    if (!model_spec_validate(&settings->model, &settings->shape, &error)) {
        arena_free(arena);
        return false;
    }
    System *system = system_create(arena, &(SystemSpec){.builtin = "saturable:3"}, &error);
    settings->data.time = 0.7;
    fixture->config = settings_get_model_config(settings, system);
    fixture->model = model_create(arena, &fixture->config, backend_get_selected());
    fixture->w = ARENA_NEW(arena, double, fixture->model->layout.parameter_count);
    fixture_draw_parameters(fixture);
    fixture->samples.count = sample_count;
    fixture->samples.x = fixture_draw_values(fixture, sample_count * fixture->dimension, -1, 1);
    fixture->samples.t = fixture_draw_values(fixture, sample_count, 0.1, 0.9);
    fixture->samples.y = fixture_draw_values(fixture, sample_count * fixture->dimension, -1, 1);
    fixture->scales = fixture_draw_values(fixture, fixture->dimension, 0.5, 2);
    double *units = ARENA_NEW(arena, double, (size_t)normalisation_get_size(dimension));
    normalisation_set_identity(units, fixture->dimension);
    fixture->tiles = tiled_samples_create(arena, &fixture->samples, fixture->dimension,
                                          shape.task == TASK_STEPPED ? TARGET_TIMED_IMAGE : TARGET_IMAGE,
                                          normalisation_view(units, dimension), false);
    return true;
}

static inline bool fixture_open(ModelFixture *fixture, const char *model_string, int dimension, Task task,
                                size_t sample_count) {
    return fixture_open_with_shape(fixture, model_string, (ModelShape){.dimension = dimension, .task = task},
                                   sample_count);
}

static inline void fixture_close(ModelFixture *fixture) {
    arena_free(&fixture->arena);
}

static inline bool is_vector_field_string(const char *model_string) {
    Arena arena = {};
    ModelSpec spec;
    assert_true(model_spec_parse(&arena, model_string, &spec, &(Error){}));
    arena_free(&arena);
    return spec.is_vector_field;
}

static inline Predictor *fixture_create_predictor(ModelFixture *fixture) {
    return predictor_create(&fixture->arena, &fixture->config, fixture->w,
                            fixture->model->layout.parameter_count, &(Error){});
}

// Returns zeros of shape [samples.count, dimension].
static inline double *fixture_allocate_states(ModelFixture *fixture) {
    return ARENA_NEW(&fixture->arena, double, fixture->samples.count * fixture->dimension);
}

static inline StepSizes fixture_get_steps(const ModelFixture *fixture) {
    return (StepSizes){.per_sample = fixture->samples.t};
}

// Returns the Jacobians of the step at the samples: [samples.count, dimension, dimension].
static inline double *fixture_compute_jacobians(ModelFixture *fixture) {
    size_t value_count = fixture->samples.count * fixture->dimension * fixture->dimension;
    double *jacobians = ARENA_NEW(&fixture->arena, double, value_count);
    predictor_compute_jacobians(fixture_create_predictor(fixture), fixture->samples.x,
                                fixture_get_steps(fixture), jacobians, fixture->samples.count);
    return jacobians;
}

// Returns the largest difference, divided by the larger of `min_scale` and the largest magnitude in
// `expected`. A NaN gives infinity.
static inline double compute_relative_error(const double *actual, const double *expected, size_t count,
                                            double min_scale) {
    double max_error = 0, scale = min_scale;
    for (size_t i = 0; i < count; i++) {
        max_error =
            isnan(actual[i] - expected[i]) ? INFINITY : fmax(max_error, fabs(actual[i] - expected[i]));
        scale = fmax(scale, fabs(expected[i]));
    }
    return max_error / scale;
}

// This is assert_less_equal with a message that names the model.
#define assert_small(fixture, value, limit)                                                                  \
    do {                                                                                                     \
        double actual_ = (value);                                                                            \
        if (!(actual_ <= (limit)))                                                                           \
            fail_msg("%s, dimension %zu, task %d: %s is %.3g; the limit is %g",                              \
                     (fixture)->settings.model.name, (fixture)->dimension, (fixture)->settings.shape.task,   \
                     #value, actual_, limit);                                                                \
    } while (0)

// These are the central differences of fourth order.
constexpr int STENCIL_SIZE = 4;
constexpr double STENCIL_OFFSETS[STENCIL_SIZE] = {-2, -1, 1, 2};
constexpr double STENCIL_WEIGHTS[STENCIL_SIZE] = {1 / 12.0, -8 / 12.0, 8 / 12.0, -1 / 12.0};

// Returns the largest entry of any sample's Jacobian, and at least 1. The model amplifies rounding errors by
// about this factor.
static inline double fixture_compute_amplification(ModelFixture *fixture) {
    const double *jacobians = fixture_compute_jacobians(fixture);
    double max_entry = 1;
    for (size_t i = 0; i < fixture->samples.count * fixture->dimension * fixture->dimension; i++)
        max_entry = fmax(max_entry, fabs(jacobians[i]));
    return max_entry;
}

// Asserts that predictions from batches of different sizes agree. Under AVX-512 a small batch uses AVX2 code,
// in which the compiler may fuse other products, so the last bits may differ.
static inline void assert_same_predictions(ModelFixture *fixture, const double *actual,
                                           const double *expected, size_t value_count) {
    if (backend_get_selected() == BACKEND_AVX512)
        assert_small(fixture,
                     compute_relative_error(actual, expected, value_count, 1) /
                         fixture_compute_amplification(fixture),
                     1e-12);
    else
        assert_memory_equal(actual, expected, value_count * sizeof *expected);
}

static inline LossTerms fixture_get_loss_terms(const ModelFixture *fixture, double norm) {
    return (LossTerms){.samples = &fixture->tiles, .scales = fixture->scales, .norm = norm};
}

// The finite differences of all parameters execute the same code, so a sanitised build takes a sample of
// them.
#ifdef __SANITIZE_ADDRESS__
constexpr size_t PARAMETER_STRIDE = 16;
#else
constexpr size_t PARAMETER_STRIDE = 1;
#endif

// Returns the relative error of the loss's gradient against finite differences.
static inline double fixture_compute_gradient_error(ModelFixture *fixture, double norm) {
    constexpr double step = 1e-5;
    Loss *loss = loss_create(&fixture->arena, &fixture->config, fixture->model, nullptr, 1);
    LossTerms terms = fixture_get_loss_terms(fixture, norm);
    size_t count = fixture->model->layout.trained_count;
    double *actual = ARENA_NEW(&fixture->arena, double, count);
    double *expected = ARENA_NEW(&fixture->arena, double, count), *w = fixture->w;
    loss_evaluate(loss, terms, w, actual);
    memcpy(expected, actual, count * sizeof *expected);
    for (size_t i = 0; i < count; i += PARAMETER_STRIDE) {
        double original = w[i];
        expected[i] = 0;
        for (int k = 0; k < STENCIL_SIZE; k++) {
            w[i] = original + STENCIL_OFFSETS[k] * step;
            expected[i] += STENCIL_WEIGHTS[k] * loss_evaluate(loss, terms, w, nullptr) / step;
        }
        w[i] = original;
    }
    return compute_relative_error(actual, expected, count, 1e-300);
}

// Returns the largest relative error of any back end's loss and gradient against the generic back end's.
static inline double fixture_compute_backend_error(ModelFixture *fixture) {
    size_t count = fixture->model->layout.trained_count + 1, total_count = count * BACKEND_COUNT;
    double *results = ARENA_NEW(&fixture->arena, double, total_count), max_error = 0;
    for (Backend backend = BACKEND_GENERIC; backend < BACKEND_COUNT; backend++) {
        if (!backend_is_available(backend))
            continue;
        Model *model = model_create(&fixture->arena, &fixture->config, backend);
        Loss *loss = loss_create(&fixture->arena, &fixture->config, model, nullptr, 1);
        double *actual = results + backend * count;
        actual[0] = loss_evaluate(loss, fixture_get_loss_terms(fixture, 2), fixture->w, actual + 1);
        max_error = fmax(max_error, compute_relative_error(actual, results, count, 1e-300));
    }
    return max_error;
}

// Sets `states` to the samples with `shift` added to coordinate `coordinate_index`.
static inline void fixture_perturb_states(const ModelFixture *fixture, size_t coordinate_index, double shift,
                                          double *states) {
    for (size_t i = 0; i < fixture->samples.count * fixture->dimension; i++)
        states[i] = fixture->samples.x[i] + (i % fixture->dimension == coordinate_index ? shift : 0);
}

// Returns the relative error of the Jacobians against finite differences of the step.
static inline double fixture_compute_jacobian_error(ModelFixture *fixture) {
    constexpr double step = 1e-6;
    Predictor *predictor = fixture_create_predictor(fixture);
    size_t dimension = fixture->dimension, count = fixture->samples.count;
    size_t value_count = count * dimension * dimension;
    double *expected = ARENA_NEW(&fixture->arena, double, value_count),
           *states = fixture_allocate_states(fixture);
    for (size_t j = 0; j < dimension; j++)
        for (int k = 0; k < STENCIL_SIZE; k++) {
            fixture_perturb_states(fixture, j, STENCIL_OFFSETS[k] * step, states);
            predictor_step(predictor, states, fixture_get_steps(fixture), DIRECTION_FORWARD, states, count);
            for (size_t i = 0; i < count * dimension; i++)
                expected[i * dimension + j] += STENCIL_WEIGHTS[k] * states[i] / step;
        }
    return compute_relative_error(fixture_compute_jacobians(fixture), expected, value_count, 1);
}

// Returns the gradient of the learned energy at each sample, by finite differences.
static inline double *fixture_compute_energy_gradients(ModelFixture *fixture, Predictor *predictor) {
    constexpr double step = 1e-5;
    size_t dimension = fixture->dimension, count = fixture->samples.count;
    double *gradients = fixture_allocate_states(fixture), *states = fixture_allocate_states(fixture);
    double *energies = ARENA_NEW(&fixture->arena, double, count);
    for (size_t j = 0; j < dimension; j++)
        for (int k = 0; k < STENCIL_SIZE; k++) {
            fixture_perturb_states(fixture, j, STENCIL_OFFSETS[k] * step, states);
            assert_true(predictor_compute_energy(predictor, states, energies, count));
            for (size_t sample = 0; sample < count; sample++)
                gradients[sample * dimension + j] += STENCIL_WEIGHTS[k] * energies[sample] / step;
        }
    return gradients;
}
