// Compares a run of a recording with predicting no change and with the linear fit.
#pragma once

#include "archive/summary.h"

// Returns the three test errors, and a further sentence if the run is no better than a baseline. Returns ""
// if the run has no baselines.
const char *row_format_baseline_comparison(Arena *arena, const SummaryRow *row);
