#include "settings/key_rules.h"

#include "base/strings.h"
#include "data/angles.h"
#include "data/recording.h"

#include <math.h>

const TrainingDefaults *key_context_get_budget_defaults(const KeyContext *context) {
    const Budget *budget =
        &budget_table[name_table_find(NAME_TABLE(budget_table), context->key_values[KEY_BUDGET])];
    return context->model->is_vector_field ? &budget->fields : &budget->maps;
}

bool key_never_applies(const KeyContext *) {
    return false;
}

bool key_is_user_system(const KeyContext *context) {
    return !*context->key_values[KEY_SYSTEM];
}

bool key_is_recorded(const KeyContext *context) {
    return context->source->canonical.recording;
}

bool key_has_angles(const KeyContext *context) {
    return *key_compute_angles(context);
}

bool key_is_simulated(const KeyContext *context) {
    return !key_is_recorded(context);
}

bool key_samples_orbits(const KeyContext *context) {
    return key_is_simulated(context) && context->task == TASK_FIELD;
}

bool key_samples_pairs(const KeyContext *context) {
    return key_is_simulated(context) && context->task != TASK_FIELD;
}

bool key_uses_pairs(const KeyContext *context) {
    return !key_samples_orbits(context);
}

bool key_has_fixed_time(const KeyContext *context) {
    return context->source->is_time_fixed;
}

bool key_has_q_box(const KeyContext *context) {
    return context->source->q_box;
}

bool key_has_p_box(const KeyContext *context) {
    return context->source->p_box;
}

bool key_is_trained(const KeyContext *context) {
    return context->model->is_trained;
}

bool key_is_formula(const KeyContext *context) {
    return context->model->is_formula;
}

bool key_fits_trajectories(const KeyContext *context) {
    return context->model->create_equations;
}

bool key_has_budget(const KeyContext *context) {
    return key_is_trained(context) || key_fits_trajectories(context);
}

bool key_is_symplectic_network(const KeyContext *context) {
    return key_is_trained(context) && context->model->is_symplectic && !context->model->is_vector_field;
}

bool key_uses_adam(const KeyContext *context) {
    return key_values_get_number(context->key_values, KEY_ADAM) > 0;
}

bool key_uses_hidden(const KeyContext *context) {
    return context->model->uses_hidden;
}

bool key_ignores_init(const KeyContext *context) {
    int init = name_table_find(NAME_TABLE(init_names), context->key_values[KEY_INIT]);
    return init < 0 || !model_spec_uses_init(context->model, (InitScheme)init);
}

bool key_has_orbits(const KeyContext *context) {
    return context->source->has_orbits;
}

bool key_has_rollouts(const KeyContext *context) {
    return key_values_get_number(context->key_values, KEY_ROLLOUT_ORBITS) > 0;
}

bool key_has_fixed_rollout_step(const KeyContext *context) {
    return key_is_recorded(context) || context->task == TASK_MAP;
}

const char *key_compute_angles(const KeyContext *context) {
    return angles_format(context->arena, context->source->canonical.recording->periods, context->source->n);
}

const char *key_compute_name(const KeyContext *context) {
    return key_is_recorded(context) ? basename(context->key_values[KEY_DATA])
                                    : context->key_values[KEY_HAMILTONIAN];
}

const char *key_compute_final_learning_rate(const KeyContext *context) {
    double rate = key_values_get_number(context->key_values, KEY_LEARNING_RATE);
    double final_rate = key_context_get_budget_defaults(context)->final_learning_rate;
    return string_format_number(context->arena, final_rate > 0 ? fmin(rate, final_rate) : rate);
}

const char *key_compute_batch(const KeyContext *context) {
    size_t batch_size = context->task == TASK_FIELD ? context->source->field_batch_size
                                                    : key_context_get_budget_defaults(context)->batch;
    return string_format_number(context->arena, (double)batch_size);
}

const char *key_compute_task(const KeyContext *context) {
    return task_names[context->task];
}

const char *key_compute_time(const KeyContext *context) {
    const SourceInfo *source = context->source;
    return string_format_number(context->arena,
                                context->task == TASK_STEPPED ? source->max_step : source->map_time);
}

const char *key_compute_q_box(const KeyContext *context) {
    return context->source->q_box;
}

const char *key_compute_p_box(const KeyContext *context) {
    return context->source->p_box;
}

const char *key_compute_train(const KeyContext *context) {
    return context->source->n < 3 ? "1000" : "2000";
}

const char *key_compute_hidden(const KeyContext *context) {
    if (context->model->default_hidden)
        return context->model->default_hidden;
    return key_context_get_budget_defaults(context)->hidden[budget_get_size_class(context->source->n)];
}

const char *key_compute_rollout_step(const KeyContext *context) {
    return string_format_number(context->arena, key_values_get_sample_step(context->key_values));
}

const char *key_compute_rollout_from(const KeyContext *context) {
    return rollout_start_names[context->source->rollout_start];
}

const char *key_compute_n(const KeyContext *context) {
    return string_format_number(context->arena, context->source->n);
}

const char *key_compute_depth(const KeyContext *context) {
    return string_format_number(context->arena, context->model->depth);
}

const char *key_compute_family(const KeyContext *context) {
    return context->model->family;
}

const char *key_compute_dimension(const KeyContext *context) {
    return string_format_number(context->arena, context->source->dimension);
}

const char *key_compute_system_revision(const KeyContext *context) {
    return string_format_number(context->arena, context->source->revision);
}

const char *key_compute_model_revision(const KeyContext *context) {
    return model_spec_format_revisions(context->arena, context->model);
}
