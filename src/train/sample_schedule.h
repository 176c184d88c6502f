// The number of samples that each iteration of the last phase fits. Early iterations progress as fast on a
// subset as on all samples, so the subset grows linearly, in windows of iterations that have one objective.
#pragma once

#include <stddef.h>

constexpr size_t SAMPLE_SCHEDULE_WINDOW_LENGTH = 100; // in iterations

typedef struct {
    size_t min_count, full_count; // the least and the greatest number of samples in a window
    size_t end_iteration;         // no window extends past this iteration
    size_t selected_iteration;    // the last iteration whose parameters the validation loss selected
    size_t switch_iteration;      // the iteration at which a stall ended the subsets; otherwise 0

    size_t window_end;                      // the iteration at which the open window ends; 0 if none is open
    size_t sample_count;                    // of the open window: whole tiles, or `full_count`
    double first_objective, last_objective; // in the open window; NaN before its first iteration
} SampleSchedule;

// Returns a schedule for the iterations before `end_iteration`. Its last window has `full_count` samples.
SampleSchedule sample_schedule_create(size_t min_count, size_t full_count, size_t end_iteration);

// Opens the window that starts at `iteration`, unless one is open. Returns false if the schedule has ended.
bool sample_schedule_open_window(SampleSchedule *schedule, size_t iteration);
// Records the objective after an iteration of the open window.
void sample_schedule_record_objective(SampleSchedule *schedule, double objective);
// Closes the open window after `iteration` iterations in all. If the objective or the validation loss has
// stalled, the later windows have all samples; if this one had them already, the schedule ends.
void sample_schedule_close_window(SampleSchedule *schedule, size_t iteration);

// Returns the mean fraction of the samples that `iteration_count` iterations fit, if `min_count` is 0 and the
// optimiser does not stall.
double sample_schedule_estimate_mean_fraction(size_t iteration_count);
