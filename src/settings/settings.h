// The specs that define one run, with every default filled in.
#pragma once

#include "data/dataset.h"
#include "models/spec.h"
#include "train/training_spec.h"

typedef struct {
    SourceSpec source;
    DataSpec data;
    ModelSpec model;
    ModelShape shape;
    TrainingSpec training;
    RolloutSpec rollout;
} Settings;
