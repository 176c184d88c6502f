#include "unit/systems/systems_fixture.h"

#include "backends/backend.h"

#include <stdlib.h>

// These values come from an independent implementation in JAX and SciPy: the energy at the test state, and
// the digest of that state after the flow for t = 0.7.
static const struct {
    const char *name;
    double energy, flow_digest;
} REFERENCES[] = {
    {"pendulum", -0.5985649678999, 0.43952150697916},
    {"saddle", -0.028009951646116, 0.31832526147519},
    {"double-well", 0.0080365912459948, 0.33136233445493},
    {"tao", 0.99291994721303, 0.41015764695739},
    {"henon-heiles", 0.2903477041585, 0.26056224741101},
    {"coupled-tao", 1.5405637778611, 0.70804964697318},
    {"tao-chain:5", 4.306299669792, -0.88183033979931},
    {"charged-particle", 0.25313253490063, 0.45876076071205},
    {"double-pendulum", -2.3185080876829, 1.0200787597797},
    {"three-link-pendulum", -4.5186840466931, 1.2976311270542},
    {"two-charges", 2.386476136197, -0.40717132167653},
    {"nls:6", 6.9099615897041, 0.66163085078796},
    {"nls:2", 2.0714266102544, -0.54604549762763},
    {"saturable:4", 5.5989852116794, 0.66998679441643},
    {"fput:8", 6.5839436438133, 0.5000335561641},
    {"saddle-center", 0.36741392390644, 1.1960528780936},
    {"toda:3", 5.0403936288049, 0.75813231309661},
};

static double *create_test_state(const System *system) {
    double *x = ARENA_NEW(&arena, double, (size_t)system->dimension);
    for (int i = 1; i <= system->dimension; i++)
        x[i - 1] = 0.8 * sin(i * i);
    return x;
}

static double compute_digest(const System *system, const double *x) {
    double sum = 0;
    for (int i = 1; i <= system->dimension; i++)
        sum += x[i - 1] * cos(i);
    return sum;
}

static System *create_builtin(const char *name) {
    return create_system((SystemSpec){.builtin = name});
}

TEST(test_builtins_match_reference_energy_and_flow_on_every_backend) {
    for (Backend backend = 0; backend < BACKEND_COUNT && backend_is_available(backend); backend++) {
        setenv("SYMSWEEP_ISA", backend_names[backend], 1);
        for (size_t i = 0; i < COUNT_OF(REFERENCES); i++) {
            System *system = create_builtin(REFERENCES[i].name);
            double *x = create_test_state(system);
            assert_near(*compute_invariants(system, x), REFERENCES[i].energy, 1e-12);
            assert_field_matches_energy(system, x);
            system_advance(system, x, 1, 0.7);
            assert_near(compute_digest(system, x), REFERENCES[i].flow_digest, 1e-11);
        }
    }
    unsetenv("SYMSWEEP_ISA");
}

TEST(test_velocity_systems_match_references_and_conserve_energy) {
    static const char *const names[] = {"mass-spring", "double-pendulum-velocities"};
    static const double expected_digests[] = {6.8588912274393, 2.7002462029562};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        System *system = create_builtin(names[i]);
        double *x = create_test_state(system), energy = *compute_invariants(system, x);
        assert_false(system->is_hamiltonian);
        assert_near(compute_digest(system, compute_field(system, x)), expected_digests[i], 1e-12);
        system_advance(system, x, 1, 5);
        assert_near(*compute_invariants(system, x), energy, 1e-9);
    }
}

TEST(test_dissipative_fields_match_formulas) {
    const double x[] = {0.5, -0.25, 2};
    assert_near(compute_field(create_builtin("damped-pendulum"), x)[1], -sin(0.5) + 0.025, 1e-15);
    System *chain = create_builtin("allen-cahn:3");
    assert_int_equal(chain->dimension, 3);
    for (int i = 0; i < 3; i++)
        assert_near(compute_field(chain, x)[i],
                    x[(i + 1) % 3] - 2 * x[i] + x[(i + 2) % 3] + x[i] - pow(x[i], 3), 1e-14);
}

TEST(test_lattices_conserve_mass_and_match_on_site_formulas) {
    static const char *const names[] = {"nls:5", "saturable:5"};
    const double expected[][3] = {{0.75 * 0.75, 1.5, 2}, {log(2.5), 2 / 2.5, -4 / (2.5 * 2.5)}};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        System *system = create_builtin(names[i]);
        double *x = create_test_state(system), expected_mass = 0;
        for (int k = 0; k < system->dimension; k++)
            expected_mass += x[k] * x[k] / 2;
        system_advance(system, x, 1, 3);
        assert_string_equal(system->invariant_names[1], "mass");
        assert_near(compute_invariants(system, x)[1], expected_mass, 1e-10);
        Row phi[3];
        system_compute_on_site(system, &(Row){{0.75}}, &phi[0], &phi[1], &phi[2]);
        for (int order = 0; order < 3; order++)
            assert_near(phi[order].lanes[0], expected[i][order], 1e-15);
    }
}

TEST(test_system_create_rejects_invalid_names) {
    static const char *const cases[][2] = {{"pendlum", "did you mean 'pendulum'"},
                                           {"nls", "as in nls:6"},
                                           {"tao:2", "fixed size"},
                                           {"nls:0", "from 1 to 1000"},
                                           {"nls:2.5", "an integer"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_input_error(system_create(&arena, &(SystemSpec){.builtin = cases[i][0]}, &error), cases[i][1]);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_builtins_match_reference_energy_and_flow_on_every_backend),
        cmocka_unit_test(test_velocity_systems_match_references_and_conserve_energy),
        cmocka_unit_test(test_dissipative_fields_match_formulas),
        cmocka_unit_test(test_lattices_conserve_mass_and_match_on_site_formulas),
        cmocka_unit_test(test_system_create_rejects_invalid_names),
    };
    return cmocka_run_group_tests(tests, nullptr, free_arena);
}
