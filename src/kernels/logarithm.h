// An inlined natural logarithm, accurate to a few ulps.
#pragma once

#include "kernels/elementary.h"

#include <float.h>

INLINE Vec vec_log(Vec x) {
    // log(m) = 2 atanh(s), as a series in s^2.
    static const double coefficients[] = {2 / 21.0, 2 / 19.0, 2 / 17.0, 2 / 15.0, 2 / 13.0,
                                          2 / 11.0, 2 / 9.0,  2 / 7.0,  2 / 5.0,  2 / 3.0};
    // x = 2^k m, with m between 1 / sqrt(2) and sqrt(2).
    Bits exponent = ((Bits)x + ((Bits)vec_broadcast(1) - (Bits)vec_broadcast(M_SQRT1_2))) >> 52;
    Vec k = (Vec)(exponent + (Bits)vec_broadcast(ROUNDING_BIAS)) - (ROUNDING_BIAS + 1023);
    Vec m = (Vec)((Bits)x - (exponent << 52) + (Bits)vec_broadcast(1));
    Vec s = (m - 1) / (m + 1), square = s * s;
    Vec result =
        k * LN2_HIGH + (2 * s + (s * square * vec_polynomial(square, coefficients, 10) + k * LN2_LOW));
    Mask is_out_of_range = ~((x >= DBL_MIN) & (x <= DBL_MAX));
    if (__builtin_expect(vec_any(is_out_of_range), 0))
        for (int lane = 0; lane < LANE_COUNT; lane++)
            if (is_out_of_range[lane])
                result[lane] = log(x[lane]);
    return result;
}
