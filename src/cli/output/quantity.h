// Formats rounded quantities with their units.
#pragma once

#include <stddef.h>

typedef struct {
    char string[32];
} FormattedQuantity;

// Returns a string such as "40 s", "3 min" or "2.5 h".
FormattedQuantity quantity_format_duration(double seconds);
// Returns a string such as "12 MB".
FormattedQuantity quantity_format_bytes(size_t bytes);
