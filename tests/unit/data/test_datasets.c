#include "unit/systems/systems_fixture.h"

typedef struct {
    DataSource *source;
    DataSpec spec;
    RolloutSpec rollout;
    Dataset data;
    Orbits orbits;
} DatasetFixture;

static const SourceSpec OSCILLATOR = {.system = {.hamiltonian = "(q^2 + p^2)/2"}};

static DatasetFixture create_fixture(SourceSpec spec) {
    SourceInfo info = describe_source(spec);
    return (DatasetFixture){
        .source = create_source(spec),
        .spec = {.task = info.default_task,
                 .time = info.map_time,
                 .q_box = info.q_box,
                 .p_box = info.p_box,
                 .train_count = 203,
                 .test_count = 95,
                 .orbit_count = 7,
                 .point_count = 11,
                 .horizon = 5},
        .rollout = {.orbit_count = 8, .step_count = 30, .step = info.map_time, .start = info.rollout_start},
    };
}

static bool generate_data(DatasetFixture *fixture) {
    DataSpec spec = fixture->spec;
    RolloutSpec rollout = fixture->rollout;
    Dataset data;
    Orbits orbits;
    if (!dataset_create(&arena, fixture->source, &spec, &data, &error) ||
        !orbits_create(&arena, fixture->source, &spec, &data, &rollout, &orbits, &error))
        return false;
    fixture->data = data;
    fixture->orbits = orbits;
    return true;
}

static DatasetFixture generate_builtin_data(const char *name) {
    DatasetFixture fixture = create_fixture((SourceSpec){.system = {.builtin = name}});
    assert_succeeds(generate_data(&fixture));
    return fixture;
}

static void assert_rotated(const double *initial_state, double time, const double *actual) {
    assert_near(actual[0], initial_state[0] * cos(time) + initial_state[1] * sin(time), 1e-10);
    assert_near(actual[1], initial_state[1] * cos(time) - initial_state[0] * sin(time), 1e-10);
}

TEST(test_every_builtin_generates_data) {
    SystemListing listing;
    for (size_t i = 0; system_find_listing(&arena, i, &listing); i++) {
        DatasetFixture fixture = generate_builtin_data(listing.example);
        assert_int_equal(fixture.data.test.count, 95);
        SourceSpec source = {.system.builtin = listing.example};
        assert_int_equal(dataset_count_train_samples(&source, &fixture.spec), fixture.data.train.count);
        assert_int_equal(fixture.orbits.orbit_count, fixture.source->system->is_flow ? 8 : 0);
        assert_int_equal(fixture.data.test_energy != nullptr, listing.energy != nullptr);
    }
}

TEST(test_stepped_samples_fill_box_and_follow_flow) {
    DatasetFixture fixture = create_fixture(OSCILLATOR);
    fixture.spec.task = TASK_STEPPED;
    fixture.spec.q_box = "2:3";
    assert_succeeds(generate_data(&fixture));
    Samples train = fixture.data.train;
    double mean_q = 0, mean_t = 0;
    for (size_t i = 0; i < train.count; i++) {
        assert_true(train.t[i] > 0 && train.t[i] <= 0.5 && fabs(train.x[2 * i] - 2.5) <= 0.5);
        assert_rotated(train.x + 2 * i, train.t[i], train.y + 2 * i);
        mean_q += train.x[2 * i] / (double)train.count;
        mean_t += train.t[i] / (double)train.count;
    }
    assert_near(mean_q, 2.5, 0.06);
    assert_near(mean_t, 0.25, 0.03);
    assert_near(fixture.data.test_energy[3],
                pow(hypot(fixture.data.test.x[6], fixture.data.test.x[7]), 2) / 2, 1e-14);
}

TEST(test_polar_map_is_applied_once) {
    Samples test = generate_builtin_data("polar-annulus").data.test;
    assert_near(test.y[0], sqrt(2 * test.x[0]) * cos(test.x[1]), 1e-15);
    assert_near(test.y[1], sqrt(2 * test.x[0]) * sin(test.x[1]), 1e-15);
}

TEST(test_sample_count_noise_and_seed_act_independently) {
    DatasetFixture baseline = generate_builtin_data("tao"), smaller = baseline, noisy = baseline,
                   reseeded = baseline;
    smaller.spec.train_count = 50;
    noisy.spec.noise = 0.1;
    reseeded.spec.seed = 1;
    assert_succeeds(generate_data(&smaller) && generate_data(&noisy) && generate_data(&reseeded));
    assert_memory_equal(smaller.data.train.y, baseline.data.train.y, sizeof(double) * 2 * 50);
    assert_memory_equal(smaller.data.test.y, baseline.data.test.y, sizeof(double) * 2 * 95);
    assert_memory_equal(noisy.data.test.y, baseline.data.test.y, sizeof(double) * 2 * 95);
    assert_true(reseeded.data.train.x[0] != baseline.data.train.x[0] &&
                baseline.data.test.x[0] != baseline.data.train.x[0]);
    double variance = 0;
    for (int i = 0; i < 2 * 203; i++)
        variance += pow(noisy.data.train.y[i] - baseline.data.train.y[i], 2) / (2 * 203);
    assert_near(sqrt(variance), 0.1, 0.012);
}

TEST(test_field_samples_lie_along_orbits) {
    DatasetFixture fixture = create_fixture(OSCILLATOR);
    fixture.spec.task = TASK_FIELD;
    assert_succeeds(generate_data(&fixture));
    Samples train = fixture.data.train;
    assert_int_equal(train.count, 77);
    for (size_t i = 0; i < train.count; i++) {
        assert_near(train.t[i], 0.5 * (double)(i % 11), 0);
        assert_rotated(train.x + 2 * (i - i % 11), train.t[i], train.x + 2 * i);
        assert_true(train.y[2 * i] == train.x[2 * i + 1] && train.y[2 * i + 1] == -train.x[2 * i]);
    }
}

TEST(test_field_samples_exclude_escaping_orbits) {
    DatasetFixture fixture = create_fixture((SourceSpec){.system = {.hamiltonian = "p^2/2 + q^2/2 - q^4/4"}});
    fixture.spec.task = TASK_FIELD;
    assert_succeeds(generate_data(&fixture));
    for (size_t i = 0; i < 2 * fixture.data.train.count; i++)
        assert_less_equal(fabs(fixture.data.train.x[i]), 10);
    fixture.spec.q_box = "2:3";
    assert_input_error(generate_data(&fixture), "nearly all orbits escape");
}

TEST(test_samples_satisfy_where) {
    DatasetFixture fixture = create_fixture(
        (SourceSpec){.system = {.hamiltonian = "p^2/2 - log(q)", .where = "0.25 < q <= 0.75 and H < 1"}});
    assert_succeeds(generate_data(&fixture));
    for (size_t i = 0; i < fixture.data.test.count; i++)
        assert_true(fabs(fixture.data.test.x[2 * i] - 0.5) <= 0.25 && fixture.data.test_energy[i] < 1);
    fixture.spec.q_box = "1:2";
    assert_input_error(generate_data(&fixture), "where: 0 of");
    assert_contains(error.message, "satisfy '0.25 < q <= 0.75; H < 1'");
}

TEST(test_sampling_error_names_failing_state) {
    static const char *const cases[][2] = {
        {"p^2/2 - log(q)", "the Hamiltonian is not finite at q = -"},
        {"100*p1*q1^2 + q2", "the orbit from q = ("},
        {"p1^2/2 - 1/abs(q1)^3", "diverges or is too stiff"},
        {"1e9*(p^2 + q^2)", "is too stiff"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        DatasetFixture fixture = create_fixture((SourceSpec){.system = {.hamiltonian = cases[i][0]}});
        assert_input_error(generate_data(&fixture), cases[i][1]);
        assert_input_error(dataset_validate_spec(&arena,
                                                 &(SourceSpec){.system = {.hamiltonian = cases[i][0]}},
                                                 &fixture.spec, &error),
                           cases[i][1]);
        assert_succeeds(dataset_validate_spec(&arena, &OSCILLATOR, &fixture.spec, &error));
    }
}

TEST(test_sublevel_rollouts_start_below_min_boundary_energy) {
    static const char *const names[] = {"pendulum", "tao", "henon-heiles"};
    const double min_boundary_energies[] = {1.5 * 1.5 / 2 - 1, (1.5 * 1.5 + 1) / 2, 0.125 - 0.125 / 3};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        DatasetFixture fixture = create_fixture((SourceSpec){.system = {.builtin = names[i]}});
        fixture.rollout.orbit_count = 300;
        fixture.rollout.step_count = 0;
        assert_succeeds(generate_data(&fixture));
        double energies[300], max_energy = -INFINITY;
        system_compute_invariants(fixture.source->system, fixture.orbits.states, 300, energies);
        for (int k = 0; k < 300; k++)
            max_energy = fmax(max_energy, energies[k]);
        assert_true(max_energy <= min_boundary_energies[i] + 1e-4 &&
                    max_energy > 0.9 * min_boundary_energies[i]);
    }
}

TEST(test_other_rollouts_start_at_test_states) {
    static const char *const names[] = {"saddle", "charged-particle", "nls:6"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        DatasetFixture fixture = generate_builtin_data(names[i]);
        assert_memory_equal(fixture.orbits.states, fixture.data.test.x, 2 * sizeof(double));
        assert_memory_equal(fixture.orbits.states + fixture.source->system->dimension, fixture.data.test.y,
                            2 * sizeof(double));
    }
    const double *start = generate_builtin_data("toda:3").orbits.states;
    assert_near(start[3] + start[4] + start[5], 0, 1e-15);
}

TEST(test_true_orbits_start_at_given_states) {
    DatasetFixture fixture = create_fixture(OSCILLATOR);
    const double starts[] = {1, 2, -3, 4};
    fixture.rollout = (RolloutSpec){
        .orbit_count = 2, .step_count = 5, .step = 40, .start = ROLLOUT_START_GIVEN, .given_states = starts};
    assert_succeeds(generate_data(&fixture));
    assert_near(fixture.orbits.times[7], 40, 0);
    assert_rotated(starts + 2, 40, fixture.orbits.states + 14);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_builtin_generates_data),
        cmocka_unit_test(test_stepped_samples_fill_box_and_follow_flow),
        cmocka_unit_test(test_polar_map_is_applied_once),
        cmocka_unit_test(test_sample_count_noise_and_seed_act_independently),
        cmocka_unit_test(test_field_samples_lie_along_orbits),
        cmocka_unit_test(test_field_samples_exclude_escaping_orbits),
        cmocka_unit_test(test_samples_satisfy_where),
        cmocka_unit_test(test_sampling_error_names_failing_state),
        cmocka_unit_test(test_sublevel_rollouts_start_below_min_boundary_energy),
        cmocka_unit_test(test_other_rollouts_start_at_test_states),
        cmocka_unit_test(test_true_orbits_start_at_given_states),
    };
    return cmocka_run_group_tests(tests, nullptr, free_arena);
}
