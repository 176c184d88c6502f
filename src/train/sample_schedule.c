#include "train/sample_schedule.h"

#include "train/tiled_samples.h"

#include <math.h>

static constexpr double INITIAL_FRACTION = 0.15;
// The objective is a logarithm, so this is about the relative decrease of the loss in a window.
static constexpr double CONVERGED_DECREASE = 2e-3;
static constexpr size_t MIN_SELECTION_TIMEOUT = 400; // in iterations

// A window has the fraction of its last iteration.
static double compute_fraction(double window_end, double end_iteration) {
    return INITIAL_FRACTION + (1 - INITIAL_FRACTION) * fmin(1, window_end / end_iteration);
}

SampleSchedule sample_schedule_create(size_t min_count, size_t full_count, size_t end_iteration) {
    return (SampleSchedule){.min_count = min_count, .full_count = full_count, .end_iteration = end_iteration};
}

bool sample_schedule_open_window(SampleSchedule *schedule, size_t iteration) {
    if (schedule->window_end)
        return true;
    if (iteration >= schedule->end_iteration)
        return false;
    size_t end = iteration + SAMPLE_SCHEDULE_WINDOW_LENGTH;
    schedule->window_end = end < schedule->end_iteration ? end : schedule->end_iteration;
    double fraction = compute_fraction((double)end, (double)schedule->end_iteration);
    double min_count = fmax(ceil(fraction * (double)schedule->full_count), (double)schedule->min_count);
    size_t count = tile_count_for_samples((size_t)min_count) * TILE;
    schedule->sample_count = count < schedule->full_count ? count : schedule->full_count;
    schedule->first_objective = schedule->last_objective = NAN;
    return true;
}

void sample_schedule_record_objective(SampleSchedule *schedule, double objective) {
    if (isnan(schedule->first_objective))
        schedule->first_objective = objective;
    schedule->last_objective = objective;
}

// A window ends early only if the line search finds no lower objective.
static bool has_converged(const SampleSchedule *schedule, size_t iteration) {
    return iteration < schedule->window_end ||
           schedule->first_objective - schedule->last_objective < CONVERGED_DECREASE;
}

// The timeout is the number of iterations up to the last selection, because progress slows down.
static bool is_overfitting(const SampleSchedule *schedule, size_t iteration) {
    size_t start = schedule->selected_iteration > schedule->switch_iteration ? schedule->selected_iteration
                                                                             : schedule->switch_iteration;
    return iteration - start >= MIN_SELECTION_TIMEOUT && iteration - start >= start;
}

void sample_schedule_close_window(SampleSchedule *schedule, size_t iteration) {
    bool has_stalled = has_converged(schedule, iteration) || is_overfitting(schedule, iteration);
    if (has_stalled && schedule->sample_count == schedule->full_count) {
        schedule->end_iteration = iteration;
    } else if (has_stalled) {
        schedule->min_count = schedule->full_count;
        schedule->switch_iteration = iteration;
    }
    schedule->window_end = 0;
}

double sample_schedule_estimate_mean_fraction(size_t iteration_count) {
    return (compute_fraction(SAMPLE_SCHEDULE_WINDOW_LENGTH, (double)iteration_count) + 1) / 2;
}
