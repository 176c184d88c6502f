// The value of the loss, and its independence of series and of the thread count.
#include "base/name_table.h"
#include "unit/models/model_fixture.h"

// Returns the loss, followed by its gradient.
static double *compute_loss_and_gradient(ModelFixture *fixture, const TiledSamples *probe, int thread_count) {
    Loss *loss = loss_create(&fixture->arena, &fixture->config, fixture->model, probe, thread_count);
    double *result = ARENA_NEW(&fixture->arena, double, fixture->model->layout.trained_count + 1);
    result[0] = loss_evaluate(loss, fixture_get_loss_terms(fixture, 2), fixture->w, result + 1);
    return result;
}

static void assert_series_accurate(ModelFixture *fixture, const TiledSamples *probe) {
    const double *expected = compute_loss_and_gradient(fixture, nullptr, 1);
    const double *actual = compute_loss_and_gradient(fixture, probe, 1);
    size_t count = fixture->model->layout.trained_count;
    assert_memory_not_equal(actual, expected, (count + 1) * sizeof *actual); // The series was used.
    assert_small(fixture, compute_relative_error(actual + 1, expected + 1, count, 1e-300), 1e-8);

    Row *actual_images = ARENA_NEW(&fixture->arena, Row, 2 * fixture->dimension);
    Row *expected_images = actual_images + fixture->dimension;
    const ModelOps *ops = fixture->model->ops;
    LossTile tile = tiled_samples_get_tile(&fixture->tiles, 0);
    ops->apply_forward(fixture->model, tile.x, tile.h, actual_images);
    ops->load_parameters(fixture->model, fixture->w);
    ops->apply_forward(fixture->model, tile.x, tile.h, expected_images);
    assert_small(fixture,
                 compute_relative_error((double *)actual_images, (double *)expected_images,
                                        fixture->dimension * TILE, 1) /
                     fixture_compute_amplification(fixture),
                 1e-12);
}

TEST(test_series_match_direct_evaluation) {
    static const struct {
        const char *model;
        int n;
    } cases[] = {{"QPx3", 1},          {"WPWQW", 1},        {"STZF", 1},
                 {"g-sympnet:4:9", 1}, {"henonnet:2:5", 1}, {"ULx2", 7}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        for (Task task = TASK_MAP; task <= TASK_STEPPED; task++) {
            ModelFixture fixture;
            assert_true(fixture_open(&fixture, cases[i].model, 2 * cases[i].n, task, 777));
            TiledSamples probe = tiled_samples_create_probe(&fixture.arena, &fixture.tiles);
            assert_series_accurate(&fixture, &probe);
            fixture_close(&fixture);
        }
}

TEST(test_samples_outside_series_interval_are_evaluated_directly) {
    ModelFixture fixture;
    assert_true(fixture_open(&fixture, "UQP", 2, TASK_MAP, 777));
    TiledSamples probe = tiled_samples_create_probe(&fixture.arena, &fixture.tiles);
    for (size_t tile = 0; tile < 10; tile += 3)
        ((Row *)tiled_samples_get_tile(&fixture.tiles, tile).x)->lanes[tile] = 4;
    assert_series_accurate(&fixture, &probe);
    fixture_close(&fixture);
}

TEST(test_thread_count_does_not_change_bits) {
    ModelFixture fixture;
    assert_true(fixture_open(&fixture, "UWZLF", 12, TASK_STEPPED, 3001));
    TiledSamples probe = tiled_samples_create_probe(&fixture.arena, &fixture.tiles);
    const double *expected = compute_loss_and_gradient(&fixture, &probe, 1);
    for (int thread_count = 2; thread_count <= 5; thread_count++)
        assert_memory_equal(compute_loss_and_gradient(&fixture, &probe, thread_count), expected,
                            (fixture.model->layout.trained_count + 1) * sizeof *expected);
    fixture_close(&fixture);
}

TEST(test_loss_is_power_mean_of_errors) {
    ModelFixture fixture;
    assert_true(fixture_open(&fixture, "QP", 4, TASK_MAP, 50));
    double *images = fixture_allocate_states(&fixture), sum = 0;
    predictor_step(fixture_create_predictor(&fixture), fixture.samples.x, (StepSizes){}, DIRECTION_FORWARD,
                   images, 50);
    for (size_t i = 0; i < 200; i++)
        sum += pow(fabs(images[i] - fixture.samples.y[i]) * fixture.scales[i % 4], 7);
    Loss *loss = loss_create(&fixture.arena, &fixture.config, fixture.model, nullptr, 1);
    double actual = loss_evaluate(loss, fixture_get_loss_terms(&fixture, 7), fixture.w, nullptr);
    double expected = pow(sum / 200, 2.0 / 7);
    assert_near(actual, expected, 1e-13 * expected);
    assert_small(&fixture, fixture_compute_gradient_error(&fixture, 7), 1e-7);
    fixture_close(&fixture);
}

// Each prefix of the samples has a last tile of another width.
TEST(test_each_sample_adds_its_own_loss_and_gradient) {
    ModelFixture fixture;
    assert_true(fixture_open(&fixture, "SZLFU", 12, TASK_STEPPED, TILE));
    size_t count = fixture.model->layout.trained_count + 1;
    TiledSamples all = fixture.tiles;
    double *expected = ARENA_NEW(&fixture.arena, double, count);
    for (size_t k = 0; k < TILE; k++) {
        fixture.tiles = tiled_samples_create_slice(&fixture.arena, &all, k, 1);
        const double *single = compute_loss_and_gradient(&fixture, nullptr, 1);
        for (size_t i = 0; i < count; i++)
            expected[i] += (single[i] - expected[i]) / (double)(k + 1);
        fixture.tiles = tiled_samples_create_slice(&fixture.arena, &all, 0, k + 1);
        const double *actual = compute_loss_and_gradient(&fixture, nullptr, 1);
        assert_small(&fixture, compute_relative_error(actual, expected, count, 1e-300), 1e-10);
    }
    fixture_close(&fixture);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_series_match_direct_evaluation),
        cmocka_unit_test(test_samples_outside_series_interval_are_evaluated_directly),
        cmocka_unit_test(test_thread_count_does_not_change_bits),
        cmocka_unit_test(test_loss_is_power_mean_of_errors),
        cmocka_unit_test(test_each_sample_adds_its_own_loss_and_gradient),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
