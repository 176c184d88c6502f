#include "data/rounded_clock.h"

#include <float.h>
#include <math.h>

// A resolution that is this many decimal digits below the median step cannot make the steps uneven.
static constexpr int MAX_DIGITS_BELOW_STEP = 3;

typedef struct {
    const Trajectories *trajectories;
    double median_step;
    bool is_single_precision;
    double fixed_unit;    // This is the unit of the last digit, if the times have a fixed number of decimals.
    double relative_unit; // This is that unit divided by the first digit's, if they have fixed precision.
} ClockInfo;

static double get_first_digit_unit(double value) {
    return value == 0 ? 0 : pow(10, floor(log10(fabs(value))));
}

static void detect_resolution(ClockInfo *clock) {
    const Trajectories *trajectories = clock->trajectories;
    clock->is_single_precision = true;
    for (size_t row = 0; row < trajectories->row_count; row++)
        clock->is_single_precision &= fabs(trajectories->times[row]) <= FLT_MAX &&
                                      (float)trajectories->times[row] == trajectories->times[row];
    double epsilon = clock->is_single_precision ? FLT_EPSILON : 4 * DBL_EPSILON;
    double max_unit = clock->fixed_unit = get_first_digit_unit(clock->median_step * (1 + 1e-3));
    clock->relative_unit = 1;
    for (size_t row = 0; row < trajectories->row_count; row++) {
        double time = trajectories->times[row], unit = max_unit;
        for (int i = 0; i < MAX_DIGITS_BELOW_STEP; i++, unit /= 10)
            if (fabs(time / unit - round(time / unit)) <= fmin(0.05, 1e-6 + epsilon * fabs(time / unit)))
                break;
        clock->fixed_unit = fmin(clock->fixed_unit, unit);
        if (time != 0)
            clock->relative_unit = fmin(clock->relative_unit, unit / get_first_digit_unit(time));
    }
}

// Returns the unit of the last digit of the time in `row`, with a margin for binary rounding.
static double get_resolution(const ClockInfo *clock, size_t row) {
    double time = fabs(clock->trajectories->times[row]);
    double unit = fmax(clock->fixed_unit, clock->relative_unit * get_first_digit_unit(time));
    return unit * (1 + 1e-3) + time * (clock->is_single_precision ? FLT_EPSILON : DBL_EPSILON);
}

// Returns true if the step after `row` is within the step tolerance or the resolution of the median.
static bool is_regular_step(const ClockInfo *clock, size_t row) {
    double step = clock->trajectories->steps[row];
    return step != 0 && (!trajectories_exceeds_step_tolerance(step, clock->median_step) ||
                         fabs(step - clock->median_step) <=
                             fmax(get_resolution(clock, row), get_resolution(clock, row + 1)));
}

// A segment is a maximal sequence of rows with regular steps.
static size_t get_segment_end(const ClockInfo *clock, size_t row) {
    while (is_regular_step(clock, row))
        row++;
    return row;
}

// Returns true if some regular step is outside the tolerance for uniform steps, and all others are gaps.
static bool has_rounding_pattern(const ClockInfo *clock) {
    bool is_uneven = false;
    for (size_t row = 0; row < clock->trajectories->row_count; row++) {
        double step = clock->trajectories->steps[row];
        if (is_regular_step(clock, row))
            is_uneven |= trajectories_exceeds_step_tolerance(step, clock->median_step);
        else if (step != 0 && step < UNIFORM_GAP_FACTOR * clock->median_step)
            return false;
    }
    return is_uneven;
}

// Returns the least-squares step of uniform grids that share their step, with an origin for each segment.
static double fit_grid_step(const ClockInfo *clock) {
    const double *times = clock->trajectories->times;
    double covariance = 0, variance = 0;
    for (size_t first = 0, last = 0; first < clock->trajectories->row_count; first = last + 1) {
        last = get_segment_end(clock, first);
        for (size_t row = first; row <= last; row++) {
            double centred_index = (double)row - (double)(first + last) / 2;
            covariance += centred_index * (times[row] - times[first]);
            variance += centred_index * centred_index;
        }
    }
    return covariance / variance;
}

// Returns true if, in each segment, the residuals lie within one resolution of a constant.
static bool fits_grid(const ClockInfo *clock, double step) {
    const double *times = clock->trajectories->times;
    for (size_t first = 0, last = 0; first < clock->trajectories->row_count; first = last + 1) {
        last = get_segment_end(clock, first);
        double min_residual = 0, max_residual = 0;
        for (size_t row = first; row <= last; row++) {
            double residual = times[row] - times[first] - step * (double)(row - first);
            min_residual = fmin(min_residual, residual);
            max_residual = fmax(max_residual, residual);
        }
        if (max_residual - min_residual > 2 * fmax(get_resolution(clock, first), get_resolution(clock, last)))
            return false;
    }
    return true;
}

// Over two consecutive steps of different lengths, a coordinate changes by equal amounts if the clock was
// rounded, and in proportion to the steps if it is exact. Returns the fraction of such cases that are nearer
// to equal, or 0 if there are fewer than `min_case_count`.
static double compute_rounding_support(const ClockInfo *clock, size_t min_case_count) {
    const Trajectories *trajectories = clock->trajectories;
    size_t dimension = trajectories->dimension, case_count = 0, support_count = 0, comparison_count = 0;
    for (size_t row = 0; row + 1 < trajectories->row_count; row++) {
        const double *steps = trajectories->steps + row, *x = trajectories->states + row * dimension;
        if (!is_regular_step(clock, row) || !is_regular_step(clock, row + 1) ||
            !trajectories_exceeds_step_tolerance(steps[1], steps[0]))
            continue;
        case_count++;
        for (size_t i = 0; i < dimension; i++) {
            double ratio = fabs((x[2 * dimension + i] - x[dimension + i]) / (x[dimension + i] - x[i]));
            if (!isfinite(ratio) || ratio == 0)
                continue;
            comparison_count++;
            support_count += fabs(log(ratio)) < fabs(log(ratio * steps[0] / steps[1]));
        }
    }
    return case_count >= min_case_count && comparison_count ? (double)support_count / (double)comparison_count
                                                            : 0;
}

double rounded_clock_restore_steps(Trajectories *trajectories) {
    ClockInfo clock = {.trajectories = trajectories, .median_step = trajectories->median_step};
    bool is_uniform = true;
    for (size_t row = 0; row < trajectories->row_count; row++)
        is_uniform &= trajectories->steps[row] == 0 ||
                      !trajectories_exceeds_step_tolerance(trajectories->steps[row], clock.median_step);
    if (is_uniform || !trajectories->has_clock)
        return 0;
    detect_resolution(&clock);
    if (!has_rounding_pattern(&clock))
        return 0;
    double step = fit_grid_step(&clock);
    if (!fits_grid(&clock, step))
        return 0;
    // Steps of one and two units are also what an exact clock with dropped rows gives, so they need more
    // evidence.
    bool resembles_dropped_rows = step < 2 * clock.fixed_unit;
    if (resembles_dropped_rows ? compute_rounding_support(&clock, 8) < 0.6
                               : compute_rounding_support(&clock, 1) < 0.4)
        return 0;
    double max_resolution = 0;
    for (size_t row = 0; row < trajectories->row_count; row++) {
        max_resolution = fmax(max_resolution, get_resolution(&clock, row));
        if (is_regular_step(&clock, row))
            trajectories->steps[row] = step;
    }
    trajectories->median_step = step;
    return max_resolution;
}
