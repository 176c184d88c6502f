// Properties of every registered layer, and of every registered architecture that is a map. The vector fields
// are tested in test_energy_models.c.
#include "base/name_table.h"
#include "base/strings.h"
#include "unit/models/batch_sizes.h"

static constexpr size_t SAMPLE_COUNT = TILE + 3;

// Runs `check` for each valid combination of a dimension and a task from `first_task` to TASK_STEPPED.
// `shape` gives the remaining properties.
static void check_all_sizes(const char *model_string, ModelShape shape, Task first_task, ModelCheck *check) {
    static const int pair_counts[] = {1, 2, 3, 6};
    int valid_shape_count = 0;
    // A ring of one site has no bond, so B is then the identity.
    for (size_t k = string_equals(model_string, "B") ? 1 : 0; k < COUNT_OF(pair_counts); k++)
        for (Task task = first_task; task <= TASK_STEPPED; task++) {
            ModelFixture fixture;
            shape.dimension = 2 * pair_counts[k];
            shape.task = task;
            if (fixture_open_with_shape(&fixture, model_string, shape, SAMPLE_COUNT)) {
                check(&fixture);
                fixture_close(&fixture);
                valid_shape_count++;
            }
        }
    assert_true(valid_shape_count > 0);
}

static void check_all_shapes(const char *model_string, Task first_task, ModelCheck *check) {
    check_all_sizes(model_string, (ModelShape){}, first_task, check);
}

static void check_all_maps(Task first_task, ModelCheck *check) {
    // These cover combinations of layers and cores that the registry's examples do not.
    static const char *const extra_models[] = {
        "Zx2",          "conj:ZL:T",    "conj:M:T",     "conj:Q:S",     "conj:PQ:EHP",      "conj:NR:T",
        "split:KN:6:1", "split:RL:4:1", "split:UB:2:1", "split:CQ:1:2", "formula:2:lattice"};
    static const char *const reversible_models[] = {"RL", "henonnet:1:6", "conj:R:S", "split:KN:2:1"};
    const ModelRegistry *registry = &model_registry_generic;
    for (size_t i = 0; registry->find_layer(i); i++)
        check_all_shapes(registry->find_layer(i)->code, first_task, check);
    for (size_t i = 0; registry->find_architecture(i); i++)
        if (!is_vector_field_string(registry->find_architecture(i)->example))
            check_all_shapes(registry->find_architecture(i)->example, first_task, check);
    for (size_t i = 0; i < COUNT_OF(extra_models); i++)
        check_all_shapes(extra_models[i], first_task, check);
    for (size_t i = 0; i < COUNT_OF(reversible_models); i++)
        check_all_sizes(reversible_models[i], (ModelShape){.symmetry = SYMMETRY_REVERSIBLE}, first_task,
                        check);
    check_all_sizes("formula:2",
                    (ModelShape){.terms = "sum(tanh(q[i]*p[i + 1]))", .is_user_hamiltonian = true},
                    first_task, check);
    // On a recording, a lattice model has a frame.
    for (Symmetry symmetry = 0; symmetry < SYMMETRY_COUNT; symmetry++)
        check_all_sizes("KN", (ModelShape){.symmetry = symmetry, .is_recorded = true}, first_task, check);
}

TEST(test_registry_examples_name_their_own_architecture) {
    for (size_t i = 0; model_registry_generic.find_architecture(i); i++) {
        Arena arena = {};
        ModelSpec spec;
        const char *example = model_registry_generic.find_architecture(i)->example;
        assert_non_null(example);
        assert_true(model_spec_parse(&arena, example, &spec, &(Error){}));
        assert_int_equal(spec.architecture_index, i);
        arena_free(&arena);
    }
}

// Defines the test `name`, which runs the block that follows on each model as `fixture`.
#define TEST_ALL_MAPS(name, first_task)                                                                      \
    static void check_##name(ModelFixture *fixture);                                                         \
    TEST(name) {                                                                                             \
        check_all_maps(first_task, check_##name);                                                            \
    }                                                                                                        \
    static void check_##name(ModelFixture *fixture)

TEST_ALL_MAPS(test_gradient_matches_finite_differences, TASK_MAP) {
    // Without trained parameters the gradient is empty. The Jacobian test covers such a model's adjoint.
    if (fixture->model->layout.trained_count == 0) {
        if (fixture->settings.model.is_trained)
            fail_msg("%s, dimension %zu: trained_count is 0", fixture->settings.model.name,
                     fixture->dimension);
        return;
    }
    assert_small(fixture, fixture_compute_gradient_error(fixture, 2), 1e-7);
}

TEST_ALL_MAPS(test_jacobian_matches_finite_differences, TASK_MAP) {
    assert_small(fixture, fixture_compute_jacobian_error(fixture), 1e-7);
}

TEST_ALL_MAPS(test_backends_agree, TASK_MAP) {
    assert_small(fixture, fixture_compute_backend_error(fixture) / fixture_compute_amplification(fixture),
                 1e-12);
}

// The fixture does not perturb fixed tensors, and a formula whose coefficients are 0 is the identity.
static void assert_nonzero_coefficients(const ModelFixture *fixture) {
    if (!fixture->settings.model.is_formula)
        return;
    const Tensor *coefficients = layout_find_tensor(&fixture->model->layout, 0, "c");
    assert_non_null(coefficients);
    for (size_t i = 0; i < tensor_get_size(coefficients); i++)
        assert_true(fixture->w[coefficients->offset + i] != 0);
}

TEST_ALL_MAPS(test_jacobian_is_symplectic, TASK_MAP) {
    assert_nonzero_coefficients(fixture);
    if (!fixture->settings.model.is_symplectic) {
        assert_true(string_equals(fixture->settings.model.name, "linear") ||
                    string_equals(fixture->settings.model.name, "mlp"));
        return;
    }
    size_t dimension = fixture->dimension, n = dimension / 2;
    const double *jacobians = fixture_compute_jacobians(fixture);
    for (const double *m = jacobians; m < jacobians + SAMPLE_COUNT * dimension * dimension;
         m += dimension * dimension) {
        double max_square = 1; // It is at most the squared norm of the Jacobian.
        for (size_t i = 0; i < dimension * dimension; i++)
            max_square = fmax(max_square, m[i] * m[i]);
        for (size_t i = 0; i < dimension; i++)
            for (size_t j = i; j < dimension; j++) {
                double form = 0;
                for (size_t k = 0; k < n; k++)
                    form += m[k * dimension + i] * m[(n + k) * dimension + j] -
                            m[(n + k) * dimension + i] * m[k * dimension + j];
                assert_small(fixture, fabs(form - (j == i + n)) / max_square, 1e-12);
            }
    }
}

// Large parameters can make a fiber layer non-injective, so this shrinks them until it is well conditioned.
// A residual map is injective if its increment is a contraction.
static void shrink_until_invertible(ModelFixture *fixture) {
    for (size_t i = 0; !fixture->settings.model.is_symplectic && i < fixture->model->layout.trained_count;
         i++)
        fixture->w[i] *= 0.4;
    while (predictor_compute_min_singular_value(fixture_create_predictor(fixture), fixture->samples.x,
                                                fixture_get_steps(fixture), SAMPLE_COUNT) < 0.5)
        for (size_t i = 0; i < fixture->model->layout.trained_count; i++)
            fixture->w[i] *= 0.9;
}

TEST_ALL_MAPS(test_inverse_recovers_input, TASK_MAP) {
    shrink_until_invertible(fixture);
    assert_nonzero_coefficients(fixture);
    Predictor *predictor = fixture_create_predictor(fixture);
    double *images = fixture_allocate_states(fixture), *recovered = fixture_allocate_states(fixture);
    predictor_step(predictor, fixture->samples.x, fixture_get_steps(fixture), DIRECTION_FORWARD, images,
                   SAMPLE_COUNT);
    predictor_step(predictor, images, fixture_get_steps(fixture), DIRECTION_INVERSE, recovered, SAMPLE_COUNT);
    assert_true(compute_relative_error(images, fixture->samples.x, SAMPLE_COUNT * fixture->dimension, 1) >
                1e-3);
    assert_small(fixture,
                 compute_relative_error(recovered, fixture->samples.x, SAMPLE_COUNT * fixture->dimension, 1) /
                     pow(fixture_compute_amplification(fixture), 2),
                 1e-12);
}

// The loss of a partial tile excludes the padding, and no sample depends on another.
TEST_ALL_MAPS(test_partial_tile_matches_individual_samples, TASK_MAP) {
    Predictor *predictor = fixture_create_predictor(fixture);
    size_t dimension = fixture->dimension;
    double *batched = fixture_allocate_states(fixture), *individual = fixture_allocate_states(fixture),
           sum_of_squares = 0;
    predictor_step(predictor, fixture->samples.x, fixture_get_steps(fixture), DIRECTION_FORWARD, batched,
                   SAMPLE_COUNT);
    for (size_t k = 0; k < SAMPLE_COUNT; k++)
        predictor_step(predictor, fixture->samples.x + k * dimension,
                       (StepSizes){.uniform = fixture->samples.t[k]}, DIRECTION_FORWARD,
                       individual + k * dimension, 1);
    assert_same_predictions(fixture, batched, individual, SAMPLE_COUNT * dimension);
    for (size_t i = 0; i < SAMPLE_COUNT * dimension; i++)
        sum_of_squares += pow((individual[i] - fixture->samples.y[i]) * fixture->scales[i % dimension], 2);
    Loss *loss = loss_create(&fixture->arena, &fixture->config, fixture->model, nullptr, 1);
    double actual = loss_evaluate(loss, fixture_get_loss_terms(fixture, 2), fixture->w, nullptr);
    assert_small(fixture, fabs(actual * (double)(SAMPLE_COUNT * dimension) / sum_of_squares - 1), 1e-12);
}

TEST_ALL_MAPS(test_few_states_match_whole_tile, TASK_STEPPED) {
    shrink_until_invertible(fixture);
    check_batch_sizes(fixture);
}

TEST_ALL_MAPS(test_small_step_follows_generator_from_identity, TASK_STEPPED) {
    Predictor *predictor = fixture_create_predictor(fixture);
    size_t dimension = fixture->dimension, n = dimension / 2, value_count = SAMPLE_COUNT * dimension;
    double *actual = fixture_allocate_states(fixture), *backward_images = fixture_allocate_states(fixture),
           *expected = fixture_allocate_states(fixture), step = 1e-7;
    predictor_step(predictor, fixture->samples.x, (StepSizes){.uniform = 0}, DIRECTION_FORWARD, actual,
                   SAMPLE_COUNT);
    assert_small(fixture, compute_relative_error(actual, fixture->samples.x, value_count, 1), 1e-13);
    if (!fixture->settings.model.is_symplectic) // It has no Hamiltonian.
        return;
    predictor_step(predictor, fixture->samples.x, (StepSizes){.uniform = step}, DIRECTION_FORWARD, actual,
                   SAMPLE_COUNT);
    predictor_step(predictor, fixture->samples.x, (StepSizes){.uniform = -step}, DIRECTION_FORWARD,
                   backward_images, SAMPLE_COUNT);
    const double *gradients = fixture_compute_energy_gradients(fixture, predictor);
    for (size_t i = 0; i < value_count; i++) {
        actual[i] = (actual[i] - backward_images[i]) / (2 * step);
        expected[i] = i % dimension < n ? gradients[i + n] : -gradients[i - n];
    }
    assert_small(fixture, compute_relative_error(actual, expected, value_count, 1e-3), 1e-6);
}

static void check_group_property(ModelFixture *fixture) {
    assert_true(fixture->settings.model.is_flow);
    Predictor *predictor = fixture_create_predictor(fixture);
    double *actual = fixture_allocate_states(fixture), *expected = fixture_allocate_states(fixture),
           initial_energies[SAMPLE_COUNT], final_energies[SAMPLE_COUNT];
    predictor_step(predictor, fixture->samples.x, (StepSizes){.uniform = 0.9}, DIRECTION_FORWARD, actual,
                   SAMPLE_COUNT);
    predictor_step(predictor, actual, (StepSizes){.uniform = -0.2}, DIRECTION_FORWARD, actual, SAMPLE_COUNT);
    predictor_step(predictor, fixture->samples.x, (StepSizes){.uniform = 0.7}, DIRECTION_FORWARD, expected,
                   SAMPLE_COUNT);
    assert_small(fixture, compute_relative_error(actual, expected, SAMPLE_COUNT * fixture->dimension, 1),
                 1e-11);
    assert_true(predictor_compute_energy(predictor, fixture->samples.x, initial_energies, SAMPLE_COUNT));
    assert_true(predictor_compute_energy(predictor, expected, final_energies, SAMPLE_COUNT));
    assert_small(fixture, compute_relative_error(final_energies, initial_energies, SAMPLE_COUNT, 1), 1e-11);
}

TEST(test_conjugated_flow_is_a_group_that_conserves_its_energy) {
    static const char *const models[] = {"conj:QPQP:T", "conj:QPQP:S", "conj:QPQP:W", "conj:LZQ:EH",
                                         "conj:QP:EEP"};
    for (size_t i = 0; i < COUNT_OF(models); i++)
        check_all_shapes(models[i], TASK_STEPPED, check_group_property);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_registry_examples_name_their_own_architecture),
        cmocka_unit_test(test_gradient_matches_finite_differences),
        cmocka_unit_test(test_jacobian_matches_finite_differences),
        cmocka_unit_test(test_backends_agree),
        cmocka_unit_test(test_jacobian_is_symplectic),
        cmocka_unit_test(test_inverse_recovers_input),
        cmocka_unit_test(test_partial_tile_matches_individual_samples),
        cmocka_unit_test(test_few_states_match_whole_tile),
        cmocka_unit_test(test_small_step_follows_generator_from_identity),
        cmocka_unit_test(test_conjugated_flow_is_a_group_that_conserves_its_energy),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
