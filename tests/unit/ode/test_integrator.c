#include "unit/systems/systems_fixture.h"

#include "ode/integrator.h"

static size_t advance_states(System *system, double *states, const double *times, size_t count) {
    return integrator_advance(integrator_create(&arena, system->field, 1e-12, 10'000), states, times, count);
}

TEST(test_integrator_advances_samples_independently) {
    constexpr int SAMPLE_COUNT = 2 * TILE + 3;
    System *oscillator = create_system((SystemSpec){.hamiltonian = "(q^2 + p^2)/2"});
    double x[SAMPLE_COUNT][2], times[SAMPLE_COUNT];
    for (int i = 0; i < SAMPLE_COUNT; i++) {
        x[i][0] = 1;
        x[i][1] = 0;
        times[i] = (i - 30) * 0.37;
    }
    assert_int_equal(advance_states(oscillator, *x, times, SAMPLE_COUNT), 0);
    for (int i = 0; i < SAMPLE_COUNT; i++) {
        double expected[] = {1, 0};
        advance_states(oscillator, expected, &times[i], 1);
        assert_memory_equal(expected, x[i], sizeof expected);
        assert_near(hypot(x[i][0] - cos(times[i]), x[i][1] + sin(times[i])), 0, 2e-11);
    }
}

// dq/dt = q^2 gives q = q0 / (1 - q0 t).
TEST(test_integrator_fails_only_diverging_samples) {
    double x[][2] = {{0.5, 1}, {2, 1}, {NAN, 1}, {-3, 1}};
    assert_int_equal(
        advance_states(create_system((SystemSpec){.hamiltonian = "p*q^2"}), *x, (double[]){1, 1, 1, 1}, 4),
        2);
    assert_near(x[0][0], 1, 1e-11);
    assert_true(isnan(x[1][0]) && isnan(x[1][1]) && isnan(x[2][1]));
    assert_near(x[3][0], -0.75, 1e-11);
    assert_int_equal(
        advance_states(create_system((SystemSpec){.builtin = "pendulum"}), x[0], &(double){1e6}, 1),
        1); // It exceeds the step limit.
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_integrator_advances_samples_independently),
        cmocka_unit_test(test_integrator_fails_only_diverging_samples),
    };
    return cmocka_run_group_tests(tests, nullptr, free_arena);
}
