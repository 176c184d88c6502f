// The validation error of a stored run of a simulated source that has none, as in format 1.
#pragma once

#include "run/result.h"

// Returns whether `validation_mse` is missing from the run's `metrics` and can be computed.
bool stored_validation_is_missing(const char *const *key_values, RunStatus status, const double *metrics);

// Returns the `validation_mse` that training the run would have stored, from its stored `arrays`. Returns NaN
// if this version cannot evaluate the run.
double stored_validation_compute(Arena *arena, const char *const *key_values, const ArrayList *arrays);
