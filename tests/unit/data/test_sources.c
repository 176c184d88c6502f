#include "unit/systems/systems_fixture.h"

#include "data/box.h"

TEST(test_source_info_has_defaults_and_unsupported_tasks) {
    SourceInfo lattice = describe_source((SourceSpec){.system = {.builtin = "nls:10"}});
    assert_true(lattice.dimension == 20 && lattice.is_lattice && lattice.rollout_start == ROLLOUT_START_TEST);
    SourceInfo polar = describe_source((SourceSpec){.system = {.builtin = "polar-annulus"}});
    assert_string_equal(polar.p_box, "0:4.71238898038469");
    assert_true(polar.unsupported_reason[TASK_STEPPED] && !polar.unsupported_reason[TASK_MAP] &&
                !polar.has_orbits);
    SourceInfo springs = describe_source((SourceSpec){.system = {.builtin = "mass-spring"}});
    assert_true(springs.default_task == TASK_FIELD && !springs.q_box && springs.field_batch_size == 100);
}

TEST(test_box_is_canonicalised_or_rejected) {
    assert_string_equal(box_canonicalise(&arena, " -2:2  2.0", 2, &error), "2");
    assert_string_equal(box_canonicalise(&arena, "0.50:1.5 -1:1", 2, &error), "0.5:1.5 1");
    assert_string_equal(box_canonicalise(&arena, "-0:pi/2", 3, &error), "0:1.5707963267948966");
    static const char *const cases[][2] = {{"1 2 3", "3 ranges"}, {"", "0 ranges"},     {"2:1", "empty"},
                                           {"-1", "empty"},       {"q", "expected"},    {"1:2:3", "expected"},
                                           {"nan", "expected"},   {"1e308", "too wide"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_input_error(box_canonicalise(&arena, cases[i][0], 2, &error), cases[i][1]);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_source_info_has_defaults_and_unsupported_tasks),
        cmocka_unit_test(test_box_is_canonicalised_or_rejected),
    };
    return cmocka_run_group_tests(tests, nullptr, free_arena);
}
