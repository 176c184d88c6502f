// The history, the validation split, the penalty and the subsets of samples.
#include "base/name_table.h"
#include "train/history.h"
#include "train/penalty.h"
#include "train/sample_schedule.h"
#include "train/validation.h"
#include "unit/models/model_fixture.h"

TEST(test_history_keeps_last_test_loss_of_each_step) {
    Arena arena = {};
    History history = {.arena = &arena};
    assert_true(history_needs_test_loss(&history));
    history_record_test_loss(&history, 5);
    assert_false(history_needs_test_loss(&history));
    for (size_t step = 1; step <= TEST_LOSS_INTERVAL; step++) {
        history_record_loss(&history, NAN);
        assert_int_equal(history_needs_test_loss(&history), step == TEST_LOSS_INTERVAL);
    }
    history_record_test_loss(&history, 4);
    history_record_test_loss(&history, 3);
    const double expected[] = {0, 5, TEST_LOSS_INTERVAL, 3};
    Array actual = history_get_test_loss_array(&history);
    assert_int_equal(array_get_size(&actual), 4);
    assert_memory_equal(actual.values, expected, sizeof expected);
    assert_true(isinf(history_get_loss_array(&history, "[]").values[0]));
    arena_free(&arena);
}

// The loss is 1 + (w - 2)^2.
static double evaluate_penalised_parabola(Penalty penalty, double w, double *gradient) {
    *gradient = 2 * (w - 2);
    return penalty_apply(penalty, &w, 1 + (w - 2) * (w - 2), gradient);
}

TEST(test_penalty_gradient_matches_finite_difference) {
    constexpr double step = 1e-6;
    Penalty penalty = penalty_compute(1, 10);
    double w = 0.5, actual = 0, unused = 0;
    double objective = evaluate_penalised_parabola(penalty, w, &actual);
    double expected = (evaluate_penalised_parabola(penalty, w + step, &unused) -
                       evaluate_penalised_parabola(penalty, w - step, &unused)) /
                      (2 * step);
    assert_near(actual, expected, 1e-8);
    assert_near(penalty_recover_loss(penalty, &w, objective), 3.25, 1e-14);
}

static double get_first_coordinate(const TiledSamples *samples, size_t index) {
    return tiled_samples_get_tile(samples, index / TILE).x->lanes[index % TILE];
}

TEST(test_validation_holds_out_last_tenth) {
    ModelFixture fixture;
    assert_true(fixture_open(&fixture, "QP", 2, TASK_MAP, 109));
    LossTerms train = fixture_get_loss_terms(&fixture, 2);
    const Validation *validation = validation_hold_out(&fixture.arena, &train, 1);
    assert_int_equal(train.samples->count, 99);
    assert_int_equal(validation->terms.samples->count, 10);
    for (size_t k = 0; k < 109; k++) {
        double actual = k < 99 ? get_first_coordinate(train.samples, k)
                               : get_first_coordinate(validation->terms.samples, k - 99);
        assert_near(actual, fixture.samples.x[2 * k], 0);
    }
    fixture_close(&fixture);
}

// With 100 held-out values, the sampling error is 10% of the loss.
TEST(test_validation_selects_latest_parameters_near_minimum) {
    ModelFixture fixture;
    assert_true(fixture_open(&fixture, "QP", 2, TASK_MAP, 500));
    LossTerms train = fixture_get_loss_terms(&fixture, 2);
    Validation *validation = validation_hold_out(&fixture.arena, &train, 1);
    const double losses[] = {3, 1, 1.09, 1.11, NAN}, expected[] = {0, 1, 2, 2, 2};
    for (size_t step = 0; step < COUNT_OF(losses); step++) {
        validation_select(validation, &(double){(double)step}, losses[step]);
        assert_near(*validation->selected_parameters, expected[step], 0);
    }
    fixture_close(&fixture);
}

// Runs one whole window in which the objective falls by `decrease`. Returns its number of samples, or 0 if
// the schedule has ended.
static size_t run_window(SampleSchedule *schedule, size_t *iteration, double decrease) {
    if (!sample_schedule_open_window(schedule, *iteration))
        return 0;
    sample_schedule_record_objective(schedule, 0);
    sample_schedule_record_objective(schedule, -decrease);
    *iteration = schedule->window_end;
    sample_schedule_close_window(schedule, *iteration);
    return schedule->sample_count;
}

TEST(test_subsets_grow_by_whole_tiles_to_all_samples) {
    static const size_t expected[] = {520, 520, 720, 880, 990, 0};
    SampleSchedule schedule = sample_schedule_create(500, 990, 470);
    size_t iteration = 0;
    for (size_t k = 0; k < COUNT_OF(expected); k++) {
        assert_int_equal(run_window(&schedule, &iteration, 1), expected[k]);
        schedule.selected_iteration = iteration;
    }
    assert_int_equal(iteration, 470);
}

TEST(test_convergence_ends_subsets_and_then_the_schedule) {
    SampleSchedule schedule = sample_schedule_create(0, 1000, 4000);
    size_t iteration = 0;
    assert_int_equal(run_window(&schedule, &iteration, 1e-3), 200);
    assert_int_equal(run_window(&schedule, &iteration, 1e-2), 1000);
    assert_int_equal(run_window(&schedule, &iteration, 1e-3), 1000);
    assert_int_equal(run_window(&schedule, &iteration, 1), 0);
}

// The objective always falls. The last selection is at iteration 0 or 600, and the subsets end 400 or 600
// iterations later. All samples then get as many iterations as had passed.
TEST(test_selection_timeout_ends_subsets_and_then_the_schedule) {
    static const size_t last_selections[] = {0, 600}, expected_ends[] = {800, 2400};
    for (size_t k = 0; k < COUNT_OF(last_selections); k++) {
        SampleSchedule schedule = sample_schedule_create(0, 1000, 4000);
        size_t iteration = 0;
        for (size_t count = 0; (count = run_window(&schedule, &iteration, 1));) {
            assert_int_equal(count == 1000, iteration > expected_ends[k] / 2);
            if (iteration <= last_selections[k])
                schedule.selected_iteration = iteration;
        }
        assert_int_equal(iteration, expected_ends[k]);
    }
}

// The samples are the points 0, 1, ... of a line. The larger count needs two groups.
TEST(test_spread_samples_are_a_permutation_whose_prefixes_cover_the_range) {
    static const size_t counts[] = {1, 257, 2049};
    for (size_t c = 0; c < COUNT_OF(counts); c++) {
        Arena arena = {};
        size_t count = counts[c];
        TiledSamples line = tiled_samples_create_like(&arena, &(TiledSamples){.dimension = 1}, count);
        for (size_t k = 0; k < count; k++)
            line.rows[k / TILE * 3].lanes[k % TILE] = (double)k;
        TiledSamples spread = tiled_samples_create_spread(&arena, &line);
        size_t *ranks = ARENA_NEW(&arena, size_t, count); // 1 + the index of each point in `spread`
        for (size_t k = 0; k < count; k++)
            ranks[(size_t)get_first_coordinate(&spread, k)] = k + 1;
        for (size_t k = 0, gap = 0; k < count; k++) {
            assert_true(ranks[k] > 0);
            gap = ranks[k] <= TILE ? 0 : gap + 1;
            assert_true(gap <= count / 16);
        }
        arena_free(&arena);
    }
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_history_keeps_last_test_loss_of_each_step),
        cmocka_unit_test(test_penalty_gradient_matches_finite_difference),
        cmocka_unit_test(test_validation_holds_out_last_tenth),
        cmocka_unit_test(test_validation_selects_latest_parameters_near_minimum),
        cmocka_unit_test(test_subsets_grow_by_whole_tiles_to_all_samples),
        cmocka_unit_test(test_convergence_ends_subsets_and_then_the_schedule),
        cmocka_unit_test(test_selection_timeout_ends_subsets_and_then_the_schedule),
        cmocka_unit_test(test_spread_samples_are_a_permutation_whose_prefixes_cover_the_range),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
