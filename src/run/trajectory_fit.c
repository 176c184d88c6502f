#include "run/trajectory_fit.h"

#include "data/recording.h"
#include "evaluate/sample_metrics.h"
#include "evaluate/window_error.h"
#include "run/formula_fit.h"
#include "settings/model_config.h"
#include "shooting/fit.h"
#include "train/history.h"
#include "train/normalisation_fit.h"

#include <math.h>

// Views of a recording, in its own units.
typedef struct {
    Series training, validation, both;
} RecordedRows;

static RecordedRows view_rows(const Recording *recording) {
    int n = recording->dimension / 2;
    Series both = {.shape = {.n = n,
                             .input_count = recording->input_count,
                             .parameter_count = recording->parameter_count,
                             .output_count = recording->is_positions_only ? n : 2 * n},
                   .row_count = recording->first_test_row,
                   .values = (double *)recording->values};
    size_t boundary = recording->first_validation_row;
    return (RecordedRows){.training = series_slice(&both, 0, boundary),
                          .validation = series_slice(&both, boundary, both.row_count - boundary),
                          .both = both};
}

// A coordinate that holds only rounding errors takes the scale of the others, or it would dominate the
// errors.
static SeriesUnits fit_units(Arena *arena, const Recording *recording, const Dataset *dataset) {
    constexpr double NEGLIGIBLE_SCALE_RATIO = 1e-6;
    Series series = view_rows(recording).both;
    SeriesUnits units = series_fit_units(&series, recording->periods);
    const double *common_scales = normalisation_fit_common_scales(
        arena, &dataset->train, (CommonScaleSpec){.dimension = (size_t)dataset->dimension});
    for (int i = 0; i < series.shape.output_count; i++)
        if (units.scales[1 + i] < NEGLIGIBLE_SCALE_RATIO * common_scales[i])
            units.scales[1 + i] = common_scales[i];
    return units;
}

Series trajectory_fit_view_training_rows(const Recording *recording) {
    return view_rows(recording).training;
}

static void add_vector(Arena *arena, ArrayList *arrays, const char *name, const double *values,
                       size_t count) {
    array_list_add(arena, arrays,
                   (Array){.name = name,
                           .rank = 1,
                           .shape = {count},
                           .values = arena_copy(arena, values, count, sizeof *values)});
}

static bool add_held_out_errors(Arena *arena, const ModelConfig *config, const TrajectoryModel *model,
                                const Series *validation, MetricInputs inputs, ArrayList *arrays,
                                Error *error) {
    Array parameters = trajectory_model_encode(arena, model);
    inputs.predictor = predictor_create(arena, config, parameters.values, array_get_size(&parameters), error);
    if (!inputs.predictor)
        return false;
    double errors[] = {window_error_compute(arena, inputs.predictor, validation, &model->units, inputs.stop),
                       metrics_compute_validation_mse(arena, &inputs)};
    add_vector(arena, arrays, HELD_OUT_ARRAY_NAME, errors, 2);
    return true;
}

bool trajectory_fit_run(Arena *arena, const Settings *settings, const Dataset *dataset,
                        const RunOptions *options, ArrayList *arrays, Error *error) {
    const atomic_bool *stop = options->stop;
    RecordedRows rows = view_rows(settings->source.recording);
    SeriesUnits units = fit_units(arena, settings->source.recording, dataset);
    Series both = series_standardise(arena, &rows.both, &units);
    Series training = series_slice(&both, 0, rows.training.row_count);
    ModelConfig config = settings_get_model_config(settings, nullptr);
    TrajectoryModel model =
        trajectory_model_create(arena, &config, &both.shape, &units, settings->training.seed);
    SolverHistory residuals = {.arena = arena};
    ShootingSpec spec = {.max_segment_length = settings->training.max_segment_length,
                         .iteration_count = settings->training.iteration_count,
                         .history = &residuals,
                         .stop = stop,
                         .replay_log = replay_log_create(arena, options->checkpointer, stop)};
    shooting_model_initialise_readout(model.shooting, &training);
    if (!config.spec->is_formula)
        shooting_fit(arena, model.shooting, &training, &spec);
    else if (!formula_fit_trajectories(arena, settings, &model, &training, &spec, error))
        return false;
    size_t first_count = residuals.count;
    MetricInputs inputs = {.model = config.spec, .dataset = dataset, .stop = stop};
    if (!add_held_out_errors(arena, &config, &model, &rows.validation, inputs, arrays, error))
        return false;
    if (!config.spec->is_formula)
        shooting_refit(arena, model.shooting, &both, &spec);
    else if (!formula_fit_trajectories(arena, settings, &model, &both, &spec, error))
        return false;

    History history = {.arena = arena};
    for (size_t k = 0; k < residuals.count; k++)
        history_record_loss(&history, residuals.values[k]);
    const char *phases = arena_printf(arena, "[[\"training rows\", %zu], [\"with validation rows\", %zu]]",
                                      first_count, residuals.count - first_count);
    array_list_add(arena, arrays, trajectory_model_encode(arena, &model));
    array_list_add(arena, arrays, history_get_loss_array(&history, phases));
    array_list_add(arena, arrays, history_get_test_loss_array(&history));
    double noise[2 * MAX_SHOOTING_N];
    for (int i = 0; i < both.shape.output_count; i++)
        noise[i] = model.shooting->noise[i] * units.scales[1 + i] * STUDENT_SCALE_TO_DEVIATION;
    add_vector(arena, arrays, NOISE_ARRAY_NAME, noise, (size_t)both.shape.output_count);
    return replay_log_poll_stop(spec.replay_log);
}

void trajectory_fit_evaluate(Arena *arena, const Settings *settings, const MetricInputs *inputs,
                             const ArrayList *arrays, double metrics[METRIC_COUNT]) {
    const Recording *recording = settings->source.recording;
    const Array *held_out = array_list_find(arrays, HELD_OUT_ARRAY_NAME);
    if (held_out && array_get_size(held_out) == 2) {
        metrics[METRIC_WINDOW_ERROR] = held_out->values[0];
        metrics[METRIC_VALIDATION_MSE] = held_out->values[1];
    } else if (recording && recording->dimension % 2 == 0 && recording->dimension <= 2 * MAX_SHOOTING_N) {
        RecordedRows rows = view_rows(recording);
        SeriesUnits units = fit_units(arena, recording, inputs->dataset);
        metrics[METRIC_WINDOW_ERROR] =
            window_error_compute(arena, inputs->predictor, &rows.validation, &units, inputs->stop);
    }
}

static ShootingCost estimate_iteration_cost(const Recording *recording, double weight_count) {
    Series rows = view_rows(recording).both;
    double time_unit = series_fit_units(&rows, recording->periods).scales[0];
    return shooting_estimate_cost(&rows, series_compute_mean_step(&rows) / time_unit, weight_count);
}

// Only the first fit and the selections have all terms, so the key `iterations` has little effect.
double trajectory_fit_estimate_formula_flops(const Recording *recording, double term_count) {
    constexpr double SEARCH_ITERATION_COUNT = 30;
    constexpr double FULL_ITERATION_COUNT = 25;
    constexpr double SELECTION_FLOPS = 4e5; // for each entry of the normal matrix
    ShootingCost cost = estimate_iteration_cost(recording, term_count);
    return SEARCH_ITERATION_COUNT * cost.search_flops + FULL_ITERATION_COUNT * cost.full_flops +
           SELECTION_FLOPS * term_count * term_count;
}

// Few stages use all their iterations, and the last ones have lost most weights.
static double estimate_network_flops(const Settings *settings, double weight_count) {
    constexpr double LENGTH_ITERATION_COUNT = 15;
    constexpr double MAX_SELECTION_ITERATIONS = 50;
    constexpr double FULL_ITERATION_COUNT = 8;
    ShootingCost cost = estimate_iteration_cost(settings->source.recording, weight_count);
    double selection_count = 2 * fmin((double)settings->training.iteration_count, MAX_SELECTION_ITERATIONS);
    return (LENGTH_ITERATION_COUNT + selection_count) * cost.search_flops +
           FULL_ITERATION_COUNT * cost.full_flops;
}

RunEstimate trajectory_fit_estimate_cost(const Settings *settings) {
    constexpr double LENGTH_COUNT = 6;
    constexpr double COPY_COUNT = 5; // of each row
    Arena arena = {};
    Series rows = view_rows(settings->source.recording).both;
    ModelConfig config = settings_get_model_config(settings, nullptr);
    const ShootingModel *model =
        trajectory_model_create(&arena, &config, &rows.shape, &(SeriesUnits){}, 0).shooting;
    double weight_count = model->weight_count;
    double fitted_count =
        rows.shape.output_count > rows.shape.n ? weight_count : model->equations->weight_count;
    arena_free(&arena);
    double row_count = (double)rows.row_count, dimension = 2.0 * rows.shape.n;
    double pass_row_count = row_count + LENGTH_COUNT * fmin(row_count, MAX_SEARCH_ROWS);
    return (RunEstimate){
        .flops = config.spec->is_formula
                     ? trajectory_fit_estimate_formula_flops(settings->source.recording, weight_count)
                     : estimate_network_flops(settings, fitted_count),
        .memory_bytes = (size_t)(sizeof(double) * dimension *
                                 (COPY_COUNT * pass_row_count +
                                  weight_count * (fmin(row_count, MAX_SEARCH_ROWS) + row_count / 4))),
        .stored_bytes = (size_t)(sizeof(double) * weight_count)};
}
