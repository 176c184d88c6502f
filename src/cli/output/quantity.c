#include "cli/output/quantity.h"

#include <stdio.h>

FormattedQuantity quantity_format_duration(double seconds) {
    FormattedQuantity quantity;
    if (seconds < 100)
        snprintf(quantity.string, sizeof quantity.string, "%.*f s", seconds < 10, seconds);
    else if (seconds < 6000)
        snprintf(quantity.string, sizeof quantity.string, "%.0f min", seconds / 60);
    else
        snprintf(quantity.string, sizeof quantity.string, "%.1f h", seconds / 3600);
    return quantity;
}

FormattedQuantity quantity_format_bytes(size_t bytes) {
    static const char prefixes[] = "kMGTPE";
    const char *prefix = prefixes;
    double size = (double)bytes / 1000;
    for (; size >= 1000; prefix++)
        size /= 1000;
    FormattedQuantity quantity;
    snprintf(quantity.string, sizeof quantity.string, "%.*f %cB", size < 10, size, *prefix);
    return quantity;
}
