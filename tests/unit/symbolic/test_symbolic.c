// The library of terms, the collocation and its sensitivities, and the selection of terms.
#include "base/random.h"
#include "base/string_set.h"
#include "symbolic/collocation.h"
#include "symbolic/selection.h"
#include "symbolic/user_terms.h"
#include "unit/assertions.h"

static const double ZEROS[8] = {}, ONES[8] = {1, 1, 1, 1, 1, 1, 1, 1};

TEST(test_library_has_the_counted_number_of_distinct_terms) {
    for (int options = 0; options < 8; options++)
        for (int n = 1; n <= 3; n++) {
            Arena arena = {};
            TermLibrarySpec spec = {.n = n,
                                    .degree = 5 - n,
                                    .has_trig = options & 1,
                                    .is_lattice = options & 2,
                                    .user_terms = options & 4 ? "a = sum(exp(q[i])); sum(q[i]^9)" : nullptr};
            assert_true(term_library_validate(&spec, &(Error){}));
            TermLibrary library = term_library_create(&arena, &spec, ZEROS, ONES);
            StringSet texts = {};
            for (size_t k = 0; k < library.count; k++)
                string_set_add(&arena, &texts, library.terms[k].text);
            assert_int_equal(texts.count, library.count);
            assert_near(term_library_count_terms(&spec), (double)library.count, 0);
            arena_free(&arena);
        }
    assert_near(term_library_count_terms(&(TermLibrarySpec){.n = 2, .degree = 6}), 209, 0);
}

TEST(test_user_terms_have_one_canonical_form) {
    static const char *const cases[][3] = {
        {"b=q1**2.5;a=SIN(q2)", "", "a = sin(q2); b = q1^2.5"},       {"r = q1 + q2; 1/r", "", "1/(q1 + q2)"},
        {"r = q1 + q2; u = 2*r", "", "r = q1 + q2; u = 2*(q1 + q2)"}, {"k^q1", "j=3 k=-2", "(-2)^q1"},
        {"p = q^5; z = exp(p)", "", "p = q^5; z = exp(p)"},
    };
    Arena arena = {};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_string_equal(user_terms_canonicalise(&arena, cases[i][0], cases[i][1], &(Error){}),
                            cases[i][2]);
        assert_string_equal(user_terms_canonicalise(&arena, cases[i][2], "", &(Error){}), cases[i][2]);
    }
    const char *doubling = "a = q + q";
    for (int k = 0; k < 60; k++)
        doubling = arena_printf(&arena, "%s; a = a*a", doubling);
    Error error = {};
    assert_null(user_terms_canonicalise(&arena, doubling, "", &error));
    assert_contains(error.message, "limit");
    arena_free(&arena);
}

static void advance_states(const TermLibrary *library, const double *coefficients, double time,
                           double max_step, Row *x, const Tangents *tangents) {
    Arena arena = {};
    const CollocationOps *ops = BACKEND_SELECT(collocation_ops, backend_get_selected());
    CollocationSpec spec = {.field = field_compile(&arena, library, coefficients, FIELD_WITH_JACOBIAN),
                            .scales = ONES,
                            .max_step = max_step,
                            .max_halving_count = 8,
                            .forcing_count = tangents ? tangents->count : 0};
    Row times;
    tile_load(&times, &time, 1, 1);
    ops->advance(ops->create(&arena, &spec), &times, x, tangents, TILE);
    arena_free(&arena);
}

// Returns the phase error of the harmonic oscillator after one step.
static double compute_phase_error(double step) {
    Arena arena = {};
    TermLibrary library = term_library_create(&arena, &(TermLibrarySpec){.n = 1, .degree = 2}, ZEROS, ONES);
    Row x[2];
    tile_load(x, (double[]){1, 0}, 1, 2);
    advance_states(&library, (double[]){0, 0, 0.5, 0, 0.5}, step, step, x, nullptr);
    arena_free(&arena);
    return hypot(x[0].lanes[0] - cos(step), x[1].lanes[0] + sin(step));
}

// The stability function is the (8, 8) Pade approximant of exp, with the error 8!^2 / (16! 17!) h^17.
TEST(test_collocation_has_order_16_and_halves_long_steps) {
    assert_less_equal(compute_phase_error(1), 1e-15);
    assert_near(compute_phase_error(2) / (2.18e-19 * pow(2, 17)), 0.95, 0.1);
    assert_near(compute_phase_error(2.5) / (2.18e-19 * pow(2.5, 17)), 0.95, 0.1);
    assert_less_equal(compute_phase_error(100), 1e-8);
}

TEST(test_collocation_marks_only_the_diverging_lane) {
    Arena arena = {};
    TermLibrary library = term_library_create(&arena, &(TermLibrarySpec){.n = 1, .degree = 3}, ZEROS, ONES);
    double coefficients[9] = {[6] = 1}; // H = q^2 p, so q = q0 / (1 - q0 t).
    Row x[2];
    tile_load(x, (double[]){0.5, 1, 2, 1}, 2, 2);
    advance_states(&library, coefficients, 1, 0.25, x, nullptr);
    assert_near(x[0].lanes[0], 1, 1e-14);
    assert_true(isnan(x[0].lanes[1]) && isnan(x[1].lanes[1]));
    arena_free(&arena);
}

// Many terms take the quadrature, and few the iteration.
TEST(test_sensitivities_match_finite_differences) {
    constexpr double step = 1e-6;
    for (int variant = 0; variant < 4; variant++) {
        int is_lattice = variant % 2;
        Arena arena = {};
        Random random = random_create_stream(1, STREAM_PARAMETERS);
        TermLibrarySpec spec = {
            .n = 2 + is_lattice, .degree = 3, .has_trig = true, .is_lattice = is_lattice == 1};
        TermLibrary library = term_library_create(&arena, &spec, ZEROS, ONES);
        size_t dimension = 2 * (size_t)spec.n;
        double *c = ARENA_NEW(&arena, double, library.count), start[6];
        for (size_t k = 0; k < library.count; k++)
            c[k] = 0.1 * random_draw_normal(&random);
        for (size_t i = 0; i < dimension; i++)
            start[i] = random_draw_uniform(&random, -1, 1);
        size_t column_count = variant < 2 ? library.count : 8;
        Row x[2][6], *actual = arena_allocate(&arena, library.count * dimension, sizeof(Row));
        tile_load(x[0], start, 1, dimension);
        advance_states(&library, c, 0.7, 0.3, x[0],
                       &(Tangents){.columns = actual,
                                   .count = column_count,
                                   .forcings = field_compile_terms(&arena, &library),
                                   .tolerance = 1e-12});
        for (size_t k = 0; k < column_count; k++) {
            double original = c[k];
            for (int side = 0; side < 2; side++) {
                c[k] = original + (side ? step : -step);
                tile_load(x[side], start, 1, dimension);
                advance_states(&library, c, 0.7, 0.3, x[side], nullptr);
            }
            c[k] = original;
            for (size_t i = 0; i < dimension; i++)
                assert_near(actual[k * dimension + i].lanes[0],
                            (x[1][i].lanes[0] - x[0][i].lanes[0]) / (2 * step), 1e-8);
        }
        arena_free(&arena);
    }
}

// The columns are correlated and differ in size. One is 0, and one repeats an earlier column.
TEST(test_selection_recovers_a_sparse_solution) {
    constexpr size_t count = 30;
    for (uint64_t seed = 0; seed < 20; seed++) {
        Random random = random_create_stream(seed, STREAM_PARAMETERS);
        double matrix[count][count], expected[count] = {}, actual[count], target[count] = {},
                                     penalties[count];
        for (size_t k = 0; k < count; k++) {
            double scale = pow(10, (double)(k % 7) * 3 - 9);
            expected[k] = k % 5 == seed % 5 && k < count - 2 ? random_draw_uniform(&random, 1, 2) / scale : 0;
            penalties[k] = 1e-12 * (double)(1 + k);
            for (size_t i = 0; i < count; i++) {
                matrix[k][i] = k == count - 1 ? matrix[seed % 5][i]
                               : k == count - 2
                                   ? 0
                                   : scale * (sin((double)i) + 0.01 * random_draw_normal(&random));
                target[i] += matrix[k][i] * expected[k] + 1e-10 * random_draw_normal(&random);
            }
        }
        selection_choose_terms(&(SelectionProblem){.count = count,
                                                   .matrix = (double *)matrix,
                                                   .column_stride = count,
                                                   .target = target,
                                                   .penalties = penalties,
                                                   .rank_tolerance = 1e-20},
                               actual);
        for (size_t k = 0; k < count; k++)
            assert_near(actual[k], expected[k], 1e-6 * expected[k]);
    }
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_library_has_the_counted_number_of_distinct_terms),
        cmocka_unit_test(test_user_terms_have_one_canonical_form),
        cmocka_unit_test(test_collocation_has_order_16_and_halves_long_steps),
        cmocka_unit_test(test_collocation_marks_only_the_diverging_lane),
        cmocka_unit_test(test_sensitivities_match_finite_differences),
        cmocka_unit_test(test_selection_recovers_a_sparse_solution),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
