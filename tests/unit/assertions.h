// cmocka, and the assertions that the numerical tests share.
#pragma once

#include "base/error.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

// NaN fails these.
#define assert_less_equal(value, limit)                                                                      \
    do {                                                                                                     \
        double value_ = (value), limit_ = (limit);                                                           \
        if (!(value_ <= limit_))                                                                             \
            fail_msg("%s is %.3g, over %.3g", #value, value_, limit_);                                       \
    } while (0)
#define assert_near(value, expected, tolerance) assert_less_equal(fabs((value) - (expected)), tolerance)

#define assert_contains(text, part)                                                                          \
    do {                                                                                                     \
        if (!strstr(text, part))                                                                             \
            fail_msg("'%s' does not mention '%s'", text, part);                                              \
    } while (0)
