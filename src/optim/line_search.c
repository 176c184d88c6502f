// The search follows Algorithms 3.5 and 3.6 of Nocedal and Wright, with cubic interpolation.
#include "optim/line_search.h"

#include <cblas.h>
#include <float.h>
#include <math.h>
#include <string.h>

static constexpr int MAX_TRIALS = 30;
// These are c1 and c2 of the Wolfe conditions.
static constexpr double SUFFICIENT_DECREASE = 1e-4;
static constexpr double CURVATURE = 0.9;

static LineSearchTrial evaluate_trial(const LineSearch *search, double length) {
    int size = (int)search->objective->size;
    memcpy(search->w, search->origin, (size_t)size * sizeof(double));
    cblas_daxpy(size, length, search->direction, 1, search->w, 1);
    double value = search->objective->evaluate(search->objective->context, search->w, search->gradient);
    double derivative = cblas_ddot(size, search->gradient, 1, search->direction, 1);
    return (LineSearchTrial){.length = length,
                             .value = isfinite(value) && isfinite(derivative) ? value : INFINITY,
                             .directional_derivative = derivative};
}

// Returns the minimiser of the cubic through `a` and `b` (Nocedal and Wright, equation 3.59), clamped to the
// interval between `bound` and `other_bound`. Returns `fallback` if the cubic has no minimum.
static double interpolate_cubic(LineSearchTrial a, LineSearchTrial b, double bound, double other_bound,
                                double fallback) {
    double a_derivative = a.directional_derivative, b_derivative = b.directional_derivative;
    double d1 = a_derivative + b_derivative - 3 * (a.value - b.value) / (a.length - b.length);
    double d2 = copysign(sqrt(d1 * d1 - a_derivative * b_derivative), b.length - a.length);
    double length =
        b.length - (b.length - a.length) * (b_derivative + d2 - d1) / (b_derivative - a_derivative + 2 * d2);
    return isfinite(length) ? fmin(fmax(length, fmin(bound, other_bound)), fmax(bound, other_bound))
                            : fallback;
}

// Returns a length in the middle 80% of the bracket. `low` is the end with the lower value.
static double select_length_in_bracket(LineSearchTrial low, LineSearchTrial high) {
    double width = high.length - low.length, low_bound = low.length + 0.1 * width;
    if (!isfinite(high.value))
        return low_bound;
    return interpolate_cubic(low, high, low_bound, high.length - 0.1 * width, low.length + width / 2);
}

bool line_search_find_step(const LineSearch *search, LineSearchTrial at_origin, double initial_length,
                           LineSearchTrial *accepted) {
    LineSearchTrial low = at_origin, high = at_origin;
    double length = initial_length, initial_derivative = at_origin.directional_derivative;
    bool is_bracketed = false;
    for (int trial_index = 0; trial_index < MAX_TRIALS; trial_index++) {
        LineSearchTrial trial = evaluate_trial(search, length), previous_low = low;
        if (trial.value > at_origin.value + SUFFICIENT_DECREASE * length * initial_derivative ||
            trial.value >= low.value) {
            high = trial;
            is_bracketed = true;
        } else if (fabs(trial.directional_derivative) <= -CURVATURE * initial_derivative) {
            *accepted = trial;
            return true;
        } else {
            if (trial.directional_derivative * (is_bracketed ? high.length - low.length : 1) >= 0) {
                high = low;
                is_bracketed = true;
            }
            low = trial;
        }
        if (!is_bracketed)
            length = interpolate_cubic(previous_low, trial, 2 * length, 10 * length, 10 * length);
        else if (fabs((high.length - low.length) * initial_derivative) <= DBL_EPSILON * fabs(at_origin.value))
            return false; // The values within the bracket differ only by rounding.
        else
            length = select_length_in_bracket(low, high);
    }
    return false;
}
