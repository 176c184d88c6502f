#include "library/evaluator_pool.h"

#include "library/api_guard.h"
#include "settings/model_config.h"

typedef struct {
    const symsweep_model *model;
    Evaluator *evaluator;
} CreateEvaluatorContext;

static bool create_evaluator(void *argument, Error *error) {
    CreateEvaluatorContext *context = argument;
    const symsweep_model *model = context->model;
    Arena arena = {};
    Evaluator *evaluator = context->evaluator = ARENA_NEW(&arena, Evaluator, 1);
    evaluator->arena = arena;
    const DataSource *source = source_create(&evaluator->arena, &model->settings.source, error);
    if (!source)
        return false;
    bool is_resized = model->settings.shape.is_resized;
    evaluator->system = is_resized ? nullptr : source->system;
    if (!is_resized && source->dimension != model->settings.shape.dimension)
        return error_set_input(error, "the run has dimension %d, but its system has %d",
                               model->settings.shape.dimension, source->dimension);
    if (evaluator->system)
        evaluator->invariants =
            ARENA_NEW(&evaluator->arena, double, TILE *(size_t)evaluator->system->invariant_count);
    evaluator->states = arena_allocate(&evaluator->arena, TILE, model->info.dimension * sizeof(double));
    ModelConfig model_config = settings_get_model_config(&model->settings, evaluator->system);
    evaluator->predictor = predictor_create(&evaluator->arena, &model_config, model->parameters->values,
                                            array_get_size(model->parameters), error);
    evaluator->stepped_predictor = evaluator->predictor;
    if (evaluator->predictor && model->settings.model.is_formula && !model->info.any_step) {
        model_config.shape.task = TASK_STEPPED;
        evaluator->stepped_predictor =
            predictor_create(&evaluator->arena, &model_config, model->parameters->values,
                             array_get_size(model->parameters), error);
    }
    return evaluator->stepped_predictor;
}

Evaluator *evaluator_pool_acquire(symsweep_model *model, symsweep_error *error) {
    pthread_mutex_lock(&model->mutex);
    CreateEvaluatorContext context = {.model = model, .evaluator = model->idle_evaluators};
    if (model->idle_evaluators)
        model->idle_evaluators = model->idle_evaluators->next;
    pthread_mutex_unlock(&model->mutex);
    if (context.evaluator || api_guard_call(create_evaluator, &context, error))
        return context.evaluator;
    if (context.evaluator)
        api_free_handle_arena(context.evaluator->arena);
    return nullptr;
}

void evaluator_pool_release(symsweep_model *model, Evaluator *evaluator) {
    pthread_mutex_lock(&model->mutex);
    evaluator->next = model->idle_evaluators;
    model->idle_evaluators = evaluator;
    pthread_mutex_unlock(&model->mutex);
}

void evaluator_pool_free(symsweep_model *model) {
    while (model->idle_evaluators) {
        Evaluator *evaluator = model->idle_evaluators;
        model->idle_evaluators = evaluator->next;
        api_free_handle_arena(evaluator->arena);
    }
}
