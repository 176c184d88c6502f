#include "base/decimal.h"

#include <float.h>
#include <math.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

__extension__ typedef unsigned __int128 Uint128;

// The product of a significand and any of these is exact in a Uint128.
static constexpr int MAX_POWER = 27;
static constexpr uint64_t POWERS_OF_FIVE[MAX_POWER + 1] = {1,
                                                           5,
                                                           25,
                                                           125,
                                                           625,
                                                           3125,
                                                           15625,
                                                           78125,
                                                           390625,
                                                           1953125,
                                                           9765625,
                                                           48828125,
                                                           244140625,
                                                           1220703125,
                                                           6103515625,
                                                           30517578125,
                                                           152587890625,
                                                           762939453125,
                                                           3814697265625,
                                                           19073486328125,
                                                           95367431640625,
                                                           476837158203125,
                                                           2384185791015625,
                                                           11920928955078125,
                                                           59604644775390625,
                                                           298023223876953125,
                                                           1490116119384765625,
                                                           7450580596923828125};
static constexpr int FRACTION_BITS = DBL_MANT_DIG - 1;

// Returns the eight digits of `value` < 10^8, with the first in the lowest byte. Each step splits all fields
// of the word at once: into halves, then pairs, then digits.
static uint64_t convert_eight_digits(uint64_t value) {
    uint64_t halves = value / 10'000 | value % 10'000 << 32;
    uint64_t hundreds = halves * 10'486 >> 20 & 0x0000'007f'0000'007f;
    uint64_t pairs = hundreds | (halves - 100 * hundreds) << 16;
    uint64_t tens = pairs * 103 >> 10 & 0x000f'000f'000f'000f;
    return (tens | (pairs - 10 * tens) << 8) + 0x3030'3030'3030'3030;
}

// Writes `value` as `count` digits, from 1 to 24, with leading zeros. It overwrites at least eight bytes.
static void write_digits(char *digits, uint64_t value, int count) {
    static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);
    constexpr uint64_t GROUP_LIMIT = 100'000'000;
    uint64_t groups[3] = {};
    int last_index = (count - 1) / 8;
    for (int k = 0; k < last_index; k++, value /= GROUP_LIMIT)
        groups[k] = convert_eight_digits(value % GROUP_LIMIT);
    groups[last_index] = convert_eight_digits(value) >> 8 * (-count & 7);
    memcpy(digits, &groups[last_index], 8);
    for (ptrdiff_t k = 0; k < last_index; k++)
        memcpy(digits + count - 8 * (k + 1), &groups[k], 8);
}

char *decimal_write_integer(char *cursor, uint64_t value) {
    int count = 1;
    for (uint64_t rest = value; rest >= 10; rest /= 10)
        count++;
    write_digits(cursor, value, count);
    return cursor + count;
}

// Rounds |`value`| to `precision` digits, with ties to even, and sets `exponent` to the power of ten of the
// first digit. Returns 0 if that cannot be done in 128 bits.
static uint64_t round_to_digits(double value, int precision, int *exponent) {
    uint64_t bits = 0, limit = POWERS_OF_FIVE[precision] << precision;
    memcpy(&bits, &value, sizeof bits);
    int binary_exponent = (int)(bits >> FRACTION_BITS & 0x7ff) - (DBL_MAX_EXP - 1);
    uint64_t significand = (bits & ((1ULL << FRACTION_BITS) - 1)) | 1ULL << FRACTION_BITS;
    // The first estimate, floor(binary_exponent log10(2)), is at most 1 too low.
    for (*exponent = binary_exponent * 78'913 >> 18;; ++*exponent) {
        int power = precision - 1 - *exponent, shift = FRACTION_BITS - binary_exponent - power;
        if (power < 0 || power > MAX_POWER || shift < 1)
            return 0;
        Uint128 product = (Uint128)significand * POWERS_OF_FIVE[power];
        Uint128 half = (Uint128)1 << (shift - 1);
        uint64_t rounded = (uint64_t)((product + half - 1 + (product >> shift & 1)) >> shift);
        if (rounded < limit)
            return rounded;
    }
}

// Removes the trailing zeros of the fraction that ends at `end`, and the point if no digit follows it.
static char *trim_fraction(char *end) {
    while (end[-1] == '0')
        end--;
    return end - (end[-1] == '.');
}

char *decimal_write_real(char *cursor, double value, int precision) {
    int exponent = 0;
    uint64_t rounded = round_to_digits(value, precision, &exponent);
    if (value == 0 || isnan(value))
        return stpcpy(cursor, isnan(value) ? "nan" : signbit(value) ? "-0" : "0");
    if (!rounded)
        return cursor + snprintf(cursor, MAX_DECIMAL_BYTES, "%.*g", precision, value);
    *cursor = '-';
    cursor += value < 0;
    bool is_scientific = exponent < -4;
    if (exponent < 0 && !is_scientific) {
        memset(cursor, '0', 5);
        cursor[1] = '.';
        cursor += 1 - exponent;
        write_digits(cursor, rounded, precision);
        return trim_fraction(cursor + precision);
    }
    int point_index = is_scientific ? 1 : exponent + 1;
    write_digits(cursor + 1, rounded, precision);
    cursor[0] = cursor[1];
    if (point_index > 1)
        memmove(cursor, cursor + 1, (size_t)point_index);
    cursor[point_index] = '.';
    cursor = trim_fraction(cursor + 1 + precision);
    if (!is_scientific)
        return cursor;
    cursor[0] = 'e';
    cursor[1] = '-';
    cursor[2] = (char)('0' - exponent / 10);
    cursor[3] = (char)('0' - exponent % 10);
    return cursor + 4;
}
