// Conversion between numbers and strings.
#pragma once

typedef struct {
    char string[32];
} NumberString;

// Returns the shortest string that parses back to `value`: 1000, 0.01, 1e-05, inf, nan.
NumberString number_format(double value);
// Returns false unless all of `string` is one finite decimal number.
bool number_parse(const char *string, double *value);
