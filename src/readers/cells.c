#include "readers/cells.h"

#include "base/name_table.h"
#include "base/number.h"

#include <ctype.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static constexpr size_t MAX_NUMBER_BYTES = 400;
static constexpr size_t MAX_DISPLAYED_BYTES = 40;
static constexpr int MAX_EXACT_DECIMALS = 27; // This is the highest power of 5 that fits in 63 bits.

static const char *const error_values[] = {"#N/A",  "#DIV/0!", "#VALUE!", "#REF!",
                                           "#NUM!", "#NAME?",  "#NULL!"};
static const char *const missing_markers[] = {"",   "-",   "--",   "NaN",  "-NaN", "NaT",
                                              "NA", "N/A", "<NA>", "null", "None", "missing"};

// Returns the correctly rounded value of `mantissa` / 10^`decimal_count`. The integer quotient has over 64
// bits, and its last bit records a remainder, so converting it is the only rounding.
static double divide_by_power_of_ten(uint64_t mantissa, int decimal_count) {
    if (mantissa == 0)
        return 0;
    uint64_t power_of_five = 1;
    for (int i = 0; i < decimal_count; i++)
        power_of_five *= 5;
    int shift = 64 + __builtin_clzll(mantissa);
    unsigned _BitInt(128) dividend = (unsigned _BitInt(128))mantissa << shift,
                          quotient = dividend / power_of_five;
    return ldexp((double)(quotient | (quotient * power_of_five != dividend)), -shift - decimal_count);
}

// Parses the common forms of a number to the same value as strtod, in a fraction of the time. Returns false
// for any other string.
static bool parse_common_number(const char *cell, double *value) {
    bool is_negative = *cell == '-', has_point = false;
    uint64_t mantissa = 0;
    int digit_count = 0, decimal_count = 0;
    for (cell += is_negative; (*cell >= '0' && *cell <= '9') || (*cell == '.' && !has_point); cell++) {
        if (*cell == '.') {
            has_point = true;
            continue;
        }
        if (mantissa > (UINT64_MAX - 9) / 10)
            return false;
        mantissa = 10 * mantissa + (uint64_t)(*cell - '0');
        digit_count++;
        decimal_count += has_point;
    }
    if (*cell == 'e' && (cell[1] == '+' || cell[1] == '-') && isdigit((unsigned char)cell[2]) &&
        isdigit((unsigned char)cell[3])) {
        decimal_count += (cell[1] == '-' ? 1 : -1) * (10 * (cell[2] - '0') + cell[3] - '0');
        cell += strlen("e+00");
    }
    if (*cell || digit_count == 0 || decimal_count < 0 || decimal_count > MAX_EXACT_DECIMALS)
        return false;
    *value = (is_negative ? -1 : 1) * divide_by_power_of_ten(mantissa, decimal_count);
    return true;
}

static bool parse_number(const char *cell, double *value) {
    if (parse_common_number(cell, value))
        return true;
    const char *special = strpbrk(cell, ",dD");
    if (!special)
        return number_parse(cell, value);
    char normalised[MAX_NUMBER_BYTES];
    if (strlen(cell) >= sizeof normalised || (*special == ',' && !isdigit((unsigned char)special[1])))
        return false;
    char *end = normalised;
    for (; *cell; cell++)
        *end++ = (char)(*cell == ',' ? '.' : tolower((unsigned char)*cell) == 'd' ? 'e' : *cell);
    *end = '\0';
    return parse_common_number(normalised, value) || number_parse(normalised, value);
}

CellKind cell_parse(const char *cell, double *value) {
    if (parse_number(cell, value))
        return CELL_NUMBER;
    *value = NAN;
    return name_table_find(NAME_TABLE(missing_markers), cell) >= 0 ||
                   name_table_find(NAME_TABLE(error_values), cell) >= 0
               ? CELL_MISSING
               : CELL_TEXT;
}

bool cell_has_error_prefix(const char *text) {
    for (size_t i = 0; i < COUNT_OF(error_values); i++)
        if (strncmp(text, error_values[i], strlen(error_values[i])) == 0)
            return true;
    return false;
}

// Returns the length of the printable UTF-8 character at `bytes`, or 0 if there is none.
static size_t get_printable_length(const unsigned char *bytes) {
    if (*bytes < 0x80)
        return *bytes >= ' ' && *bytes != 0x7f;
    if (*bytes < 0xc2 || *bytes > 0xf4 || (*bytes == 0xc2 && bytes[1] < 0xa0) ||
        (*bytes == 0xe0 && bytes[1] < 0xa0) || (*bytes == 0xed && bytes[1] >= 0xa0) ||
        (*bytes == 0xf0 && bytes[1] < 0x90) || (*bytes == 0xf4 && bytes[1] >= 0x90))
        return 0;
    size_t length = *bytes < 0xe0 ? 2 : *bytes < 0xf0 ? 3 : 4;
    for (size_t i = 1; i < length; i++)
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
    return length;
}

EscapedCell cell_escape(const char *cell) {
    EscapedCell escaped = {};
    char *end = escaped.string;
    for (size_t offset = 0; offset < MAX_DISPLAYED_BYTES && cell[offset];) {
        size_t length = get_printable_length((const unsigned char *)cell + offset);
        if (length)
            end = mempcpy(end, cell + offset, length);
        else
            end += snprintf(end, sizeof "\\xff", "\\x%02x", (unsigned char)cell[offset]);
        offset += length ? length : 1;
    }
    return escaped;
}
