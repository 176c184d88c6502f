// A model that is fitted to whole trajectories, with the units of its data. Its layout depends on the
// recording's columns, so its parameter vector describes them.
#pragma once

#include "base/array.h"
#include "models/model.h"
#include "shooting/shooting_model.h"

// The argument of ModelSpec.create_equations.
struct EquationsRequest {
    const ModelShape *model_shape;
    const SeriesShape *series_shape;
    const SeriesUnits *units;
    Random *random; // for the initial weights
    Backend backend;
};

typedef struct {
    SeriesShape shape; // that of the training data
    SeriesUnits units;
    ShootingModel *shooting;
    double *formula_fit; // A formula's FormulaFit; it is null for another model.
} TrajectoryModel;

// Returns a model with initial weights, for a `config` whose spec has `create_equations`.
TrajectoryModel trajectory_model_create(Arena *arena, const ModelConfig *config, const SeriesShape *shape,
                                        const SeriesUnits *units, uint64_t seed);
// Returns the array `parameters`, with its attribute `layout`.
Array trajectory_model_encode(Arena *arena, const TrajectoryModel *model);
[[nodiscard]] bool trajectory_model_decode(Arena *arena, const ModelConfig *config, const double *parameters,
                                           size_t parameter_count, TrajectoryModel *model, Error *error);
// This is the ModelSpec.create_equations of hnn:mechanical and hnn:general.
Equations *trajectory_model_create_mechanics(Arena *arena, const ModelSpec *spec,
                                             const EquationsRequest *request);
