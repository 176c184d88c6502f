// Tests of braces, repeated keys, the Sobol sequence and distributions.
#include "unit/assertions.h"
#include "unit/plan/plan_fixture.h"

#include "plan/plan.h"
#include "plan/sobol.h"
#include "settings/braces.h"

#include <stdlib.h>

static void assert_starts_with_same_runs(Plan plan, Plan prefix) {
    assert_true(prefix.run_count <= plan.run_count);
    for (size_t i = 0; i < prefix.run_count; i++)
        assert_string_equal(plan.runs[i].id.string, prefix.runs[i].id.string);
}

// The expected strings are the output of Bash's echo.
TEST(test_braces_expand_as_in_bash) {
    static const char *const cases[][2] = {
        {"{QP,Z}x{1..3}", "QPx1 QPx2 QPx3 Zx1 Zx2 Zx3"},
        {"a{b,c{1,2},}d", "abd ac1d ac2d ad"},
        {"{8..2..3}", "8 5 2"},
        {"{-1..1}", "-1 0 1"},
        {"r{08..10}", "r08 r09 r10"},
        {"{P..R}", "P Q R"},
        {"{x}{1,2}", "{x}1 {x}2"},
        {"{a{1,2}", "{a1 {a2"},
        {"{1..}{1.5..2}{}", "{1..}{1.5..2}{}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        StringList values = {};
        for (size_t index = 0; (double)index < braces_count_values(cases[i][0]); index++)
            *ARENA_PUSH(&arena, values.items, values.count) = braces_format_value(&arena, cases[i][0], index);
        assert_string_equal(string_join(&arena, values.items, values.count, " "), cases[i][1]);
    }
}

TEST(test_braces_lists_and_repeated_keys_give_same_runs) {
    Plan expected = load_plan("system=nls:4,nls:5 model=QP,QPx2,Z,Zx2 seed=0,1,2,7");
    static const char *const lines[] = {
        "system=nls:{4,5} model={QP,Z}x{1..2} seed={0..2,7}",
        "system=nls:4 model=QP model=QPx2,Zx{1,2} seed=0..2 system=nls:5 seed=7",
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        Plan actual = load_plan(lines[i]);
        assert_int_equal(actual.run_count, 32);
        assert_starts_with_same_runs(actual, expected);
    }
    assert_string_equal(load_plan("hamiltonian=p^2+q^2 name=H_{1,2} model=QP").runs[0].key_values[KEY_NAME],
                        "H_{1,2}");
}

// Any 2^m consecutive points from 0 have one point in each of 2^m intervals, in every dimension, and in each
// dyadic rectangle of that area, in the first two.
TEST(test_sobol_points_are_stratified) {
    constexpr int LOG_COUNT = 9;
    constexpr int COUNT = 1 << LOG_COUNT;
    for (int case_index = 0; case_index < MAX_SOBOL_DIMENSIONS + LOG_COUNT; case_index++) {
        bool is_occupied[COUNT] = {}, is_rectangle = case_index >= MAX_SOBOL_DIMENSIONS;
        int row_count = is_rectangle ? 1 << (case_index - MAX_SOBOL_DIMENSIONS) : COUNT,
            column_count = COUNT / row_count;
        for (uint32_t index = 0; index < COUNT; index++) {
            int row = (int)(row_count * sobol_compute_coordinate(index, is_rectangle ? 0 : case_index));
            int cell = row * column_count + (int)(column_count * sobol_compute_coordinate(index, 1));
            assert_false(is_occupied[cell]);
            is_occupied[cell] = true;
        }
    }
}

TEST(test_more_trials_keep_earlier_points) {
    static const char space[] =
        "system=tao model=QP,Z learning_rate=loguniform(1e-4,1e-1) hidden=randint(4,9)x3";
    Plan plan = load_plan(arena_printf(&arena, "%s trials=16", space));
    assert_int_equal(plan.run_count, 32);
    assert_starts_with_same_runs(plan, load_plan(arena_printf(&arena, "%s trials=5", space)));
}

TEST(test_distributions_fill_their_bounds_evenly) {
    Plan plan = load_plan("system=tao model=QP learning_rate=loguniform(1e-5,1e-1) clip=uniform(1,5) "
                          "adam=randint(3,6) train=loguniform(10,1000) trials=64");
    int counts[3][4] = {};
    for (size_t i = 0; i < plan.run_count; i++) {
        const char *const *key_values = plan.runs[i].key_values;
        double quarters[] = {log10(key_values_get_number(key_values, KEY_LEARNING_RATE)) + 5,
                             key_values_get_number(key_values, KEY_CLIP) - 1,
                             key_values_get_number(key_values, KEY_ADAM) - 3};
        for (size_t k = 0; k < COUNT_OF(quarters); k++) {
            assert_true(quarters[k] >= 0 && quarters[k] < 4);
            counts[k][(int)quarters[k]]++;
        }
        assert_in_range(strtoul(key_values[KEY_TRAIN], nullptr, 10), 10, 1000);
    }
    for (int k = 0; k < 3 * 4; k++)
        assert_int_equal(counts[k / 4][k % 4], 16);
    assert_int_equal(load_plan("system=tao model=QP clip=uniform(1,1.0000001) trials=64").run_count, 64);
}

TEST(test_invalid_space_error_names_cause) {
    static const char *const cases[][2] = {
        {"learning_rate=loguniform(-4,-1) trials=4", "not exponents"},
        {"learning_rate=uniform(2,1) trials=4", "first bound exceeds"},
        {"learning_rate=uniform(1) trials=4", "two numbers"},
        {"learning_rate=uniform(1,2)", "trials=16"},
        {"learning_rate=uniform(1,2) trials=0", "trials: 0 is out of range"},
        {"adam=randint(1.5,3) trials=4", "must be integers"},
        {"adam=randint(1,3) trials=1000 seed=0..1000", "exceeds the limit"},
        {"seed={1..999999999999}", "exceeds the limit"},
        {"hidden={1..200}x{1..200}x{1..200}", "exceeds the limit"},
        {"search=halving,grid", "one value"},
        {"search=halvng", "did you mean 'halving'"},
        {"round=1", "cannot be set"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Error error = {};
        assert_false(
            try_load_plan(arena_printf(&arena, "system=tao model=QP %s", cases[i][0]), &(Plan){}, &error));
        assert_int_equal(error.kind, ERROR_INPUT);
        assert_contains(error.message, cases[i][1]);
    }
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_braces_expand_as_in_bash),
        cmocka_unit_test(test_braces_lists_and_repeated_keys_give_same_runs),
        cmocka_unit_test(test_sobol_points_are_stratified),
        cmocka_unit_test(test_more_trials_keep_earlier_points),
        cmocka_unit_test(test_distributions_fill_their_bounds_evenly),
        cmocka_unit_test(test_invalid_space_error_names_cause),
    };
    int failure_count = cmocka_run_group_tests(tests, nullptr, nullptr);
    arena_free(&arena);
    return failure_count;
}
