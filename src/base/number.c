#include "base/number.h"

#include "base/decimal.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

NumberString number_format(double value) {
    NumberString number = {"nan"};
    static_assert(sizeof number.string >= MAX_DECIMAL_BYTES);
    if (isnan(value))
        return number;
    if (fabs(value) <= 0x1p53 && value == trunc(value)) {
        snprintf(number.string, sizeof number.string, "%" PRId64, (int64_t)value);
        return number;
    }
    for (int digit_count = DBL_DIG; digit_count <= DBL_DECIMAL_DIG; digit_count++) {
        *decimal_write_real(number.string, value, digit_count) = '\0';
        if (strtod(number.string, nullptr) == value)
            break;
    }
    return number;
}

bool number_parse(const char *string, double *value) {
    char *end = nullptr;
    *value = strtod(string, &end);
    return end != string && !*end && isfinite(*value) && !strpbrk(string, "xX");
}
