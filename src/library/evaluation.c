// Evaluates an open model, and its true system, on arrays of states.
#include "backends/tile.h"
#include "base/strings.h"
#include "data/trajectories.h"
#include "library/api_guard.h"
#include "library/evaluator_pool.h"

#include <math.h>
#include <string.h>

static_assert((Direction)SYMSWEEP_FORWARD == DIRECTION_FORWARD &&
                  (Direction)SYMSWEEP_INVERSE == DIRECTION_INVERSE,
              "symsweep_direction is cast to Direction");

// The operations up to OPERATION_JACOBIAN apply the learned step.
typedef enum {
    OPERATION_STEP,
    OPERATION_ROLLOUT,
    OPERATION_JACOBIAN,
    OPERATION_ENERGY,
    OPERATION_TRUE_STEP,
    OPERATION_TRUE_ENERGY,
} ModelOperation;

typedef struct {
    ModelOperation operation;
    const double *states;     // The shape is [count, dimension].
    const double *parameters; // The shape is [count, parameter_count].
    size_t count;
    double step;
    size_t step_count;
    Direction direction;
} EvaluationSpec;

static bool validate_spec(const symsweep_info *info, const EvaluationSpec *spec, Error *error) {
    ModelOperation operation = spec->operation;
    if (operation == OPERATION_ENERGY && !info->has_energy)
        return error_set_input(error, "%s with task %s has no learned energy", info->model, info->task);
    if ((operation == OPERATION_TRUE_ENERGY && !info->has_true_energy) ||
        (operation == OPERATION_TRUE_STEP && !info->has_true_map))
        return error_set_input(error, "the true %s of %s is not known",
                               operation == OPERATION_TRUE_STEP ? "map" : "energy", info->system);
    if (info->input_count || info->is_positions_only)
        return error_set_input(error,
                               "the run has %s, so a state does not determine its future; use predict "
                               "--along (predict_along in C and Python)",
                               info->input_count ? "inputs" : "no p columns");
    if (info->parameter_count && !spec->parameters)
        return error_set_input(error,
                               "the run has %zu parameter column%s; give the values with each state, to "
                               "predict in Python or symsweep_compute_rollout_at in C",
                               info->parameter_count, string_get_plural_suffix(info->parameter_count));
    if (!isfinite(spec->step))
        return error_set_input(error, "step is %g, but must be finite", spec->step);
    if (spec->direction != DIRECTION_FORWARD && spec->direction != DIRECTION_INVERSE)
        return error_set_input(error, "direction %d is not a symsweep_direction", (int)spec->direction);
    if (operation <= OPERATION_JACOBIAN && !info->any_step &&
        trajectories_exceeds_step_tolerance(spec->step, info->step))
        return error_set_input(
            error, "a map accepts only its own step, %g, not %g; train with task=stepped for other steps",
            info->step, spec->step);
    return true;
}

// The energy is the system's first invariant.
static void compute_true_energies(Evaluator *evaluator, const double *states, size_t count,
                                  double *energies) {
    System *system = evaluator->system;
    for (size_t first_index = 0; first_index < count; first_index += TILE) {
        size_t sample_count = tile_get_sample_count(first_index, count);
        system_compute_invariants(system, states + first_index * (size_t)system->dimension, sample_count,
                                  evaluator->invariants);
        for (size_t i = 0; i < sample_count; i++)
            energies[first_index + i] = evaluator->invariants[i * (size_t)system->invariant_count];
    }
}

static bool evaluate_model(symsweep_model *model, EvaluationSpec spec, double *output,
                           symsweep_error *error) {
    Error cause = {};
    if (!api_guard_report(validate_spec(&model->info, &spec, &cause), &cause, error))
        return false;
    if (spec.count == 0)
        return true;
    Evaluator *evaluator = evaluator_pool_acquire(model, error);
    if (!evaluator)
        return false;
    Predictor *predictor = evaluator->predictor;
    StepSizes steps = {.uniform = spec.step};
    size_t input_bytes = spec.count * model->info.dimension * sizeof *spec.states;
    switch (spec.operation) {
    case OPERATION_STEP:
        predictor_step(predictor, spec.states, steps, spec.direction, output, spec.count);
        break;
    case OPERATION_ROLLOUT:
        memmove(output, spec.states, input_bytes);
        predictor_compute_rollout(predictor,
                                  &(PredictorRollout){.orbit_count = spec.count,
                                                      .step_count = spec.step_count,
                                                      .orbit_stride = 1,
                                                      .point_stride = spec.count,
                                                      .uniform_step = spec.step,
                                                      .orbit_parameters = spec.parameters,
                                                      .direction = spec.direction},
                                  output);
        break;
    case OPERATION_JACOBIAN:
        predictor_compute_jacobians(predictor, spec.states, steps, output, spec.count);
        break;
    case OPERATION_ENERGY:
        predictor_compute_energy(predictor, spec.states, output, spec.count);
        break;
    case OPERATION_TRUE_STEP:
        memmove(output, spec.states, input_bytes);
        system_advance(evaluator->system, output, spec.count, spec.step);
        break;
    case OPERATION_TRUE_ENERGY:
        compute_true_energies(evaluator, spec.states, spec.count, output);
        break;
    }
    evaluator_pool_release(model, evaluator);
    return true;
}

bool symsweep_step(symsweep_model *model, const double *states, size_t count, double step, double *next,
                   symsweep_error *error) {
    EvaluationSpec spec = {.operation = OPERATION_STEP, .states = states, .count = count, .step = step};
    return evaluate_model(model, spec, next, error);
}

bool symsweep_step_back(symsweep_model *model, const double *states, size_t count, double step,
                        double *previous, symsweep_error *error) {
    EvaluationSpec spec = {.operation = OPERATION_STEP,
                           .states = states,
                           .count = count,
                           .step = step,
                           .direction = DIRECTION_INVERSE};
    return evaluate_model(model, spec, previous, error);
}

bool symsweep_compute_rollout(symsweep_model *model, const double *states, size_t count, double step,
                              size_t step_count, symsweep_direction direction, double *orbits,
                              symsweep_error *error) {
    return symsweep_compute_rollout_at(model, states, nullptr, count, step, step_count, direction, orbits,
                                       error);
}

bool symsweep_compute_rollout_at(symsweep_model *model, const double *states, const double *parameters,
                                 size_t count, double step, size_t step_count, symsweep_direction direction,
                                 double *orbits, symsweep_error *error) {
    EvaluationSpec spec = {.operation = OPERATION_ROLLOUT,
                           .states = states,
                           .parameters = parameters,
                           .count = count,
                           .step = step,
                           .step_count = step_count,
                           .direction = (Direction)direction};
    return evaluate_model(model, spec, orbits, error);
}

bool symsweep_jacobian(symsweep_model *model, const double *states, size_t count, double step,
                       double *jacobians, symsweep_error *error) {
    EvaluationSpec spec = {.operation = OPERATION_JACOBIAN, .states = states, .count = count, .step = step};
    return evaluate_model(model, spec, jacobians, error);
}

bool symsweep_energy(symsweep_model *model, const double *states, size_t count, double *energies,
                     symsweep_error *error) {
    EvaluationSpec spec = {.operation = OPERATION_ENERGY, .states = states, .count = count};
    return evaluate_model(model, spec, energies, error);
}

bool symsweep_true_step(symsweep_model *model, const double *states, size_t count, double step, double *next,
                        symsweep_error *error) {
    EvaluationSpec spec = {.operation = OPERATION_TRUE_STEP, .states = states, .count = count, .step = step};
    return evaluate_model(model, spec, next, error);
}

bool symsweep_true_energy(symsweep_model *model, const double *states, size_t count, double *energies,
                          symsweep_error *error) {
    EvaluationSpec spec = {.operation = OPERATION_TRUE_ENERGY, .states = states, .count = count};
    return evaluate_model(model, spec, energies, error);
}
