#include "settings/resolve.h"

#include "base/strings.h"
#include "data/box.h"
#include "data/recording.h"
#include "models/formula_model.h"
#include "settings/key_rules.h"
#include "shooting/series.h"
#include "symbolic/user_terms.h"
#include "train/trainer.h"

static const char *replace_null(const char *string) {
    return string ? string : "";
}

static void copy_canonical_expressions(const SourceInfo *source, const char **key_values) {
    key_values[KEY_HAMILTONIAN] = replace_null(source->canonical.system.hamiltonian);
    key_values[KEY_CONSTANTS] = replace_null(source->canonical.system.constants);
    key_values[KEY_WHERE] = replace_null(source->canonical.system.where);
    key_values[KEY_INVARIANTS] = replace_null(source->canonical.system.invariants);
}

// A run stores only the constants of its Hamiltonian, so the terms receive the values of theirs.
static bool canonicalise_terms(Arena *arena, const char **key_values, Error *error) {
    if (!*key_values[KEY_TERMS])
        return true;
    key_values[KEY_TERMS] =
        user_terms_canonicalise(arena, key_values[KEY_TERMS], key_values[KEY_CONSTANTS], error);
    return key_values[KEY_TERMS] || key_add_error_context(KEY_TERMS, error);
}

// The task is chosen before the other keys are resolved, because rows above its own depend on it.
static Task choose_task(const KeyContext *context, const ModelShape *shape) {
    const char *requested = context->key_values[KEY_TASK];
    if (*requested)
        return (Task)name_table_find(NAME_TABLE(task_names), requested);
    Task task = model_spec_get_default_task(context->model, shape);
    return task != TASK_COUNT ? task : context->source->default_task;
}

static bool validate_task(const KeyContext *context, Key cause, Error *error) {
    const char *reason = context->source->unsupported_reason[context->task];
    if (!reason)
        return true;
    error_set_input(error, "%.64s on %.64s, with task %s: %s", context->model->name,
                    key_values_get_system_label(context->key_values), task_names[context->task], reason);
    return key_add_error_context(cause, error);
}

// The canonical form of a box depends on the system's size, so key_parse cannot compute it.
static bool canonicalise_box(const KeyContext *context, const char **key_values, Key key, Error *error) {
    if (!*key_values[key] || !key_table[key].applies(context))
        return true;
    key_values[key] = box_canonicalise(context->arena, key_values[key], context->source->n, error);
    return key_values[key] || key_add_error_context(key, error);
}

static const char *format_budget_default(const KeyContext *context, KeyField field) {
    const void *member = (const char *)key_context_get_budget_defaults(context) + field.offset;
    switch (field.type) {
    case KEY_FIELD_INT:
        return string_format_number(context->arena, *(const int *)member);
    case KEY_FIELD_SIZE:
        return string_format_number(context->arena, (double)*(const size_t *)member);
    case KEY_FIELD_DOUBLE:
        return string_format_number(context->arena, *(const double *)member);
    default: // TrainingDefaults holds only numbers and strings
        return *(const char *const *)member;
    }
}

static const char *resolve_key(const KeyContext *context, Key key) {
    const KeyInfo *info = &key_table[key];
    if (info->applies && !info->applies(context))
        return "";
    if (*context->key_values[key] && !(info->is_fixed && info->is_fixed(context)))
        return context->key_values[key];
    if (info->compute_default)
        return info->compute_default(context);
    if (info->budget_field.type != KEY_FIELD_NONE)
        return format_budget_default(context, info->budget_field);
    return replace_null(info->default_value);
}

static bool validate_sample_count(const DataSpec *data, Error *error) {
    if (data->orbit_count * data->point_count <= MAX_SAMPLES)
        return true;
    error_set_input(error, "%zu orbits of %zu points exceed the limit of %d samples", data->orbit_count,
                    data->point_count, MAX_SAMPLES);
    return key_add_error_context(KEY_ORBITS, error);
}

static bool validate_rollout_size(const KeyContext *context, const RolloutSpec *rollout, Error *error) {
    if ((double)rollout->orbit_count * (double)rollout->step_count * context->source->dimension <=
        MAX_ROLLOUT_VALUES)
        return true;
    error_set_input(error, "rollouts of %zu orbits and %zu steps on %.64s exceed the limit of %d numbers",
                    rollout->orbit_count, rollout->step_count,
                    key_values_get_system_label(context->key_values), MAX_ROLLOUT_VALUES);
    return key_add_error_context(KEY_ROLLOUT_STEPS, error);
}

static bool validate_column_roles(const ModelSpec *model, const Recording *recording, Error *error) {
    int count = recording ? recording->input_count + recording->parameter_count : 0;
    if (model->create_equations)
        return count <= MAX_SHOOTING_COVARIATES ||
               error_set_input(error, "the data have %d input and parameter columns; the limit is %d", count,
                               MAX_SHOOTING_COVARIATES);
    return count == 0 || error_set_input(error,
                                         "the data have %s columns, which only hnn:mechanical and "
                                         "hnn:general can use, or formula with task=field; to "
                                         "skip a column, name it _ in the key columns",
                                         recording->input_count ? "input" : "parameter");
}

static bool validate_recorded_library(const KeyContext *context, const ModelShape *shape, Error *error) {
    if (!context->model->is_formula || !context->model->create_equations)
        return true;
    const Recording *recording = context->source->canonical.recording;
    int n = shape->dimension / 2;
    SeriesShape columns = {.n = n,
                           .input_count = recording->input_count,
                           .parameter_count = recording->parameter_count,
                           .output_count = recording->is_positions_only ? n : 2 * n};
    // The validation reads only which frequencies are 0, as the periods are.
    TermLibrarySpec spec =
        formula_model_get_recorded_spec(context->model, shape, &columns, recording->periods);
    return term_library_validate(&spec, error);
}

static bool validate_model(const KeyContext *context, const ModelShape *shape, Error *error) {
    if (validate_column_roles(context->model, context->source->canonical.recording, error) &&
        model_spec_validate(context->model, shape, error) && validate_recorded_library(context, shape, error))
        return true;
    if (key_get_from_error(error, KEY_MODEL) == KEY_TERMS)
        return false;
    error_add_context(error, "%.64s on %.64s", context->model->name,
                      key_values_get_system_label(context->key_values));
    return key_add_error_context(KEY_MODEL, error);
}

bool resolve_run(Arena *arena, const SourceInfo *source, const char **key_values, Error *error) {
    ModelSpec model;
    if (!model_spec_parse(arena, key_values[KEY_MODEL], &model, error))
        return key_add_error_context(KEY_MODEL, error);
    key_values[KEY_MODEL] = model.name;
    if (!canonicalise_terms(arena, key_values, error))
        return false;
    copy_canonical_expressions(source, key_values);

    Key task_cause = *key_values[KEY_TASK] ? KEY_TASK : KEY_MODEL;
    KeyContext context = {.arena = arena, .source = source, .model = &model, .key_values = key_values};
    ModelShape shape = {.dimension = source->dimension, .is_recorded = source->canonical.recording};
    context.task = shape.task = choose_task(&context, &shape);
    if (shape.is_recorded)
        model_spec_apply_shape(&model, &shape);
    if (!canonicalise_box(&context, key_values, KEY_Q_BOX, error) ||
        !canonicalise_box(&context, key_values, KEY_P_BOX, error))
        return false;
    for (Key key = 0; key < KEY_COUNT; key++)
        key_values[key] = resolve_key(&context, key);

    Settings settings;
    if (!settings_parse_fields(key_values, &settings, error))
        return false;
    settings.shape.is_lattice = source->is_lattice;
    size_t train_count = dataset_count_train_samples(&source->canonical, &settings.data);
    if (!validate_task(&context, task_cause, error) || !validate_sample_count(&settings.data, error) ||
        !validate_rollout_size(&context, &settings.rollout, error) ||
        !validate_model(&context, &settings.shape, error))
        return false;
    // A batch of all samples is equivalent to no batches, so both must have the same id.
    if (settings.training.batch_size >= train_count)
        key_values[KEY_BATCH] = "0";
    key_values[KEY_OPTIMISER_REVISION] = trainer_format_revisions(arena, &settings.training);
    return true;
}
