// Tests of the conversion of observations to a recording: gaps, clocks, angles, duplicates and velocities.
#include "unit/assertions.h"

#include "base/name_table.h"
#include "base/random.h"
#include "data/angles.h"
#include "data/recording_summary.h"
#include "data/velocities.h"

#include <stdio.h>
#include <stdlib.h>

static Arena test_arena;

static Observations create_observations(int dimension) {
    return (Observations){.dimension = dimension, .location_name = "line"};
}

static void add_row(Observations *observations, const char *label, double time, const double *values) {
    size_t line = observations->count + 1;
    *ARENA_PUSH(&test_arena, observations->items, observations->count) = (Observation){
        .label = label,
        .time = time,
        .values = arena_copy(&test_arena, values, observations_get_value_count(observations), sizeof *values),
        .line = line};
}

// Adds the state of an oscillator at `true_time`, which the clock reports as `written_time`.
static void add_oscillator_row(Observations *observations, double true_time, double written_time) {
    add_row(observations, nullptr, written_time, (double[]){cos(2 * true_time), -2 * sin(2 * true_time)});
}

static const Recording *create_recording(const Observations *observations) {
    Error error = {};
    const Recording *recording = recording_create_from_observations(&test_arena, observations, &error);
    if (!recording) {
        fail_msg("%s", error.message);
        abort();
    }
    return recording;
}

static void assert_input_error(const Observations *observations, const char *expected) {
    Error error = {};
    assert_null(recording_create_from_observations(&test_arena, observations, &error));
    assert_int_equal(error.kind, ERROR_INPUT);
    assert_contains(error.message, expected);
}

static const char *format_summary(const Recording *recording) {
    return recording_format_summary(&test_arena, "a.csv", recording, (StringList){});
}

static double round_to_format(const char *format, double value) {
    return strtod(arena_printf(&test_arena, format, value), nullptr);
}

TEST(test_rounded_clock_gives_its_true_step) {
    static const struct {
        double rate, origin;
        const char *format;
    } cases[] = {{30, 0, "%.2f"}, {29.97, 17.3, "%.2f"}, {24, 0, "%.2f"}, {60, 0, "%.2f"},
                 {80, 0, "%.2f"}, {240, 0, "%.3f"},      {30, 0, "%.4g"}, {30, 1.7e9, "%.2f"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Observations observations = create_observations(2);
        for (int row = 0; row < 500; row++) {
            double time = (row + 7 * (row >= 200)) / cases[i].rate;
            add_oscillator_row(&observations, time, round_to_format(cases[i].format, cases[i].origin + time));
        }
        const Recording *actual = create_recording(&observations);
        if (!actual->is_uniform)
            fail_msg("the clock at %g Hz in the format %s is not uniform", cases[i].rate, cases[i].format);
        assert_near(actual->step * cases[i].rate, 1, 2e-4);
        assert_near(actual->max_step, actual->step, 1e-12);
        assert_int_equal(actual->report.gap_count, 1);
        assert_contains(format_summary(actual), "rounded");
    }
}

TEST(test_single_precision_clock_gives_its_true_step) {
    Observations observations = create_observations(2);
    for (int row = 0; row < 500; row++)
        add_oscillator_row(&observations, row * 0.01, (float)(40'000 + row * 0.01));
    const Recording *actual = create_recording(&observations);
    assert_true(actual->is_uniform);
    assert_near(actual->step, 0.01, 1e-6);
}

TEST(test_exact_step_pattern_keeps_every_step) {
    static const int patterns[][3] = {{5, 15, 5}, {3, 4, 3}, {1, 1, 2}, {1, 1, 10}};
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        Observations observations = create_observations(2);
        for (int row = 0, ticks = 0; row < 100; ticks += patterns[i][row++ % 3])
            add_oscillator_row(&observations, ticks / 100.0, ticks / 100.0);
        const Recording *actual = create_recording(&observations);
        assert_false(actual->is_uniform);
        assert_int_equal(actual->report.gap_count, 0);
        assert_near(actual->max_step, fmax(patterns[i][1], patterns[i][2]) / 100, 1e-12);
    }
}

TEST(test_dropped_rows_of_exact_clock_are_counted_gaps) {
    Observations observations = create_observations(2);
    for (int row = 0; row < 200; row++)
        if (row % 20 != 10)
            add_oscillator_row(&observations, row / 10.0, row / 10.0);
    const Recording *actual = create_recording(&observations);
    assert_true(actual->is_uniform);
    assert_near(actual->step, 0.1, 1e-12);
    assert_contains(format_summary(actual), "skipped: 10 gaps");
}

TEST(test_missing_and_duplicate_rows_are_skipped_and_counted) {
    Observations clean = create_observations(2), dirty = clean;
    for (int copy = 0; copy < 2; copy++) {
        add_row(&dirty, nullptr, -0.1, (double[]){1, NAN});
        for (int row = 0; row < 30; row++) {
            add_oscillator_row(&dirty, row / 10.0, row / 10.0);
            if (copy == 0)
                add_oscillator_row(row == 4 ? &dirty : &clean, row / 10.0, row / 10.0);
            if (copy == 0 && row == 4)
                add_oscillator_row(&clean, row / 10.0, row / 10.0);
        }
    }
    const Recording *actual = create_recording(&dirty);
    assert_string_equal(actual->hash, create_recording(&clean)->hash);
    assert_contains(format_summary(actual), "2 rows with missing values");
    assert_contains(format_summary(actual), "31 duplicate rows");
}

TEST(test_clock_reset_starts_trajectory_with_or_without_labels) {
    for (int has_labels = 0; has_labels < 2; has_labels++) {
        Observations observations = create_observations(2);
        for (int row = 0; row < 60; row++)
            add_row(&observations, has_labels ? "a" : nullptr, row % 20, (double[]){row, row});
        assert_int_equal(create_recording(&observations)->report.trajectory_count, 3);
        observations.items[10].time = 7.5;
        assert_input_error(&observations, "line 11: the time 7.5 does not follow 9 in line 10");
    }
}

TEST(test_fixed_step_equals_decimal_clock) {
    Observations clocked = create_observations(2), unclocked = clocked;
    unclocked.fixed_step = 0.07;
    for (int row = 0; row < 200; row++) {
        const char *label = row % 2 ? "a" : "b";
        add_row(&clocked, label, round_to_format("%.2f", (row - row % 2) * 0.035), (double[]){row, 1});
        add_row(&unclocked, label, 0, (double[]){row, 1});
    }
    assert_string_equal(create_recording(&unclocked)->hash, create_recording(&clocked)->hash);
}

// The trajectories swing about half a period, where an angle in (-period/2, period/2] wraps.
TEST(test_wrapped_angle_is_unwrapped_onto_one_branch) {
    static const double periods[] = {RADIAN_PERIOD, 360}, amplitudes[] = {-0.41, 0.3, -0.1, 0.45};
    for (size_t i = 0; i < COUNT_OF(periods); i++) {
        Observations wrapped = create_observations(2), continuous = wrapped;
        for (int row = 0; row < 400; row++) {
            double time = row % 100 / 10.0, q = periods[i] * (0.5 + amplitudes[row / 100] * cos(time));
            add_row(&continuous, nullptr, time, (double[]){q, sin(time)});
            add_row(&wrapped, nullptr, time, (double[]){remainder(q, periods[i]), sin(time)});
        }
        const Recording *actual = create_recording(&wrapped), *expected = create_recording(&continuous);
        assert_true(actual->periods[0] == periods[i] && expected->periods[0] == 0);
        for (size_t k = 0; k < 3 * expected->row_count; k++)
            assert_near(actual->values[k], expected->values[k], 1e-12);
        assert_contains(format_summary(actual), i ? "q1 with period 360" : "q1 with period 2\u03c0");
        wrapped.angles = "none";
        assert_int_equal(create_recording(&wrapped)->report.wrap_count, 0);
    }
}

TEST(test_coarse_or_noisy_signal_is_not_an_angle) {
    Random random = random_create_stream(0, STREAM_TEST);
    for (int trial = 0; trial < 300; trial++) {
        Observations observations = create_observations(2);
        double amplitude = random_draw_uniform(&random, 1, 3.3) * (trial % 2 ? 57.3 : 1);
        double frequency = random_draw_uniform(&random, 0.05, 3), noise = trial % 3 * 0.1 * amplitude;
        for (int row = 0; row < 100; row++)
            add_row(&observations, nullptr, row,
                    (double[]){amplitude * sin(frequency * row) + noise * random_draw_normal(&random), row});
        assert_true(create_recording(&observations)->periods[0] == 0);
    }
}

TEST(test_angles_key_sets_periods_and_changes_hash) {
    Observations observations = create_observations(4);
    for (int row = 0; row < 50; row++)
        add_row(&observations, nullptr, row, (double[]){0.1 * row, 20 * row, 1, 2});
    const Recording *plain = create_recording(&observations);
    observations.angles = "Q1, q2:360";
    const Recording *actual = create_recording(&observations);
    assert_string_equal(angles_format(&test_arena, actual->periods, 2), "q1 q2:360");
    assert_memory_equal(actual->values, plain->values, recording_get_bytes(plain) - sizeof *plain);
    assert_string_not_equal(actual->hash, plain->hash);
    static const char *const cases[][2] = {
        {"q2", "q2:360"}, {"q3", "'q3' is not one of"}, {"p1", "'p1'"}, {"q", "'q'"}, {"q1:0", "period"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        observations.angles = cases[i][0];
        assert_input_error(&observations, cases[i][1]);
    }
}

TEST(test_velocity_of_parabola_is_exact_on_uneven_steps) {
    Observations observations = create_observations(1);
    observations.is_positions_only = true;
    for (int row = 0; row < 43; row++) {
        double time = row + 0.3 * sin(row * row) + 500 * (row >= 40); // The last segment has three rows.
        add_row(&observations, nullptr, time, (double[]){time * time});
    }
    const Recording *actual = create_recording(&observations);
    assert_int_equal(actual->dimension, 2);
    for (size_t row = 0; row < actual->row_count; row++)
        assert_near(actual->values[3 * row + 2], 2 * sqrt(actual->values[3 * row + 1]), 1e-8);
    assert_contains(format_summary(actual), "positions only");
}

// Savitzky and Golay's five-point first-derivative filter is (-2, -1, 0, 1, 2) / 10.
TEST(test_velocity_has_savitzky_golay_impulse_response) {
    double positions[11] = {[5] = 10}, steps[11] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0};
    Trajectories trajectories = {.dimension = 1, .row_count = 11, .states = positions, .steps = steps};
    velocities_append_estimates(&test_arena, &trajectories, &(GapInfo){.steps = steps});
    static const double expected[] = {0, 2, 1, 0, -1, -2, 0};
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        assert_near(trajectories.states[2 * (i + 2) + 1], expected[i], 1e-14);
}

TEST(test_inputs_and_parameters_stay_with_their_rows) {
    Observations observations = create_observations(2);
    observations.input_count = observations.parameter_count = 1;
    for (int row = 0; row < 40; row++)
        add_row(&observations, row % 2 ? "a" : "b", row, (double[]){row, 0, -row, row % 2});
    const Recording *actual = create_recording(&observations);
    assert_int_equal(recording_get_row_width(actual), 5);
    for (const double *row = actual->values; row < actual->values + 5 * actual->row_count; row += 5)
        assert_true(row[3] == -row[1] && row[4] == fmod(row[1], 2));
    add_row(&observations, "a", 41, (double[]){41, 0, -41, 7});
    assert_input_error(&observations, "line 41: parameter1 changes from 1 to 7");
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_rounded_clock_gives_its_true_step),
        cmocka_unit_test(test_single_precision_clock_gives_its_true_step),
        cmocka_unit_test(test_exact_step_pattern_keeps_every_step),
        cmocka_unit_test(test_dropped_rows_of_exact_clock_are_counted_gaps),
        cmocka_unit_test(test_missing_and_duplicate_rows_are_skipped_and_counted),
        cmocka_unit_test(test_clock_reset_starts_trajectory_with_or_without_labels),
        cmocka_unit_test(test_fixed_step_equals_decimal_clock),
        cmocka_unit_test(test_wrapped_angle_is_unwrapped_onto_one_branch),
        cmocka_unit_test(test_coarse_or_noisy_signal_is_not_an_angle),
        cmocka_unit_test(test_angles_key_sets_periods_and_changes_hash),
        cmocka_unit_test(test_velocity_of_parabola_is_exact_on_uneven_steps),
        cmocka_unit_test(test_velocity_has_savitzky_golay_impulse_response),
        cmocka_unit_test(test_inputs_and_parameters_stay_with_their_rows),
    };
    int failure_count = cmocka_run_group_tests(tests, nullptr, nullptr);
    arena_free(&test_arena);
    return failure_count;
}
