#include "run/formula_fit.h"

#include "data/recording.h"
#include "models/formula_model.h"
#include "run/trajectory_fit.h"
#include "symbolic/equations.h"
#include "symbolic/field.h"
#include "symbolic/trajectory_regression.h"

// These serve a Hamiltonian on a recording, to which the keys `segment` and `iterations` do not apply.
static constexpr size_t MAX_SEGMENT_LENGTH = 256;
static constexpr size_t ITERATION_COUNT = 30;

static const char *const fit_names[FORMULA_FIT_COUNT] = {
    [FORMULA_FIT_EXACT] = "exact", [FORMULA_FIT_NOISE] = "noise", [FORMULA_FIT_APPROXIMATE] = "approximate"};

static FormulaModel view_model(Arena *arena, const Settings *settings, const Model *model,
                               const double *parameters) {
    TermLibrarySpec spec = formula_model_get_library_spec(&settings->model, &settings->shape);
    return formula_model_view(arena, &spec, &model->layout, parameters);
}

// The regression on pairs assumes exact starting states, so a recording's noise would bias it.
static bool should_fit_trajectories(const Settings *settings, FormulaFit pair_fit) {
    const Recording *recording = settings->source.recording;
    return recording && pair_fit != FORMULA_FIT_EXACT && settings->data.noise == 0 &&
           !recording->is_positions_only && recording->dimension <= 2 * MAX_SHOOTING_N;
}

// Replaces the coefficients and the fit in `result` by those of multiple shooting on the training rows.
static bool fit_hamiltonian_to_trajectories(Arena *arena, const Recording *recording,
                                            const TermLibrary *library, const atomic_bool *stop,
                                            RegressionResult *result, Error *error) {
    Series rows = trajectory_fit_view_training_rows(recording);
    SeriesUnits units = series_fit_units(&rows, recording->periods);
    Series series = series_standardise(arena, &rows, &units);
    Equations *equations =
        BACKEND_SELECT(symbolic_equations_factory, backend_get_selected())
            ->create_equations(arena, &(SymbolicEquationsSpec){.library = library, .units = &units});
    ShootingModel *model = shooting_model_create(arena, equations, library->spec.n);
    TrajectoryProblem problem = {.library = library,
                                 .series = &series,
                                 .units = &units,
                                 .shooting = {.max_segment_length = MAX_SEGMENT_LENGTH,
                                              .iteration_count = ITERATION_COUNT,
                                              .stop = stop}};
    result->coefficients = model->weights;
    return trajectory_regression_fit(&problem, model, &result->fit, error);
}

bool formula_fit_pairs(Arena *arena, const Settings *settings, const Dataset *dataset, const Problem *problem,
                       const atomic_bool *stop, Error *error) {
    FormulaModel model = view_model(arena, settings, problem->model, problem->parameters);
    const Samples *train = &dataset->train;
    RegressionProblem regression = {.library = &model.library,
                                    .count = train->count,
                                    .x = train->x,
                                    .t = train->t,
                                    .y = train->y,
                                    .scales = model.normalisation.scale,
                                    .stop = stop};
    RegressionResult result;
    if (!regression_fit_pairs(arena, &regression, &result, error) ||
        (should_fit_trajectories(settings, result.fit) &&
         !fit_hamiltonian_to_trajectories(arena, settings->source.recording, &model.library, stop, &result,
                                          error)))
        return false;
    memcpy(model.coefficients, result.coefficients, model.library.count * sizeof(double));
    *model.max_step = result.max_step / 2;
    *model.fit = result.fit;
    return true;
}

static TermLibrary create_recorded_library(Arena *arena, const Settings *settings,
                                           const TrajectoryModel *model) {
    return formula_model_create_recorded_library(arena, &settings->model, &settings->shape, &model->shape,
                                                 &model->units);
}

bool formula_fit_trajectories(Arena *arena, const Settings *settings, const TrajectoryModel *model,
                              const Series *series, const ShootingSpec *spec, Error *error) {
    TermLibrary library = create_recorded_library(arena, settings, model);
    TrajectoryProblem problem = {
        .library = &library, .series = series, .units = &model->units, .shooting = *spec};
    FormulaFit fit = FORMULA_FIT_APPROXIMATE;
    bool ok = trajectory_regression_fit(&problem, model->shooting, &fit, error);
    *model->formula_fit = fit;
    return ok;
}

void formula_fit_describe(Arena *arena, const Settings *settings, const Predictor *predictor,
                          const double *parameters, RunResult *result) {
    const TrajectoryModel *recorded = predictor_find_trajectory_model(predictor);
    FormulaModel model = recorded
                             ? (FormulaModel){.library = create_recorded_library(arena, settings, recorded),
                                              .coefficients = recorded->shooting->weights,
                                              .fit = recorded->formula_fit}
                             : view_model(arena, settings, predictor_get_model(predictor), parameters);
    const char *hamiltonian = term_library_format_hamiltonian(arena, &model.library, model.coefficients);
    result->equations = recorded ? field_format_equations(arena, &model.library, model.coefficients) : "";
    result->formula = hamiltonian ? hamiltonian : result->equations;
    result->formula_fit =
        fit_names[*model.fit >= 0 && *model.fit < FORMULA_FIT_COUNT ? (int)*model.fit
                                                                    : FORMULA_FIT_APPROXIMATE];
    result->metrics[METRIC_PARAMETER_COUNT] = 0;
    for (size_t k = 0; k < model.library.count; k++)
        result->metrics[METRIC_PARAMETER_COUNT] += model.coefficients[k] != 0;
}

RunEstimate formula_fit_estimate_cost(const Settings *settings, double pair_count) {
    TermLibrarySpec spec = formula_model_get_library_spec(&settings->model, &settings->shape);
    double term_count = term_library_count_terms(&spec);
    // Each term has about four rows for each coordinate, and its column in three square matrices.
    double value_count = term_count * (4.0 * TILE * settings->shape.dimension + 3 * term_count);
    double flops = regression_estimate_flops(&spec, pair_count);
    // A lattice's term has an entry for each site, and so costs as much as several others.
    if (should_fit_trajectories(settings, FORMULA_FIT_APPROXIMATE))
        flops += (spec.is_lattice ? spec.n : 1) *
                 trajectory_fit_estimate_formula_flops(settings->source.recording, term_count);
    return (RunEstimate){.flops = flops,
                         .memory_bytes = (size_t)value_count * sizeof(double),
                         .stored_bytes = (size_t)term_count * sizeof(double)};
}
