// Fits any predictor's initial states to recorded rows, which smooths them, and continues beyond them.
#pragma once

#include "models/predictor.h"
#include "shooting/state_fitter.h"

// The rows of a window for window_error, and for the forecasts of a model that was trained on pairs. It is
// multiplied by series_compute_stride.
constexpr size_t WINDOW_LENGTH = 64;

// Returns the predictor as a simulator in `units`. A trajectory model must have been fitted in those units.
Simulator forecast_create_simulator(Arena *arena, Predictor *predictor, const SeriesUnits *units);

// Returns the state at each row of `table`, as [row_count, 2n]. Both are in the data's units, and a missing
// output is NaN. The first row of each trajectory must have all its outputs. The rows up to the last output
// are cut into windows, each of which gets its own initial state, and the last window continues to the end.
double *forecast_compute_states(Arena *arena, Predictor *predictor, const Series *table);
