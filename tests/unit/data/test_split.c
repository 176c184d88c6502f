// Tests of the division of a recording into samples and orbits.
#include "unit/systems/systems_fixture.h"

#include "data/recording.h"

// In the result, q is the trajectory's index and p is the time, so each pair identifies its origin.
static const Recording *create_recording(int trajectory_count, size_t count,
                                         double (*time)(int trajectory, int row)) {
    Observations observations = {.dimension = 2, .location_name = "line"};
    for (int row = 0; row < (int)count; row++)
        for (int k = 0; k < trajectory_count; k++)
            *ARENA_PUSH(&arena, observations.items, observations.count) =
                (Observation){arena_printf(&arena, "%d", k), time(k, row),
                              arena_copy(&arena, (double[]){k, time(k, row)}, 2, sizeof(double)), 0};
    const Recording *recording = recording_create_from_observations(&arena, &observations, &error);
    assert_succeeds(recording);
    return recording;
}

static Dataset create_dataset(const Recording *recording) {
    Dataset data;
    assert_succeeds(dataset_create(&arena, create_source((SourceSpec){.recording = recording}), &(DataSpec){},
                                   &data, &error));
    for (const Samples *subset = &data.train; subset; subset = subset == &data.train ? &data.test : nullptr)
        for (size_t i = 0; i < subset->count; i++)
            assert_true(subset->x[2 * i] == subset->y[2 * i] &&
                        subset->y[2 * i + 1] - subset->x[2 * i + 1] == subset->t[i]);
    return data;
}

static double get_rounded_time_with_gaps(int, int row) {
    return round(1000 * (row + (row >= 10) + 5 * (row >= 90)) / 30.0) / 1000;
}

static double get_uneven_time_with_gap(int, int row) {
    return row + 0.4 * sin(row * row) + 50 * (row >= 10);
}

static double get_time_at_two_rates(int trajectory, int row) {
    return row * (trajectory == 2 ? 2 : 1);
}

TEST(test_few_trajectories_hold_out_ends_without_spanning_gaps) {
    const Recording *recording = create_recording(2, 100, get_rounded_time_with_gaps);
    Dataset data = create_dataset(recording);
    assert_true(recording->is_uniform && recording->max_step < 0.035);
    assert_near(recording->step, 1 / 30.0, 2e-5);
    assert_int_equal(data.train.count, 2 * 63);
    assert_int_equal(data.test.count, 2 * 18);
    assert_true(data.train.y[2 * data.train.count - 1] < data.test.x[1]);
    assert_int_equal(describe_source((SourceSpec){.recording = recording}).default_task, TASK_MAP);
}

TEST(test_many_trajectories_hold_out_complete_ones) {
    Dataset data = create_dataset(create_recording(15, 20, get_uneven_time_with_gap));
    assert_int_equal(data.train.count, 10 * 18);
    assert_int_equal(data.test.count, 3 * 18);
    assert_true(data.train.x[2 * data.train.count - 2] == 9 && data.validation.x[0] == 10 &&
                data.test.x[0] == 12);
}

TEST(test_uneven_steps_and_mixed_rates_default_to_stepped) {
    SourceInfo info =
        describe_source((SourceSpec){.recording = create_recording(1, 50, get_uneven_time_with_gap)});
    assert_true(info.default_task == TASK_STEPPED && info.unsupported_reason[TASK_MAP] && info.max_step < 2);
    const Recording *mixed = create_recording(3, 20, get_time_at_two_rates);
    assert_true(!mixed->is_uniform && mixed->train_pair_count == 36);
}

TEST(test_orbits_are_test_segments_without_gaps) {
    Orbits orbits;
    const DataSource *source =
        create_source((SourceSpec){.recording = create_recording(1, 100, get_rounded_time_with_gaps)});
    assert_succeeds(orbits_create(&arena, source, &(DataSpec){}, &(Dataset){},
                                  &(RolloutSpec){.orbit_count = 8, .step_count = 60}, &orbits, &error));
    assert_true(orbits.orbit_count == 2 && orbits.step_count == 9);
    assert_near(orbits.states[1], get_rounded_time_with_gaps(0, 80), 0);
    assert_near(orbits.states[39], get_rounded_time_with_gaps(0, 99), 0);
    assert_near(orbits.times[19], orbits.states[39] - orbits.states[21], 1e-15);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_few_trajectories_hold_out_ends_without_spanning_gaps),
        cmocka_unit_test(test_many_trajectories_hold_out_complete_ones),
        cmocka_unit_test(test_uneven_steps_and_mixed_rates_default_to_stepped),
        cmocka_unit_test(test_orbits_are_test_segments_without_gaps),
    };
    return cmocka_run_group_tests(tests, nullptr, free_arena);
}
