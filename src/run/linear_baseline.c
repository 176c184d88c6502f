#include "run/linear_baseline.h"

#include "data/recording.h"
#include "train/problem.h"

Predictor *linear_baseline_create(Arena *arena, const Settings *settings, const Dataset *dataset) {
    Error error;
    ModelSpec *linear = ARENA_NEW(arena, ModelSpec, 1);
    ProblemSpec spec = {
        .model = {.spec = linear,
                  .shape = {.dimension = dataset->dimension,
                            .task = settings->source.recording->is_uniform ? TASK_MAP : TASK_STEPPED,
                            .is_recorded = true}},
        .norm = 2,
        .thread_count = 1};
    if (!model_spec_parse(arena, "linear", linear, &error) ||
        !model_spec_validate(linear, &spec.model.shape, &error))
        return nullptr;
    Problem problem = problem_create(arena, &spec, dataset);
    return predictor_create(arena, &spec.model, problem.parameters, problem.model->layout.parameter_count,
                            &error);
}
