// Evaluates dx/dt of a model that has a learned field or a learned energy.
#include "library/api_guard.h"
#include "library/evaluator_pool.h"

#include <string.h>

// A model that takes its step as an input has the field d/dh of its step at h = 0. These are the weights of
// the sixth-order central difference, for steps of -3 to 3 times RELATIVE_STEP of the model's unit of time.
static const struct {
    double offset, weight;
} STENCIL[] = {{-3, -1 / 60.0}, {-2, 9 / 60.0}, {-1, -45 / 60.0},
               {1, 45 / 60.0},  {2, -9 / 60.0}, {3, 1 / 60.0}};
static constexpr size_t STENCIL_SIZE = sizeof STENCIL / sizeof *STENCIL;
static constexpr double RELATIVE_STEP = 1e-3;
static constexpr size_t STATES_PER_TILE = TILE / STENCIL_SIZE;

// Evaluates at most STATES_PER_TILE states.
static void differentiate_step(const symsweep_info *info, Evaluator *evaluator, const double *states,
                               const double *covariates, size_t count, double *derivatives) {
    size_t dimension = info->dimension, covariate_count = info->input_count + info->parameter_count;
    double h = RELATIVE_STEP * predictor_get_normalisation(evaluator->predictor).duration;
    double *images = evaluator->states, steps[TILE], lane_covariates[TILE * 2 * MAX_SHOOTING_COVARIATES];
    for (size_t lane = 0; lane < count * STENCIL_SIZE; lane++) {
        size_t index = lane / STENCIL_SIZE;
        steps[lane] = STENCIL[lane % STENCIL_SIZE].offset * h;
        memcpy(images + lane * dimension, states + index * dimension, dimension * sizeof *states);
        for (size_t end = 0; end < 2 && covariate_count; end++)
            memcpy(lane_covariates + (2 * lane + end) * covariate_count, covariates + index * covariate_count,
                   covariate_count * sizeof *covariates);
    }
    predictor_step(evaluator->stepped_predictor, images,
                   (StepSizes){.per_sample = steps, .covariates = lane_covariates}, DIRECTION_FORWARD, images,
                   count * STENCIL_SIZE);
    for (size_t k = 0; k < count; k++)
        for (size_t i = 0; i < dimension; i++) {
            double sum = 0;
            for (size_t j = 0; j < STENCIL_SIZE; j++)
                sum += STENCIL[j].weight *
                       (images[(k * STENCIL_SIZE + j) * dimension + i] - states[k * dimension + i]);
            derivatives[k * dimension + i] = sum / h;
        }
}

static bool validate_request(const symsweep_info *info, const double *covariates, Error *error) {
    if (!info->has_vector_field)
        return error_set_input(error,
                               "%s with task %s has no learned field or energy; use a symplectic model with "
                               "task=stepped, or a model such as hnn or node",
                               info->model, info->task);
    return covariates || !(info->input_count + info->parameter_count) ||
           error_set_input(error, "covariates is null, but the run has %zu inputs and %zu parameters",
                           info->input_count, info->parameter_count);
}

bool symsweep_compute_vector_field(symsweep_model *model, const double *states, const double *covariates,
                                   size_t count, double *derivatives, symsweep_error *error) {
    const symsweep_info *info = &model->info;
    Error cause = {};
    if (!api_guard_report(validate_request(info, covariates, &cause), &cause, error))
        return false;
    Evaluator *evaluator = evaluator_pool_acquire(model, error);
    if (!evaluator)
        return false;
    size_t covariate_count = info->input_count + info->parameter_count;
    if (model->settings.model.is_vector_field && !predictor_find_trajectory_model(evaluator->predictor))
        predictor_compute_field(evaluator->predictor, states, derivatives, count);
    else
        for (size_t k = 0; k < count; k += STATES_PER_TILE)
            differentiate_step(info, evaluator, states + k * info->dimension,
                               covariate_count ? covariates + k * covariate_count : nullptr,
                               count - k < STATES_PER_TILE ? count - k : STATES_PER_TILE,
                               derivatives + k * info->dimension);
    evaluator_pool_release(model, evaluator);
    return true;
}
