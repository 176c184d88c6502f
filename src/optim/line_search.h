// A line search for a step that satisfies the strong Wolfe conditions.
#pragma once

#include "optim/objective.h"

// The objective at the point `origin` + `length` `direction`.
typedef struct {
    double length;
    double value;                  // It is infinite if the value or the derivative is not finite.
    double directional_derivative; // The gradient times `direction`.
} LineSearchTrial;

// Each vector has `objective->size` entries.
typedef struct {
    const Objective *objective;
    const double *origin, *direction;
    double *w, *gradient; // These receive the point and the gradient of each trial.
} LineSearch;

// Searches from `initial_length`. `at_origin` is the trial of length 0, and its derivative must be negative.
// On success, `search->w` and `search->gradient` belong to `accepted`. Returns false if no step is
// acceptable.
bool line_search_find_step(const LineSearch *search, LineSearchTrial at_origin, double initial_length,
                           LineSearchTrial *accepted);
