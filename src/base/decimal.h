// Writes numbers as decimal text, with the same characters as printf but several times faster.
#pragma once

#include <stdint.h>

// Each function writes fewer bytes than this.
constexpr int MAX_DECIMAL_BYTES = 32;

// Each writes at `cursor`, without a terminator, and returns the end of the text.
char *decimal_write_integer(char *cursor, uint64_t value);
// The format is "%.*g" with `precision` from 1 to 17, except that every NaN is "nan".
char *decimal_write_real(char *cursor, double value, int precision);
