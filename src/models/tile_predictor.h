// The part of a Predictor that evaluates a chain of stages, tile by tile. No argument is a Row, so the narrow
// back end has the same methods. predictor.h describes them.
#pragma once

#include "models/predictor.h"

typedef struct TilePredictor TilePredictor;

typedef struct {
    TilePredictor *(*create)(Arena *arena, const ModelConfig *config, const double *parameters,
                             size_t parameter_count, Error *error);
    Model *(*get_model)(const TilePredictor *predictor);
    Normalisation (*get_normalisation)(const TilePredictor *predictor);
    void (*step)(TilePredictor *predictor, const double *states, StepSizes steps, Direction direction,
                 double *images, size_t count);
    void (*compute_jacobians)(TilePredictor *predictor, const double *states, StepSizes steps,
                              double *jacobians, size_t count);
    void (*compute_field)(TilePredictor *predictor, const double *states, double *velocities, size_t count);
    void (*compute_energy)(TilePredictor *predictor, const double *states, double *energies, size_t count);
    double (*compute_min_singular_value)(TilePredictor *predictor, const double *states, StepSizes steps,
                                         size_t count);
} TilePredictorOps;

BACKEND_DECLARE(TilePredictorOps, tile_predictor_ops);
