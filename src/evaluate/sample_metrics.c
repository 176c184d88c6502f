#include "evaluate/sample_metrics.h"

#include "base/finite.h"
#include "base/statistics.h"
#include "train/normalisation_fit.h"

#include <cblas.h>
#include <math.h>

static constexpr size_t DEFECT_POINT_COUNT = 4;
static constexpr size_t BLOCK_SIZE = 25 * TILE; // the samples that are predicted at a time

typedef struct {
    double mse, no_change_mse;
    // The squared error over that of predicting no change. In a user's units, each coordinate is normalised.
    double relative_mse;
    const double *coordinate_mse; // [dimension]
} PredictionErrors;

static bool has_derivative_targets(const MetricInputs *inputs) {
    return inputs->model->is_vector_field && inputs->system;
}

static bool has_user_units(const MetricInputs *inputs) {
    return !inputs->system || inputs->system->box_centre;
}

// The normalisation is that of `inputs->predictor`, so that the errors of a baseline `predictor` are
// comparable.
static PredictionErrors compute_errors(Arena *arena, const MetricInputs *inputs, Predictor *predictor,
                                       const Samples *samples) {
    size_t dimension = (size_t)inputs->dataset->dimension;
    const double *scale = predictor_get_normalisation(inputs->predictor).scale;
    bool has_derivatives = has_derivative_targets(inputs);
    double *coordinate_mse = ARENA_NEW(arena, double, dimension);
    size_t block_value_count = BLOCK_SIZE * dimension;
    double *predictions = ARENA_NEW(arena, double, block_value_count);
    double error_sum = 0, change_sum = 0, weighted_error_sum = 0, weighted_change_sum = 0; // sums of squares
    for (size_t first = 0; first < samples->count && !is_stopped(inputs->stop); first += BLOCK_SIZE) {
        size_t count = samples->count - first < BLOCK_SIZE ? samples->count - first : BLOCK_SIZE;
        const double *x = samples->x + first * dimension, *y = samples->y + first * dimension;
        if (has_derivatives)
            predictor_compute_field(predictor, x, predictions, count);
        else
            predictor_step(
                predictor, x,
                (StepSizes){.per_sample = samples->t + first,
                            .covariates = samples->covariates
                                              ? samples->covariates + 2 * first * samples->covariate_count
                                              : nullptr},
                DIRECTION_FORWARD, predictions, count);
        for (size_t i = 0; i < count * dimension; i++) {
            double error = predictions[i] - y[i], change = has_derivatives ? y[i] : y[i] - x[i];
            double weight = has_user_units(inputs) ? 1 / (scale[i % dimension] * scale[i % dimension]) : 1;
            error_sum += error * error;
            coordinate_mse[i % dimension] += error * error / (double)samples->count;
            change_sum += change * change;
            weighted_error_sum += weight * error * error;
            weighted_change_sum += weight * change * change;
        }
    }
    return (PredictionErrors){
        .mse = replace_nan_with_infinity(error_sum / (double)(samples->count * dimension)),
        .coordinate_mse = coordinate_mse,
        .no_change_mse = change_sum / (double)(samples->count * dimension),
        .relative_mse = replace_nan_with_infinity(weighted_error_sum / weighted_change_sum)};
}

// Returns the largest magnitude in D'JD - J, where D is `jacobian` [dimension, dimension]. `product` is
// scratch of the same shape.
static double compute_jacobian_defect(const double *jacobian, int dimension, double *product) {
    int n = dimension / 2;
    // With D split into its upper half A and its lower half B, D'JD = A'B - B'A.
    cblas_dgemm(CblasRowMajor, CblasTrans, CblasNoTrans, dimension, dimension, n, 1, jacobian, dimension,
                jacobian + n * dimension, dimension, 0, product, dimension);
    double max_defect = 0;
    for (int i = 0; i < dimension; i++)
        for (int j = i; j < dimension; j++) {
            double defect = product[i * dimension + j] - product[j * dimension + i] - (j == i + n);
            max_defect = fmax(max_defect, replace_nan_with_infinity(fabs(defect)));
        }
    return max_defect;
}

// The Jacobians are normalised: in the user's units, the ratio of two scales would amplify rounding errors.
static double compute_symplectic_defect(Arena *arena, const MetricInputs *inputs) {
    const Samples *test = &inputs->dataset->test;
    size_t dimension = (size_t)inputs->dataset->dimension, size = dimension * dimension;
    size_t point_count = test->count < DEFECT_POINT_COUNT ? test->count : DEFECT_POINT_COUNT;
    double *jacobians = ARENA_NEW(arena, double, (point_count + 1) * size);
    double *scratch = jacobians + point_count * size;
    predictor_compute_jacobians(inputs->predictor, test->x, (StepSizes){.per_sample = test->t}, jacobians,
                                point_count);
    const double *scale = predictor_get_normalisation(inputs->predictor).scale;
    for (size_t i = 0; i < point_count * size; i++)
        jacobians[i] *= scale[i % dimension] / scale[i % size / dimension];
    double max_defect = 0;
    for (size_t k = 0; k < point_count; k++)
        max_defect = fmax(max_defect, compute_jacobian_defect(jacobians + k * size, (int)dimension, scratch));
    return max_defect;
}

static void evaluate_energy_errors(Arena *arena, const MetricInputs *inputs, double *metrics) {
    const ModelSpec *model = inputs->model;
    const double *true_energies = inputs->dataset->test_energy;
    size_t count = inputs->dataset->test.count;
    if (!true_energies || !inputs->system || !inputs->system->is_hamiltonian ||
        (model->is_vector_field && !model->learns_hamiltonian))
        return;
    double *errors = ARENA_NEW(arena, double, count), min_error = INFINITY, max_error = -INFINITY;
    if (!predictor_compute_energy(inputs->predictor, inputs->dataset->test.x, errors, count))
        return;
    for (size_t k = 0; k < count; k++) {
        errors[k] -= true_energies[k];
        min_error = fmin(min_error, errors[k]);
        max_error = fmax(max_error, replace_nan_with_infinity(errors[k]));
    }
    metrics[METRIC_GENERATOR_ERROR] =
        replace_nan_with_infinity(statistics_compute_standard_deviation(errors, count, 1) /
                                  statistics_compute_standard_deviation(true_energies, count, 1));
    if (model->is_vector_field) // The additive constant that minimises the largest error is the midrange.
        metrics[METRIC_ENERGY_ERROR] = replace_nan_with_infinity((max_error - min_error) / 2);
}

double metrics_compute_validation_mse(Arena *arena, const MetricInputs *inputs) {
    const Samples *samples = &inputs->dataset->validation;
    PredictionErrors errors = compute_errors(arena, inputs, inputs->predictor, samples);
    if (!has_user_units(inputs) || !samples->count)
        return errors.mse;
    // The weights make the ranking of runs independent of the units. With equal scales they are all 1.
    // They come from samples that all runs share: a recording's training set, or a system's validation set.
    size_t dimension = (size_t)inputs->dataset->dimension;
    const double *scales = normalisation_fit_common_scales(
        arena, inputs->system ? samples : &inputs->dataset->train,
        (CommonScaleSpec){.dimension = dimension,
                          .target = has_derivative_targets(inputs) ? TARGET_DERIVATIVE : TARGET_IMAGE,
                          .box_centre = inputs->system ? inputs->system->box_centre : nullptr,
                          .box_half_width = inputs->system ? inputs->system->box_half_width : nullptr,
                          .has_equal_areas = true});
    double normalised_mse = 0, mean_square_scale = 0;
    for (size_t i = 0; i < dimension; i++) {
        normalised_mse += errors.coordinate_mse[i] / (scales[i] * scales[i]) / (double)dimension;
        mean_square_scale += scales[i] * scales[i] / (double)dimension;
    }
    return replace_nan_with_infinity(normalised_mse * mean_square_scale);
}

void metrics_evaluate_samples(Arena *arena, const MetricInputs *inputs, double metrics[METRIC_COUNT]) {
    const Samples *test = &inputs->dataset->test;
    PredictionErrors test_errors = compute_errors(arena, inputs, inputs->predictor, test);
    metrics[METRIC_TRAIN_MSE] = compute_errors(arena, inputs, inputs->predictor, &inputs->dataset->train).mse;
    metrics[METRIC_VALIDATION_MSE] = metrics_compute_validation_mse(arena, inputs);
    metrics[METRIC_TEST_MSE] = test_errors.mse;
    metrics[METRIC_RELATIVE_MSE] = test_errors.relative_mse;
    metrics[METRIC_PARAMETER_COUNT] = (double)predictor_get_model(inputs->predictor)->layout.trained_count;
    metrics[METRIC_MIN_SINGULAR_VALUE] = predictor_compute_min_singular_value(
        inputs->predictor, test->x, (StepSizes){.per_sample = test->t}, test->count);
    if (!inputs->system)
        metrics[METRIC_NO_CHANGE_MSE] = test_errors.no_change_mse;
    if (inputs->linear_baseline) {
        PredictionErrors linear_errors = compute_errors(arena, inputs, inputs->linear_baseline, test);
        metrics[METRIC_LINEAR_MSE] = linear_errors.mse;
        metrics[METRIC_LINEAR_RELATIVE_MSE] = linear_errors.relative_mse;
    }
    if (inputs->model->is_symplectic)
        metrics[METRIC_SYMPLECTIC_DEFECT] = compute_symplectic_defect(arena, inputs);
    evaluate_energy_errors(arena, inputs, metrics);
}
