// Chooses the terms of a linear least-squares problem, by stepwise addition and removal.
#pragma once

#include "base/task_control.h"

#include <stddef.h>

// A term is kept if its removal adds this many residual variances to the sum of squares.
constexpr double TERM_SIGNIFICANCE = 20;

// The cost of coefficients c is |`matrix` c - `target`|^2 plus the penalty of each term that is not 0.
typedef struct {
    size_t count;
    const double *matrix; // [count, count], column-major, with `column_stride` values between columns
    size_t column_stride;
    const double *target, *penalties; // [count]
    // A unit column depends on others if its part outside their span has a lower squared norm than this.
    double rank_tolerance;
    const atomic_bool *stop; // It may be null.
} SelectionProblem;

// Sets `coefficients` [count] to the best local minimum of the searches from all terms and from none.
void selection_choose_terms(const SelectionProblem *problem, double *coefficients);
