#include "unit/assertions.h"

#include "base/decimal.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

static void assert_equals_printf(double value, int precision) {
    char actual[MAX_DECIMAL_BYTES], expected[MAX_DECIMAL_BYTES];
    *decimal_write_real(actual, value, precision) = '\0';
    snprintf(expected, sizeof expected, "%.*g", precision, value);
    assert_string_equal(actual, expected);
}

TEST(test_reals_equal_those_of_printf) {
    const double edge_cases[] = {0,       -0.0,         INFINITY, -INFINITY, DBL_MAX,
                                 DBL_MIN, DBL_TRUE_MIN, 0x1p52,   0x1p53};
    for (int precision = 1; precision <= DBL_DECIMAL_DIG; precision++) {
        for (size_t i = 0; i < sizeof edge_cases / sizeof *edge_cases; i++)
            assert_equals_printf(edge_cases[i], precision);
        for (int exponent = -30; exponent <= 20; exponent++) {
            double power = pow(10, exponent);
            assert_equals_printf(power, precision);
            assert_equals_printf(nextafter(power, 0), precision);
            assert_equals_printf(-nextafter(power, INFINITY), precision);
        }
        for (int k = 1; k < 3000; k++) {
            assert_equals_printf(k / 64.0, precision); // Many of these are ties.
            assert_equals_printf(ldexp(sin(k * precision), k % 160 - 100), precision);
        }
    }
}

TEST(test_negative_nan_and_integers_have_plain_text) {
    char actual[MAX_DECIMAL_BYTES];
    *decimal_write_real(actual, -NAN, DBL_DECIMAL_DIG) = '\0';
    assert_string_equal(actual, "nan");
    *decimal_write_integer(actual, 0) = '\0';
    assert_string_equal(actual, "0");
    *decimal_write_integer(actual, UINT64_MAX) = '\0';
    assert_string_equal(actual, "18446744073709551615");
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_reals_equal_those_of_printf),
        cmocka_unit_test(test_negative_nan_and_integers_have_plain_text),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
