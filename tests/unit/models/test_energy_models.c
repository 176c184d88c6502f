#include "base/name_table.h"
#include "unit/models/batch_sizes.h"

static constexpr size_t SAMPLE_COUNT = TILE + 3;

static void check_models(const char *const *models, size_t model_count, ModelCheck *check) {
    static const int dimensions[] = {2, 3, 4, 6};
    for (size_t i = 0; i < model_count; i++) {
        int valid_shape_count = 0;
        for (size_t k = 0; k < COUNT_OF(dimensions); k++) {
            ModelFixture fixture;
            if (fixture_open(&fixture, models[i], dimensions[k], TASK_FIELD, SAMPLE_COUNT)) {
                check(&fixture);
                fixture_close(&fixture);
                valid_shape_count++;
            }
        }
        assert_true(valid_shape_count >= 3);
    }
}

static const char *const conservative_models[] = {"hnn", "hnn:skew", "latent", "latent:skew"};
static const char *const dissipative_models[] = {"hnn:gradient", "hnn:damped", "latent:gradient",
                                                 "latent:damped"};

static void check_registry_examples(ModelCheck *check) {
    for (size_t i = 0; model_registry_generic.find_architecture(i); i++) {
        const char *example = model_registry_generic.find_architecture(i)->example;
        if (is_vector_field_string(example))
            check_models(&example, 1, check);
    }
}

static void check_adjoints(ModelFixture *fixture) {
    assert_small(fixture, fixture_compute_gradient_error(fixture, 2), 1e-7);
    assert_small(fixture, fixture_compute_gradient_error(fixture, 4.5), 1e-7);
    assert_small(fixture, fixture_compute_backend_error(fixture), 1e-12);
    fixture->samples.count = 3;
    fixture->samples.t = (double[]){0.002, 0.01, -0.005}; // Large parameters give a fast field.
    assert_small(fixture, fixture_compute_jacobian_error(fixture), 1e-5);
}

TEST(test_adjoints_match_finite_differences) {
    check_registry_examples(check_adjoints);
    check_models(conservative_models, COUNT_OF(conservative_models), check_adjoints);
    check_models(dissipative_models, COUNT_OF(dissipative_models), check_adjoints);
}

static void check_short_steps(ModelFixture *fixture) {
    fixture->samples.t = fixture_draw_values(fixture, SAMPLE_COUNT, -0.002, 0.002);
    check_batch_sizes(fixture);
}

TEST(test_few_states_match_whole_tile) {
    check_registry_examples(check_short_steps);
}

static void check_runge_kutta(ModelFixture *fixture) {
    Predictor *predictor = fixture_create_predictor(fixture);
    fixture->config.substep_count = 2;
    fixture->model = model_create(&fixture->arena, &fixture->config, backend_get_selected());
    fixture->tiles.uses_step = true;
    assert_small(fixture, fixture_compute_gradient_error(fixture, 2), 1e-7);

    constexpr double step = 0.001;
    Row h, *y = ARENA_NEW(&fixture->arena, Row, fixture->dimension);
    double *actual = fixture_allocate_states(fixture), *expected = fixture_allocate_states(fixture);
    for (int lane = 0; lane < TILE; lane++)
        h.lanes[lane] = step;
    fixture->model->ops->load_parameters(fixture->model, fixture->w);
    fixture->model->ops->apply_forward(fixture->model, tiled_samples_get_tile(&fixture->tiles, 0).x, &h, y);
    tile_store(actual, y, TILE, fixture->dimension);
    predictor_step(predictor, fixture->samples.x, (StepSizes){.uniform = step}, DIRECTION_FORWARD, expected,
                   TILE);
    assert_small(fixture, compute_relative_error(actual, expected, TILE * fixture->dimension, 1), 1e-9);
}

TEST(test_runge_kutta_steps_match_integrated_flow) {
    check_registry_examples(check_runge_kutta);
}

// Computes the range, over the samples, of the cosine of the angle between the energy's gradient and the
// field.
static void compute_cosine_range(ModelFixture *fixture, double *min_cosine, double *max_cosine) {
    Predictor *predictor = fixture_create_predictor(fixture);
    double *field = fixture_allocate_states(fixture);
    const double *gradients = fixture_compute_energy_gradients(fixture, predictor);
    predictor_compute_field(predictor, fixture->samples.x, field, SAMPLE_COUNT);
    *min_cosine = INFINITY;
    *max_cosine = -INFINITY;
    for (size_t k = 0; k < SAMPLE_COUNT; k++) {
        double dot = 0, field_norm_squared = 0, gradient_norm_squared = 0;
        for (size_t i = k * fixture->dimension; i < (k + 1) * fixture->dimension; i++) {
            dot += gradients[i] * field[i];
            field_norm_squared += field[i] * field[i];
            gradient_norm_squared += gradients[i] * gradients[i];
        }
        assert_true(field_norm_squared > 0);
        *min_cosine = fmin(*min_cosine, dot / sqrt(field_norm_squared * gradient_norm_squared));
        *max_cosine = fmax(*max_cosine, dot / sqrt(field_norm_squared * gradient_norm_squared));
    }
}

static void check_conserved(ModelFixture *fixture) {
    double min_cosine = 0, max_cosine = 0;
    compute_cosine_range(fixture, &min_cosine, &max_cosine);
    assert_small(fixture, fmax(-min_cosine, max_cosine), 1e-7);
}

static void check_dissipated(ModelFixture *fixture) {
    double min_cosine = 0, max_cosine = 0;
    compute_cosine_range(fixture, &min_cosine, &max_cosine);
    assert_small(fixture, max_cosine, 1e-7);
    assert_small(fixture, min_cosine, -1e-3);
}

TEST(test_energy_is_conserved_or_dissipated) {
    check_models(conservative_models, COUNT_OF(conservative_models), check_conserved);
    check_models(dissipative_models, COUNT_OF(dissipative_models), check_dissipated);
}

TEST(test_latent_with_identity_coordinates_equals_hnn) {
    ModelFixture latent, hnn;
    assert_true(fixture_open(&latent, "latent:damped", 4, TASK_FIELD, SAMPLE_COUNT));
    assert_true(fixture_open(&hnn, "hnn:damped", 4, TASK_FIELD, SAMPLE_COUNT));
    for (size_t k = 0; k < latent.model->layout.tensor_count; k++) {
        const Tensor *tensor = latent.model->layout.tensors[k];
        const Tensor *hnn_tensor = layout_find_tensor(&hnn.model->layout, tensor->layer, tensor->name);
        for (size_t i = 0; i < tensor_get_size(tensor); i++)
            latent.w[tensor->offset + i] = hnn_tensor ? hnn.w[hnn_tensor->offset + i] : 0;
    }
    double *actual = fixture_allocate_states(&hnn), *expected = fixture_allocate_states(&hnn);
    predictor_compute_field(fixture_create_predictor(&latent), hnn.samples.x, actual, SAMPLE_COUNT);
    predictor_compute_field(fixture_create_predictor(&hnn), hnn.samples.x, expected, SAMPLE_COUNT);
    assert_less_equal(compute_relative_error(actual, expected, SAMPLE_COUNT * hnn.dimension, 1e-300), 1e-14);
    fixture_close(&latent);
    fixture_close(&hnn);
}

// The integrator has a step limit, so this test terminates without a timeout.
TEST(test_stiff_field_gives_nan) {
    ModelFixture fixture;
    assert_true(fixture_open(&fixture, "hnn", 2, TASK_FIELD, 1));
    const Tensor *output_weights = layout_find_tensor(&fixture.model->layout, 0, "W1");
    const Tensor *input_weights = layout_find_tensor(&fixture.model->layout, 0, "W0"),
                 *bias = layout_find_tensor(&fixture.model->layout, 0, "b0");
    // Pairs of opposite ridges in q and in p form a steep potential well.
    for (size_t j = 0; j < tensor_get_size(output_weights); j++) {
        fixture.w[input_weights->offset + 2 * j] = j < 2 ? (j ? -1 : 1) : 0;
        fixture.w[input_weights->offset + 2 * j + 1] = j == 2 ? 1 : j == 3 ? -1 : 0;
        fixture.w[bias->offset + j] = -1;
        fixture.w[output_weights->offset + j] = 1e12;
    }
    double x[2] = {0.1, 0.1};
    predictor_step(fixture_create_predictor(&fixture), x, (StepSizes){.uniform = 1e6}, DIRECTION_FORWARD, x,
                   1);
    assert_true(isnan(x[0]) && isnan(x[1]));
    fixture_close(&fixture);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_adjoints_match_finite_differences),
        cmocka_unit_test(test_few_states_match_whole_tile),
        cmocka_unit_test(test_runge_kutta_steps_match_integrated_flow),
        cmocka_unit_test(test_energy_is_conserved_or_dissipated),
        cmocka_unit_test(test_latent_with_identity_coordinates_equals_hnn),
        cmocka_unit_test(test_stiff_field_gives_nan),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
