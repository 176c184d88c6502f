// Splitting methods, reversible models, and the model strings that name them.
#include "base/name_table.h"
#include "unit/models/model_fixture.h"

#include <ctype.h>

static constexpr size_t SAMPLE_COUNT = 5;
static constexpr int DIMENSION = 8;
static constexpr size_t VALUE_COUNT = SAMPLE_COUNT * DIMENSION;

// Fixtures with the same layers have the same parameters and samples.
static void open_stepped_fixture(ModelFixture *fixture, const char *model_string, Symmetry symmetry) {
    ModelShape shape = {.dimension = DIMENSION, .task = TASK_STEPPED, .symmetry = symmetry};
    assert_true(fixture_open_with_shape(fixture, model_string, shape, SAMPLE_COUNT));
}

static void advance_states(ModelFixture *fixture, double step, Direction direction, double *states) {
    predictor_step(fixture_create_predictor(fixture), states, (StepSizes){.uniform = step}, direction, states,
                   SAMPLE_COUNT);
}

static double *copy_samples(ModelFixture *fixture) {
    return arena_copy(&fixture->arena, fixture->samples.x, VALUE_COUNT, sizeof(double));
}

// Sets `images` [VALUE_COUNT] to the samples' images under split:`codes`:`order`:`substep_count`.
static void apply_splitting(const char *codes, int order, int substep_count, double step, double *images) {
    Arena arena = {};
    ModelFixture fixture;
    open_stepped_fixture(&fixture, arena_printf(&arena, "split:%s:%d:%d", codes, order, substep_count),
                         SYMMETRY_NONE);
    memcpy(images, fixture.samples.x, VALUE_COUNT * sizeof *images);
    advance_states(&fixture, step, DIRECTION_FORWARD, images);
    fixture_close(&fixture);
    arena_free(&arena);
}

TEST(test_splitting_converges_at_its_order) {
    static const char *const layer_strings[] = {"KN", "BNV", "RL", "QPS"};
    static const struct {
        int order, substep_count;
    } methods[] = {{1, 32}, {2, 16}, {4, 8}, {6, 4}};
    constexpr double step = 1;
    for (size_t i = 0; i < COUNT_OF(layer_strings); i++) {
        double expected[VALUE_COUNT], coarse[VALUE_COUNT], fine[VALUE_COUNT];
        apply_splitting(layer_strings[i], 6, 64, step, expected);
        for (size_t k = 0; k < COUNT_OF(methods); k++) {
            int order = methods[k].order;
            apply_splitting(layer_strings[i], order, methods[k].substep_count, step, coarse);
            apply_splitting(layer_strings[i], order, 2 * methods[k].substep_count, step, fine);
            double rate = log2(compute_relative_error(coarse, expected, VALUE_COUNT, 1) /
                               compute_relative_error(fine, expected, VALUE_COUNT, 1));
            if (!(fabs(rate - order) < 0.5))
                fail_msg("split:%s:%d converges at the rate %.2f", layer_strings[i], order, rate);
        }
    }
}

// With a = (-1, 0, 0) and b = (1, 0, 0), each site of N is a harmonic oscillator.
TEST(test_splitting_approximates_exact_rotation) {
    ModelFixture fixture;
    open_stepped_fixture(&fixture, "split:N:6:4", SYMMETRY_NONE);
    memcpy(fixture.w, (double[]){-1, 0, 0, 1, 0, 0}, 6 * sizeof(double));
    double *actual = copy_samples(&fixture), expected[VALUE_COUNT];
    const double *x = fixture.samples.x;
    constexpr size_t n = DIMENSION / 2;
    for (size_t i = 0; i < VALUE_COUNT; i++)
        expected[i] = cos(1) * x[i] + sin(1) * (i % DIMENSION < n ? x[i + n] : -x[i - n]);
    advance_states(&fixture, 1, DIRECTION_FORWARD, actual);
    assert_less_equal(compute_relative_error(actual, expected, VALUE_COUNT, 1), 1e-9);
    fixture_close(&fixture);
}

TEST(test_negative_step_undoes_splitting_of_even_order) {
    for (size_t i = 0; model_registry_generic.find_layer(i); i++) {
        const LayerInfo *layer = model_registry_generic.find_layer(i);
        for (int order = 2; order <= 6 && !layer->has_implicit_inverse; order += 2) {
            Arena arena = {};
            ModelFixture fixture;
            open_stepped_fixture(&fixture, arena_printf(&arena, "split:%sN:%d:1", layer->code, order),
                                 SYMMETRY_NONE);
            double *states = copy_samples(&fixture);
            advance_states(&fixture, 0.3, DIRECTION_FORWARD, states);
            advance_states(&fixture, -0.3, DIRECTION_FORWARD, states);
            assert_small(&fixture, compute_relative_error(states, fixture.samples.x, VALUE_COUNT, 1), 1e-12);
            fixture_close(&fixture);
            arena_free(&arena);
        }
    }
}

static void negate_momenta(double *states) {
    for (size_t i = 0; i < VALUE_COUNT; i++)
        states[i] *= i % DIMENSION < DIMENSION / 2 ? 1 : -1;
}

TEST(test_reversible_model_matches_its_definition) {
    static const char *const models[] = {"QPSL",           "henonnet:2:3",  "g-sympnet:3:4", "tz:2:3",
                                         "la-sympnet:2:2", "r-sympnet:3:2", "conj:QP:T",     "split:UN:1:2"};
    for (size_t i = 0; i < COUNT_OF(models); i++) {
        ModelFixture plain, reversible;
        open_stepped_fixture(&plain, models[i], SYMMETRY_NONE);
        open_stepped_fixture(&reversible, models[i], SYMMETRY_REVERSIBLE);
        assert_int_equal(reversible.model->layout.parameter_count, plain.model->layout.parameter_count);
        double *actual = copy_samples(&reversible), *expected = copy_samples(&plain);
        advance_states(&reversible, 0.6, DIRECTION_FORWARD, actual);
        for (Direction direction = DIRECTION_FORWARD; direction <= DIRECTION_INVERSE; direction++) {
            advance_states(&plain, 0.3, direction, expected);
            negate_momenta(expected);
        }
        assert_small(&reversible, compute_relative_error(actual, expected, VALUE_COUNT, 1), 1e-14);
        fixture_close(&plain);
        fixture_close(&reversible);
    }
}

static void assert_canonical_name(const char *model_string, const char *expected) {
    Arena arena = {};
    ModelSpec spec;
    Error error = {};
    if (!model_spec_parse(&arena, model_string, &spec, &error))
        fail_msg("%s: %s", model_string, error.message);
    assert_string_equal(spec.name, expected);
    arena_free(&arena);
}

TEST(test_layer_string_may_equal_an_architecture_name) {
    const ModelRegistry *registry = &model_registry_generic;
    char layer_codes[32] = "";
    for (size_t i = 0; registry->find_layer(i); i++)
        layer_codes[i] = *registry->find_layer(i)->code;
    for (size_t i = 1; registry->find_architecture(i); i++) {
        char codes[32] = "";
        const char *name = registry->find_architecture(i)->name;
        for (size_t k = 0; name[k]; k++)
            codes[k] = (char)toupper((unsigned char)name[k]);
        if (!codes[strspn(codes, layer_codes)])
            assert_canonical_name(codes, codes);
    }
    assert_canonical_name("tz", "TZ");
    assert_canonical_name("tzx2", "TZx2");
    assert_canonical_name("TZ:2:4", "tz:2:4");
    assert_canonical_name("SPLIT:tztz:02:4", "split:TZx2:2:4");
    assert_canonical_name("nbvr", "NBVR");
}

TEST(test_invalid_model_string_is_rejected_with_its_cause) {
    static const char *const cases[][2] = {
        {"split", "split:LAYERS:ORDER:STEPS"},
        {"split:KN:6", "split:LAYERS:ORDER:STEPS"},
        {"split::6:4", "has 0 layers"},
        {"split:KY:6:4", "unknown layer 'Y'"},
        {"split:KN:3:4", "1, 2, 4 or 6, not '3'"},
        {"split:KN:8:4", "1, 2, 4 or 6, not '8'"},
        {"split:KN:6:0", "from 1 to 64, not '0'"},
        {"split:KN:6:65", "from 1 to 64, not '65'"},
        {"split:QF:2:1", "layer F is not an exact flow"},
        {"split:KNx100:6:64", "the limit is 20000"},
        {"p-sympnet:4:1", "the degree must be from 2"},
        {"r-sympnet:4", "r-sympnet:LAYERS:WIDTH"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Arena arena = {};
        Error error = {};
        assert_false(model_spec_parse(&arena, cases[i][0], &(ModelSpec){}, &error));
        assert_contains(error.message, cases[i][1]);
        arena_free(&arena);
    }
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_splitting_converges_at_its_order),
        cmocka_unit_test(test_splitting_approximates_exact_rotation),
        cmocka_unit_test(test_negative_step_undoes_splitting_of_even_order),
        cmocka_unit_test(test_reversible_model_matches_its_definition),
        cmocka_unit_test(test_layer_string_may_equal_an_architecture_name),
        cmocka_unit_test(test_invalid_model_string_is_rejected_with_its_cause),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
