// The parameters of the model formula, and their form as text.
#pragma once

#include "models/normalisation.h"
#include "models/trajectory_model.h"
#include "symbolic/term_library.h"

// A formula that is fitted to pairs. The pointers are views of a parameter vector.
typedef struct {
    TermLibrary library;
    Normalisation normalisation;
    double *coefficients; // [library.count], in the data's units
    double *max_step;     // of the collocation, in the data's units
    double *fit;          // a FormulaFit
} FormulaModel;

TermLibrarySpec formula_model_get_library_spec(const ModelSpec *spec, const ModelShape *shape);
// The normalisation in `parameters` must be set. Like strchr, this drops the const qualifier.
FormulaModel formula_model_view(Arena *arena, const TermLibrarySpec *spec, const ParameterLayout *layout,
                                const double *parameters);

// The following serve a formula that is fitted to trajectories. `frequencies` is as in TermLibrarySpec.
TermLibrarySpec formula_model_get_recorded_spec(const ModelSpec *spec, const ModelShape *shape,
                                                const SeriesShape *series_shape, const double *frequencies);
TermLibrary formula_model_create_recorded_library(Arena *arena, const ModelSpec *spec,
                                                  const ModelShape *shape, const SeriesShape *series_shape,
                                                  const SeriesUnits *units);
// This is its ModelSpec.create_equations. The weights are the coefficients in the data's units.
Equations *formula_model_create_equations(Arena *arena, const ModelSpec *spec,
                                          const EquationsRequest *request);
