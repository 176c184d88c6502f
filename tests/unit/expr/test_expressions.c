#include "unit/systems/systems_fixture.h"

#include "backends/backend.h"
#include "base/random.h"
#include "expr/graph.h"
#include "expr/parser.h"

#include <float.h>
#include <stdlib.h>

static const double TEST_STATE[] = {0.3, -0.7, 0.5, 0.2, 0.9, -0.4};

static double compute_energy(const char *hamiltonian, const char *constants) {
    return *compute_invariants(
        create_system((SystemSpec){.hamiltonian = hamiltonian, .constants = constants}), TEST_STATE);
}

static bool validate_spec(SystemSpec spec) {
    return source_describe(&arena, &(SourceSpec){.system = spec}, &(SourceInfo){}, &error);
}

static char *repeat_string(const char *text, size_t count, const char *end) {
    char *string = ARENA_NEW(&arena, char, count *strlen(text) + strlen(end) + 1), *next = string;
    for (size_t i = 0; i < count; i++)
        next = stpcpy(next, text);
    stpcpy(next, end);
    return string;
}

TEST(test_operators_have_standard_precedence) {
    double q = TEST_STATE[0], p = TEST_STATE[1];
    const struct {
        const char *text;
        double expected;
    } cases[] = {
        {"-q^2", -q * q},
        {"2^3^2*q", 512 * q},
        {"q**-2 - -p", 1 / (q * q) + p},
        {"q/p/3*2", q / p / 3 * 2},
        {"q - p - 1e-1 + .5", q - p + 0.4},
        {"p^3 + q^2.5 + q^-1.5 + q^0.5 + q^p", p * p * p + pow(q, 2.5) + pow(q, -1.5) + sqrt(q) + pow(q, p)},
        {"SIN(Pi*q)\n + k*p + K", sin(M_PI * q) - 2 * p + 3},
        {"r = hypot(q, p); H = r^n;", pow(q * q + p * p, 2)},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_near(compute_energy(cases[i].text, "K=3 k=-2 n=4"), cases[i].expected, 1e-13);
}

TEST(test_sums_run_over_periodic_sites) {
    const double *q = TEST_STATE, *p = TEST_STATE + 3, mean = (q[0] + q[1] + q[2]) / 3;
    assert_near(compute_energy("sum(i*q[i + 1]*p[i - 4])", "n=3"),
                q[1] * p[2] + 2 * q[2] * p[0] + 3 * q[0] * p[1], 1e-15);
    assert_near(compute_energy("d = q[i] - q[j]; sum(sum(j, i + 1, n, d))", "n=3"), 2 * (q[0] - q[2]), 1e-15);
    assert_near(compute_energy("m = sum(j, q[j])/n; d = q[i] - m; e = d^2; sum(e) + sum(i*d)", "n=3"),
                pow(q[0] - mean, 2) + pow(q[1] - mean, 2) + pow(q[2] - mean, 2) + q[2] - q[0], 1e-15);
    assert_int_equal(describe_source((SourceSpec){.system = {.hamiltonian = "q3*p1"}}).dimension, 6);
    assert_true(validate_spec(
        (SystemSpec){.hamiltonian = "m = sum(j, q[j])/n; sum((q[i] - m)^2)", .constants = "n=1000"}));
}

static void assert_same_canonical_form(const char *actual, const char *expected) {
    SystemSpec spec = {.hamiltonian = actual, .constants = "k=2"};
    assert_string_equal(describe_source((SourceSpec){.system = spec}).canonical.system.hamiltonian, expected);
}

TEST(test_pasted_expressions_have_canonical_form) {
    static const char *const cases[][2] = {
        {"p^2/2 - Cos[q] + ArcTan[1.5*^-3*q] + Max[q, p]", "p^2/2 - cos(q) + atan(0.0015*q) + max(q, p)"},
        {"np.power(p, 2) - math.cos(np.pi*q) + jnp.arcsinh(q)", "pow(p, 2) - cos(pi*q) + asinh(q)"},
        {"std::fabs(p) + np.e**q", "abs(p) + 2.718281828459045^q"},
        {"0.5d0*p**2 + 1D-1*dcos(q) + sech(q)", "0.5*p^2 + 0.1*cos(q) + sech(q)"},
        {"p.^2./2 + k.*q.^4", "p^2/2 + k*q^4"},
        {"H(q,p) = p^2 + q^2", "H = p^2 + q^2"},
        {"V[q_] := q^4; H[q_, p_] := p^2 + V[q]", "V = q^4; H = p^2 + V"},
        {"T(p) = p^2; V(q) = q^4; T(p) + V(q)", "T = p^2; V = q^4; T + V"},
        {"a = p^2 # kinetic\r\n\nb = k\n(a + b)*q\n  - q^3 + \\\n q\n",
         "a = p^2; b = k; (a + b)*q - q^3 + q"},
        {"p^2 +\n cos\n(q*\nk)", "p^2 + cos(q*k)"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_same_canonical_form(cases[i][0], cases[i][1]);
    assert_input_error(validate_spec((SystemSpec){.hamiltonian = "V(q1) = q1^4; V(q1) + V(q2)"}),
                       "column 23: 'V' is not a function");
    assert_input_error(validate_spec((SystemSpec){.hamiltonian = "p^2\nq^2"}), "expected 'name = ...'");
}

TEST(test_bare_coordinate_in_sum_is_current_site) {
    double expected = compute_energy("sum(p[i]^2)/2 + sum(q[i]^4*q[i + 1])", "n=3");
    assert_near(compute_energy("np.sum(p**2)/2 + sum(q**4*q[i + 1])", "n=3"), expected, 0);
    assert_near(compute_energy("T = p^2/2; sum(T)", "n=3"), compute_energy("sum(p[i]^2/2)", "n=3"), 0);
    assert_input_error(validate_spec((SystemSpec){.hamiltonian = "sum(p^2)"}), "set constants.n");
    assert_input_error(validate_spec((SystemSpec){.hamiltonian = "sum(p^2) + q", .constants = "n=3"}),
                       "'q' needs a site index");
}

TEST(test_only_index_with_sum_variable_wraps) {
    static const char *const rejected[] = {"q[0]", "p[n + 1]", "sum(q[i]*q[-1])", "j = 4; sum(q[i]*q[j])",
                                           "q[sum(j, 1, 3, j)]"};
    for (size_t i = 0; i < COUNT_OF(rejected); i++)
        assert_input_error(validate_spec((SystemSpec){.hamiltonian = rejected[i], .constants = "n=3"}),
                           "is outside 1..3");
    assert_near(compute_energy("j = i - 1; d = i*q[j]; sum(d) + p[n]", "n=3"),
                TEST_STATE[2] + 2 * TEST_STATE[0] + 3 * TEST_STATE[1] + TEST_STATE[5], 1e-15);
}

TEST(test_first_revision_keeps_its_meaning) {
    SystemSpec spec = {.hamiltonian = "q[0]", .constants = "n=3", .is_first_revision = true};
    assert_near(*compute_invariants(create_system(spec), TEST_STATE), TEST_STATE[2], 0);
    spec.hamiltonian = "sum(p^2) + q^n";
    assert_int_equal(create_system(spec)->n, 1);
}

// Any sequence of tokens is either rejected with a column, or has a canonical form that is a fixed point.
TEST(test_random_token_sequences_are_rejected_or_round_trip) {
    static const char *const tokens[] = {
        "q", "p",  "q1",  "q[", "sum(", "Cos[", "V(q)", "V",  "H[q_]", "np.", "e", "i",   "n",
        "2", ".5", "1d1", "d",  "*^",   "(",    ")",    "]",  ",",     "+",   "-", "*",   "/",
        "^", ".",  "=",   ":=", ";",    "\n",   "#",    "\\", " ",     "<",   "_", "\xff"};
    Random random = random_create_stream(1, STREAM_TEST);
    int accepted_count = 0;
    for (int trial = 0; trial < 20'000; trial++) {
        arena_free(&arena);
        const char *text = "";
        for (size_t remaining = 1 + random_draw_index(&random, 7); remaining > 0; remaining--)
            text = arena_printf(&arena, "%s%s", text, tokens[random_draw_index(&random, COUNT_OF(tokens))]);
        const AstNode *ast = ast_parse(&arena, "hamiltonian", text, &error);
        if (!ast) {
            assert_contains(error.message, "hamiltonian: column ");
            continue;
        }
        const char *canonical = ast_format(&arena, ast);
        const AstNode *reparsed = ast_parse(&arena, "hamiltonian", canonical, &error);
        assert_non_null(reparsed);
        assert_string_equal(ast_format(&arena, reparsed), canonical);
        assert_int_equal(validate_spec((SystemSpec){.hamiltonian = text, .constants = "n=2"}),
                         validate_spec((SystemSpec){.hamiltonian = canonical, .constants = "n=2"}));
        accepted_count++;
    }
    assert_true(accepted_count > 1000);
}

TEST(test_sum_in_definition_has_own_index) {
    const double *q = TEST_STATE, *p = TEST_STATE + 3, total = q[0] + q[1] + q[2];
    assert_near(compute_energy("m = sum(q[i]); sum(m*i*p[i])", "n=3"), total * (p[0] + 2 * p[1] + 3 * p[2]),
                1e-15);
    assert_near(compute_energy("d = i*q[i]; m = sum(d); sum(d*m*d)", "n=3"),
                (q[0] + 2 * q[1] + 3 * q[2]) * (q[0] * q[0] + 4 * q[1] * q[1] + 9 * q[2] * q[2]), 1e-15);
    assert_near(compute_energy("a = p[i]*sum(q[i]); sum(a)", "n=3"), total * (p[0] + p[1] + p[2]), 1e-15);
    assert_input_error(
        validate_spec((SystemSpec){.hamiltonian = "a = sum(sum(q[i])); sum(a)", .constants = "n=3"}),
        "column 9: the name 'i' is already in use");
}

TEST(test_functions_match_value_and_derivative_on_every_backend) {
    for (Backend backend = 0; backend < BACKEND_COUNT && backend_is_available(backend); backend++) {
        setenv("SYMSWEEP_ISA", backend_names[backend], 1);
        for (const Operation *function = operations + OP_POWER; function < operations + operation_names.count;
             function++) {
            double a = TEST_STATE[0] + (strcmp(function->name, "acosh") == 0), b = TEST_STATE[1];
            const char *text =
                arena_printf(&arena, "p*%s(q%s)", function->name, function->binary ? ", p" : "");
            System *system = create_system((SystemSpec){.hamiltonian = text});
            double expected = b * (function->binary ? function->binary(a, b) : function->unary(a));
            assert_near(*compute_invariants(system, (double[]){a, b}), expected, 1e-15);
            assert_field_matches_energy(system, (double[]){a, b});
        }
    }
    unsetenv("SYMSWEEP_ISA");
}

TEST(test_logarithm_is_accurate_to_two_ulps) {
    System *system = create_system((SystemSpec){.hamiltonian = "log(q)"});
    Random random = random_create_stream(0, STREAM_TEST);
    for (int i = 0; i < 20'000; i++) {
        double q = exp(random_draw_uniform(&random, -1, 1) * (i % 2 ? 0.5 : 709)), actual = 0;
        system_compute_invariants(system, (double[]){q, 0}, 1, &actual);
        assert_near(actual, log(q), 2 * DBL_EPSILON * fabs(log(q)));
    }
    assert_true(*compute_invariants(system, (double[]){0, 0}) == -INFINITY);
    assert_true(isnan(*compute_invariants(system, (double[]){-1, 0})));
}

TEST(test_contact_force_is_zero_without_contact) {
    System *system = create_system((SystemSpec){.hamiltonian = "p^2/2 + max(0, -q)^2.5 + max(0, -q)^1.5"});
    assert_near(compute_field(system, TEST_STATE)[1], 0, 0);
}

TEST(test_invariants_have_names_and_use_definitions) {
    System *system =
        create_system((SystemSpec){.hamiltonian = "r = q1*q2; r + p2", .invariants = "A = 2*r + H; p1+p2"});
    assert_int_equal(system->invariant_count, 3);
    assert_string_equal(system->invariant_names[1], "A");
    assert_string_equal(system->invariant_names[2], "p1 + p2");
    assert_near(compute_invariants(system, TEST_STATE)[1], 3 * TEST_STATE[0] * TEST_STATE[1] + TEST_STATE[3],
                1e-15);
}

TEST(test_equal_expressions_share_canonical_form) {
    SystemSpec spec =
        describe_source(
            (SourceSpec){.system = {.hamiltonian = "((p**2)/2.0) +k*COS( q )-(q-(-p)^(2))/(1e1*q)",
                                    .constants = "a=1 k=0.50",
                                    .where = "0<q<=1 AND H>0"}})
            .canonical.system;
    assert_string_equal(spec.hamiltonian, "p^2/2 + k*cos(q) - (q - (-p)^2)/(10*q)");
    assert_string_equal(spec.constants, "k=0.5");
    assert_string_equal(spec.where, "0 < q <= 1; H > 0");
    assert_string_equal(
        describe_source((SourceSpec){.system = {.builtin = "NLS:06"}}).canonical.system.builtin, "nls:6");
}

TEST(test_errors_name_key_and_column) {
    static const char *const cases[][2] = {
        {"p^2/2 +* q",
         "hamiltonian: column 8: expected a number, a name or '(', found '*'\n    p^2/2 +* q\n           ^"},
        {"p^2 + 2q", "column 8: expected an operator such as *"},
        {"sin(q", "column 6: expected ')', found the end"},
        {"p + cso(q)", "column 5: unknown function 'cso'"},
        {"p + k*q", "column 5: unknown name 'k'"},
        {"p + q2", "column 1: there are 2 sites"},
        {"sum(q[i])", "column 5: set constants.n"},
        {"p \xe2\x88\x92 q", "column 3: a character that is not ASCII"},
        {"q + 1e999", "column 5: this number is out of range"},
        {"q + log(0)", "column 5: this subexpression is not a finite number"},
        {"q + atan2(p)", "column 5: atan2 takes two"},
        {"a = a + q; a", "column 5: unknown name 'a'"},
        {"q = 2; p", "column 1: the name 'q' is already in use"},
        {"p^2/2 + 2,5*q^2", "column 10: a likely decimal comma"},
        {"p0^2 + q0^2", "coordinates count from 1"},
        {"p; q", "column 1: expected 'name = ...'"},
        {"p < q", "column 1: expected a value"},
        {"2*pi", "depends on none"},
        {"q99999999999999999999", "the limit is 1000"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_input_error(validate_spec((SystemSpec){.hamiltonian = cases[i][0]}), cases[i][1]);
    assert_input_error(validate_spec((SystemSpec){.hamiltonian = "q", .where = "q + 1"}),
                       "where: column 1: expected an inequality");
    assert_string_equal(error.key, "where");
    assert_input_error(validate_spec((SystemSpec){.hamiltonian = "q", .invariants = "L = p2"}),
                       "invariants: column 5: there is no 'p2'");
    assert_string_equal(error.key, "invariants");
    assert_input_error(validate_spec((SystemSpec){.hamiltonian = "q", .constants = "q=1"}), "already in use");
    assert_string_equal(error.key, "constants");
    assert_input_error(validate_spec((SystemSpec){.hamiltonian = "sum(q[i/2])", .constants = "n=4"}),
                       "expected an integer");
}

TEST(test_expressions_over_limits_are_rejected) {
    assert_input_error(validate_spec((SystemSpec){.hamiltonian = repeat_string("(", 100'000, "q")}),
                       "nested more than 100");
    assert_input_error(validate_spec((SystemSpec){.hamiltonian = repeat_string("-", 100'000, "q")}),
                       "nested more than 100");
    assert_input_error(validate_spec((SystemSpec){.hamiltonian = repeat_string("q+", 100'000, "q")}),
                       "more than 20000");
    assert_input_error(validate_spec((SystemSpec){.hamiltonian = repeat_string("a", 100, "")}),
                       "longer than 64");
    assert_input_error(
        validate_spec((SystemSpec){.hamiltonian = "sum(sum(j, sum(k, q[i])))", .constants = "n=1000"}),
        "too large");
    assert_true(validate_spec((SystemSpec){.hamiltonian = repeat_string("q+", 9999, "q")}));
}

static const char *draw_expression(Random *random, int depth) {
    static const char *const leaves[] = {"q1", "p1", "q2",   "p2",   "0.5",  "2",
                                         "3",  "k",  "q[1]", "p[2]", "5d-1", "np.pi"};
    static const char *const forms[] = {"%s + %s",
                                        "%s - %s",
                                        "%s*%s",
                                        "(%s)*(%s)",
                                        "%s - (%s)",
                                        "-(%s)*%s",
                                        "%s/(2 + (%s)^2)",
                                        "sin(%s)^3*%s",
                                        "%s*-%s",
                                        "sum(%s)*%s/9",
                                        "Tanh[%s] - np.sech(%s)"};
    if (depth == 0 || random_draw_index(random, 6) == 0)
        return leaves[random_draw_index(random, COUNT_OF(leaves))];
    const char *left = draw_expression(random, depth - 1), *right = draw_expression(random, depth - 1);
    return arena_printf(&arena, forms[random_draw_index(random, COUNT_OF(forms))], left, right);
}

// A valid or corrupted expression is either rejected with a column, or has an exact gradient and an
// equivalent canonical form.
TEST(test_random_expressions_are_rejected_or_round_trip) {
    static const char corrupt_characters[] = "()[],;=<>^*-+/. ed9qi_#:\\\n\x01\xff";
    Random random = random_create_stream(0, STREAM_TEST);
    int accepted_count = 0, rejected_count = 0;
    for (int trial = 0; trial < 3000; trial++) {
        arena_free(&arena);
        char *text = arena_printf(&arena, "p2 + %s", draw_expression(&random, 3));
        bool is_corrupted = trial % 2;
        if (is_corrupted)
            text[random_draw_index(&random, strlen(text))] =
                corrupt_characters[random_draw_index(&random, sizeof corrupt_characters - 1)];
        SystemSpec spec = {.hamiltonian = text, .constants = "k=-0.3 n=2"};
        if (!validate_spec(spec)) {
            assert_contains(error.message, "hamiltonian: column ");
            assert_string_equal(error.key, "hamiltonian");
            rejected_count++;
            continue;
        }
        SystemSpec canonical = describe_source((SourceSpec){.system = spec}).canonical.system;
        assert_string_equal(describe_source((SourceSpec){.system = canonical}).canonical.system.hamiltonian,
                            canonical.hamiltonian);
        System *system = create_system(spec);
        if (system->dimension != 4)
            continue;
        assert_memory_equal(compute_field(system, TEST_STATE),
                            compute_field(create_system(canonical), TEST_STATE), 4 * sizeof(double));
        if (!is_corrupted)
            assert_field_matches_energy(system, TEST_STATE);
        accepted_count++;
    }
    assert_true(accepted_count > 1000 && rejected_count > 1000);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_operators_have_standard_precedence),
        cmocka_unit_test(test_sums_run_over_periodic_sites),
        cmocka_unit_test(test_pasted_expressions_have_canonical_form),
        cmocka_unit_test(test_bare_coordinate_in_sum_is_current_site),
        cmocka_unit_test(test_only_index_with_sum_variable_wraps),
        cmocka_unit_test(test_first_revision_keeps_its_meaning),
        cmocka_unit_test(test_random_token_sequences_are_rejected_or_round_trip),
        cmocka_unit_test(test_sum_in_definition_has_own_index),
        cmocka_unit_test(test_functions_match_value_and_derivative_on_every_backend),
        cmocka_unit_test(test_logarithm_is_accurate_to_two_ulps),
        cmocka_unit_test(test_contact_force_is_zero_without_contact),
        cmocka_unit_test(test_invariants_have_names_and_use_definitions),
        cmocka_unit_test(test_equal_expressions_share_canonical_form),
        cmocka_unit_test(test_errors_name_key_and_column),
        cmocka_unit_test(test_expressions_over_limits_are_rejected),
        cmocka_unit_test(test_random_expressions_are_rejected_or_round_trip),
    };
    return cmocka_run_group_tests(tests, nullptr, free_arena);
}
