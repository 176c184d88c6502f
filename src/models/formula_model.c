#include "models/formula_model.h"

#include "symbolic/equations.h"

TermLibrarySpec formula_model_get_library_spec(const ModelSpec *spec, const ModelShape *shape) {
    return (TermLibrarySpec){.n = shape->dimension / 2,
                             .degree = spec->layer_size,
                             .has_trig = spec->has_trig,
                             .is_lattice = spec->is_lattice_model,
                             .user_terms = shape->terms};
}

FormulaModel formula_model_view(Arena *arena, const TermLibrarySpec *spec, const ParameterLayout *layout,
                                const double *parameters) {
    int dimension = 2 * spec->n;
    double *values = (double *)parameters;
    const Tensor *units = layout_find_tensor(layout, 1, "units");
    double *identity = ARENA_NEW(arena, double, (size_t)normalisation_get_size(dimension));
    normalisation_set_identity(identity, (size_t)dimension);
    Normalisation normalisation = normalisation_view(units ? values + units->offset : identity, dimension);
    return (FormulaModel){.library =
                              term_library_create(arena, spec, normalisation.centre, normalisation.scale),
                          .normalisation = normalisation,
                          .coefficients = values + layout_find_tensor(layout, 0, "c")->offset,
                          .max_step = values + layout_find_tensor(layout, 0, "max_step")->offset,
                          .fit = values + layout_find_tensor(layout, 0, "fit")->offset};
}

TermLibrarySpec formula_model_get_recorded_spec(const ModelSpec *spec, const ModelShape *shape,
                                                const SeriesShape *series_shape, const double *frequencies) {
    TermLibrarySpec library = formula_model_get_library_spec(spec, shape);
    library.has_forces = true;
    library.is_second_order = series_shape->output_count == series_shape->n;
    library.input_count = series_shape->input_count;
    library.parameter_count = series_shape->parameter_count;
    library.frequencies = frequencies;
    return library;
}

TermLibrary formula_model_create_recorded_library(Arena *arena, const ModelSpec *spec,
                                                  const ModelShape *shape, const SeriesShape *series_shape,
                                                  const SeriesUnits *units) {
    double *frequencies = ARENA_NEW(arena, double, (size_t)series_shape->n);
    for (int i = 0; i < series_shape->n; i++)
        frequencies[i] = units->angle_scales[i] != 0 ? units->angle_scales[i] / units->scales[1 + i] : 0;
    TermLibrarySpec library = formula_model_get_recorded_spec(spec, shape, series_shape, frequencies);
    return term_library_create(arena, &library, units->centres + 1, units->scales + 1);
}

Equations *formula_model_create_equations(Arena *arena, const ModelSpec *spec,
                                          const EquationsRequest *request) {
    TermLibrary library = formula_model_create_recorded_library(arena, spec, request->model_shape,
                                                                request->series_shape, request->units);
    return BACKEND_SELECT(symbolic_equations_factory, request->backend)
        ->create_equations(arena, &(SymbolicEquationsSpec){.library = &library, .units = request->units});
}
