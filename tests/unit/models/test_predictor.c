#include "base/name_table.h"
#include "unit/models/batch_sizes.h"

static constexpr size_t ORBIT_COUNT = TILE + 3;
static constexpr size_t STEP_COUNT = 3;
static constexpr int DIMENSION = 2;

TEST(test_uniform_rollout_equals_repeated_steps) {
    static const char *const models[] = {"QP", "conj:QP:E", "hnn"};
    for (size_t i = 0; i < COUNT_OF(models); i++)
        for (Direction direction = DIRECTION_FORWARD; direction <= DIRECTION_INVERSE; direction++) {
            ModelFixture fixture;
            Task task = is_vector_field_string(models[i]) ? TASK_FIELD : TASK_STEPPED;
            assert_true(fixture_open(&fixture, models[i], DIMENSION, task, ORBIT_COUNT));
            Predictor *predictor = fixture_create_predictor(&fixture);
            double actual[STEP_COUNT + 1][ORBIT_COUNT * DIMENSION] = {}, expected[ORBIT_COUNT * DIMENSION];
            memcpy(actual[0], fixture.samples.x, sizeof expected);
            memcpy(expected, fixture.samples.x, sizeof expected);
            PredictorRollout rollout = {.orbit_count = ORBIT_COUNT,
                                        .step_count = STEP_COUNT,
                                        .orbit_stride = 1,
                                        .point_stride = ORBIT_COUNT,
                                        .uniform_step = 0.1,
                                        .direction = direction};
            predictor_compute_rollout(predictor, &rollout, (double *)actual);
            for (size_t point = 1; point <= STEP_COUNT; point++) {
                predictor_step(predictor, expected, (StepSizes){.uniform = 0.1}, direction, expected,
                               ORBIT_COUNT);
                assert_memory_equal(actual[point], expected, sizeof expected);
            }
            fixture_close(&fixture);
        }
}

TEST(test_timed_rollout_steps_a_flow_from_its_initial_state_and_a_map_from_its_last) {
    static const char *const models[] = {"QP", "conj:QP:E"};
    for (size_t i = 0; i < COUNT_OF(models); i++) {
        ModelFixture fixture;
        assert_true(fixture_open(&fixture, models[i], DIMENSION, TASK_STEPPED, ORBIT_COUNT));
        Predictor *predictor = fixture_create_predictor(&fixture);
        double actual[ORBIT_COUNT][STEP_COUNT + 1][DIMENSION] = {}, times[ORBIT_COUNT][STEP_COUNT + 1];
        for (size_t orbit = 0; orbit < ORBIT_COUNT; orbit++) {
            memcpy(actual[orbit][0], fixture.samples.x + orbit * DIMENSION, sizeof actual[0][0]);
            for (size_t point = 0; point <= STEP_COUNT; point++)
                times[orbit][point] = 5 + fixture.samples.t[orbit] * sqrt((double)point);
        }
        PredictorRollout rollout = {.orbit_count = ORBIT_COUNT,
                                    .step_count = STEP_COUNT,
                                    .orbit_stride = STEP_COUNT + 1,
                                    .point_stride = 1,
                                    .times = (double *)times};
        predictor_compute_rollout(predictor, &rollout, (double *)actual);
        for (size_t orbit = 0; orbit < ORBIT_COUNT; orbit++)
            for (size_t point = 1; point <= STEP_COUNT; point++) {
                size_t source = i == 1 ? 0 : point - 1;
                StepSizes step = {.uniform = times[orbit][point] - times[orbit][source]};
                double expected[DIMENSION];
                predictor_step(predictor, actual[orbit][source], step, DIRECTION_FORWARD, expected, 1);
                assert_same_predictions(&fixture, actual[orbit][point], expected, DIMENSION);
            }
        fixture_close(&fixture);
    }
}

// These sizes need several strips of each product, and leave every remainder of a vector.
TEST(test_few_states_match_whole_tile_in_large_models) {
    static const char *const models[] = {"QL", "Z", "K", "g-sympnet:2:211"};
    static const int pair_counts[] = {22, 43, 57};
    for (size_t i = 0; i < COUNT_OF(models); i++)
        for (size_t k = 0; k < COUNT_OF(pair_counts); k++) {
            ModelFixture fixture;
            assert_true(fixture_open(&fixture, models[i], 2 * pair_counts[k], TASK_STEPPED, TILE));
            check_batch_sizes(&fixture);
            fixture_close(&fixture);
        }
}

// A model for training evaluates its network directly. A factor of 30 makes some intervals too steep for a
// polynomial, and states beyond 16 have no interval.
TEST(test_tabulated_potential_matches_network) {
    static const double weight_factors[] = {1, 30};
    constexpr size_t SAMPLE_COUNT = 50 * (size_t)TILE;
    for (size_t i = 0; i < COUNT_OF(weight_factors); i++) {
        ModelFixture fixture;
        assert_true(fixture_open(&fixture, "Q", DIMENSION, TASK_MAP, SAMPLE_COUNT));
        Model *model = fixture.model;
        const Tensor *weights = layout_find_tensor(&model->layout, 0, "W0");
        for (size_t k = 0; k < tensor_get_size(weights); k++)
            fixture.w[weights->offset + k] *= weight_factors[i];
        double *actual = fixture_allocate_states(&fixture), *expected = fixture_allocate_states(&fixture);
        for (size_t k = 0; k < SAMPLE_COUNT; k++) {
            actual[DIMENSION * k] = 20 * pow(fixture.samples.x[k], 3);
            actual[DIMENSION * k + 1] = 0;
        }
        model->ops->load_parameters(model, fixture.w);
        for (size_t first = 0; first < SAMPLE_COUNT; first += TILE) {
            Row x[DIMENSION], y[DIMENSION];
            tile_load(x, actual + DIMENSION * first, TILE, DIMENSION);
            model->ops->apply_forward(model, x, nullptr, y);
            tile_store(expected + DIMENSION * first, y, TILE, DIMENSION);
        }
        predictor_step(fixture_create_predictor(&fixture), actual, (StepSizes){}, DIRECTION_FORWARD, actual,
                       SAMPLE_COUNT);
        for (size_t k = 0; k < SAMPLE_COUNT; k++)
            assert_near(actual[DIMENSION * k + 1], expected[DIMENSION * k + 1], 1e-14 * weight_factors[i]);
        fixture_close(&fixture);
    }
}

TEST(test_tabulated_potential_allocates_no_series) {
    ModelFixture fixture;
    assert_true(fixture_open(&fixture, "Q", DIMENSION, TASK_MAP, 1));
    const Model *model = predictor_get_model(fixture_create_predictor(&fixture));
    assert_true(2 * model->bytes < fixture.model->bytes);
    fixture_close(&fixture);
}

TEST(test_stopped_rollout_writes_no_point) {
    ModelFixture fixture;
    assert_true(fixture_open(&fixture, "QP", DIMENSION, TASK_MAP, 1));
    atomic_bool stop = true;
    double states[2 * DIMENSION] = {0.3, 0.4, 7, 7};
    PredictorRollout rollout = {.orbit_count = 1, .step_count = 1, .point_stride = 1, .stop = &stop};
    predictor_compute_rollout(fixture_create_predictor(&fixture), &rollout, states);
    assert_true(states[2] == 7 && states[3] == 7);
    fixture_close(&fixture);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_uniform_rollout_equals_repeated_steps),
        cmocka_unit_test(test_timed_rollout_steps_a_flow_from_its_initial_state_and_a_map_from_its_last),
        cmocka_unit_test(test_few_states_match_whole_tile_in_large_models),
        cmocka_unit_test(test_tabulated_potential_matches_network),
        cmocka_unit_test(test_tabulated_potential_allocates_no_series),
        cmocka_unit_test(test_stopped_rollout_writes_no_point),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
