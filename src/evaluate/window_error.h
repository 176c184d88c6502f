// The metric window_error, which measures how well a model follows recorded rows when its initial states are
// free. Unlike the error of a step from a noisy row, it is not dominated by that row's noise.
#pragma once

#include "models/predictor.h"

// Returns the mean absolute residual in `units` over windows of `rows`, which are in the data's units. It is
// NaN if the windows are so short that their initial states fit any rows. It is incomplete once `stop`, which
// may be null, is set.
double window_error_compute(Arena *arena, Predictor *predictor, const Series *rows, const SeriesUnits *units,
                            const atomic_bool *stop);
