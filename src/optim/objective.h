// The function that an optimiser minimises. An optimiser sees only f(w) and its gradient.
#pragma once

#include <stddef.h>

typedef struct {
    size_t size; // The length of `w` and of its gradient.
    // Returns f(`w`) and writes its gradient to `gradient`.
    double (*evaluate)(void *context, const double *w, double *gradient);
    // Receives `value` = f(`w`) once for each update. Returning false stops the optimiser.
    bool (*observe)(void *context, const double *w, double value);
    void *context;
} Objective;
