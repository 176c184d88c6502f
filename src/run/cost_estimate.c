#include "data/recording.h"
#include "run/formula_fit.h"
#include "run/run.h"
#include "run/trajectory_fit.h"
#include "train/trainer.h"

#include <math.h>

static constexpr double INTEGRATION_FLOPS_PER_COORDINATE = 1e4; // for one sample or one point of an orbit
static constexpr double RECORDING_TEST_RATIO = 0.55;            // held-out pairs for each training pair
static constexpr double ROLLOUT_ERROR_COLUMN_COUNT = 4;
static constexpr double METADATA_BYTES = 8000;
static constexpr double COPY_COUNT = 3; // of the arrays that are in memory at once

// The field evaluations in one step of the reference integrator through a learned field.
static constexpr double FIELD_EVALUATIONS_PER_STEP = 40;
static constexpr double FORWARD_TO_GRADIENT_RATIO = 0.5;
// A Jacobian is one adjoint pass for each row, on one tile, whose weights and gradient do not stay in cache.
static constexpr double JACOBIAN_ROW_TO_GRADIENT_RATIO = 2;

// window_error simulates each validation row this often for each coordinate of a window's initial state.
static constexpr double WINDOW_PASS_COUNT = 12;

// A partly filled tile costs at most as much as a full one.
static double round_up_to_tile(double sample_count) {
    return ceil(sample_count / TILE) * TILE;
}

// Returns the cost of the metrics, in gradients of one sample. `rollout_step_count` covers all orbits.
static double count_metric_gradients(const Settings *settings, double sample_count,
                                     double rollout_step_count) {
    const ModelSpec *model = &settings->model;
    double step_cost = model->is_vector_field ? FIELD_EVALUATIONS_PER_STEP : 1;
    if (model->is_vector_field && settings->source.recording)
        step_cost /= 4; // The model's cost is that of a Runge-Kutta step of four stages.
    const Recording *recording = settings->source.recording;
    double sample_cost = recording ? step_cost : 1;
    if (recording && recording->dimension <= 2 * MAX_SHOOTING_N)
        sample_count += WINDOW_PASS_COUNT * (recording->dimension + 1) *
                        fmin((double)recording->validation_pair_count, MAX_SEARCH_ROWS);
    double jacobian_cost = model->is_symplectic ? JACOBIAN_ROW_TO_GRADIENT_RATIO * step_cost * TILE : 0;
    return FORWARD_TO_GRADIENT_RATIO * (sample_cost * sample_count + step_cost * rollout_step_count) +
           jacobian_cost * settings->shape.dimension;
}

RunEstimate run_estimate_cost(const Settings *settings) {
    double train_count = (double)dataset_count_train_samples(&settings->source, &settings->data);
    double test_count =
        settings->source.recording ? RECORDING_TEST_RATIO * train_count : (double)settings->data.test_count;
    double point_count = (double)(settings->rollout.orbit_count * (settings->rollout.step_count + 1));
    double sample_count = train_count + test_count, dimension = settings->shape.dimension;
    ModelCost model = model_spec_estimate_cost(&settings->model, &settings->shape);
    TrainingCost training =
        trainer_estimate_cost(&settings->training, model.parameter_count, train_count, test_count);

    bool is_simulated = !settings->source.recording;
    double evaluated_count = sample_count + (is_simulated ? (double)VALIDATION_SAMPLE_COUNT : 0);
    double rollout_step_count =
        round_up_to_tile((double)settings->rollout.orbit_count) * (double)settings->rollout.step_count;
    double gradient_count =
        training.gradient_count + count_metric_gradients(settings, evaluated_count, rollout_step_count);
    double integration_flops =
        is_simulated ? INTEGRATION_FLOPS_PER_COORDINATE * dimension * (evaluated_count + rollout_step_count)
                     : 0;
    double dataset_bytes = sizeof(double) * (sample_count * (2 * dimension + 2) + point_count * dimension);
    double stored_bytes = sizeof(double) * ((double)model.parameter_count + training.step_count +
                                            point_count * (dimension + ROLLOUT_ERROR_COLUMN_COUNT)) +
                          METADATA_BYTES;
    // The trainer and the predictor each have a model.
    size_t model_bytes = 2 * model.working_bytes;
    RunEstimate fit = settings->model.create_equations ? trajectory_fit_estimate_cost(settings)
                      : settings->model.is_formula     ? formula_fit_estimate_cost(settings, train_count)
                                                       : (RunEstimate){};
    return (RunEstimate){
        .flops = model.flops * gradient_count + training.optimiser_flops + integration_flops + fit.flops,
        .memory_bytes = (size_t)(COPY_COUNT * (dataset_bytes + stored_bytes) + training.optimiser_bytes) +
                        model_bytes + fit.memory_bytes,
        .stored_bytes = (size_t)stored_bytes + fit.stored_bytes,
        .dataset_bytes = (size_t)dataset_bytes};
}
