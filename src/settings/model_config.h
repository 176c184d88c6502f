// Translates a run's settings into the configuration of its model.
#pragma once

#include "models/model.h"
#include "settings/settings.h"

// The result points to `settings` and `system`, which must outlive every model that is created from it. Only
// strang uses `system`, for its on-site energy.
ModelConfig settings_get_model_config(const Settings *settings, System *system);
