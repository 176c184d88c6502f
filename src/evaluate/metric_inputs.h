// A trained model, and the data on which it is evaluated.
#pragma once

#include "base/task_control.h"
#include "data/dataset.h"
#include "models/predictor.h"

typedef struct {
    const ModelSpec *model;
    Predictor *predictor;
    Predictor *linear_baseline; // on a recording; otherwise null
    System *system;             // null if the data are a recording
    const Dataset *dataset;
    const atomic_bool *stop; // once it is set, the results are incomplete; may be null
} MetricInputs;
