// The model linear on a recording, with which every run of that recording is compared.
#pragma once

#include "models/predictor.h"
#include "settings/settings.h"

// Fits linear to the training set of `dataset`, with the recording's default task whatever the run's own.
// Returns null if the model would exceed the limit on parameters.
Predictor *linear_baseline_create(Arena *arena, const Settings *settings, const Dataset *dataset);
