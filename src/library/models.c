// Opens and closes trained models. Every model is decoded from bytes that it keeps, so it needs no archive.
// The bytes are MODEL_SIGNATURE, a checksum of the rest, the run's summary row, its stored groups
// of arrays, and the arrays that evaluation needs.
#include "archive/array_codec.h"
#include "archive/columns.h"
#include "archive/missing_validation.h"
#include "archive/row_codec.h"
#include "base/strings.h"
#include "library/api_guard.h"
#include "library/archive_handle.h"
#include "library/training_range.h"
#include "models/resize.h"
#include "query/filter.h"
#include "settings/values.h"

#include <stdlib.h>

static constexpr char MODEL_SIGNATURE[] = "symsweep model 1";
// An encoded model that has this array, of one value, is resized to that number of sites.
static constexpr char SITE_COUNT_NAME[] = "site_count";

typedef struct {
    Arena scratch;
    const symsweep_archive *archive; // symsweep_model_open sets these two.
    size_t run_index;
    Bytes encoded;
    symsweep_model *model;
} OpenModelContext;

// The strings of the result are those of `row`.
static symsweep_info create_info(const SummaryRow *row, const Settings *settings) {
    const char **key_values = row->key_values;
    bool is_map = settings->shape.task == TASK_MAP;
    double step = is_map || !settings->rollout.orbit_count ? key_values_get_sample_step(key_values)
                                                           : settings->rollout.step;
    return (symsweep_info){.id = row->id,
                           .system = row_get_system_label(row),
                           .model = key_values[KEY_MODEL],
                           .task = key_values[KEY_TASK],
                           .seed = (double)settings->data.seed,
                           .train_mse = row->metrics[METRIC_TRAIN_MSE],
                           .dimension = (size_t)settings->shape.dimension,
                           .step = step,
                           .any_step = !is_map,
                           .positions = strtoull(key_values[KEY_N], nullptr, 10),
                           .validation_mse = row->metrics[METRIC_VALIDATION_MSE],
                           .has_energy_scale =
                               !settings->model.is_vector_field || settings->model.learns_hamiltonian};
}

static Bytes encode_model(Arena *arena, const SummaryRow *row, const Bytes *groups, ArrayList arrays) {
    Encoder body = {.arena = arena}, encoder = {.arena = arena};
    encoder_write_bytes(&body, row_encode(arena, row));
    for (ArrayGroup group = 0; group < ARRAY_GROUP_COUNT; group++)
        encoder_write_bytes(&body, groups[group]);
    array_list_append_encoded(&body, arrays);
    encoder_write_string(&encoder, MODEL_SIGNATURE);
    encoder_write_string(&encoder, id_hash_bytes(body.data, body.size).string);
    encoder_write_raw(&encoder, body.data, body.size);
    return encoder_get_bytes(&encoder);
}

static bool decode_row_and_arrays(Arena *arena, Bytes encoded, SummaryRow *row, Bytes *groups,
                                  ArrayList *arrays, Error *error) {
    Decoder decoder = {.remaining = encoded};
    if (!string_equals(decoder_read_string(&decoder), MODEL_SIGNATURE))
        return error_set_input(error, "the %zu bytes do not start with '%s'", encoded.size, MODEL_SIGNATURE);
    const char *checksum = decoder_read_string(&decoder), *unknown_column = nullptr;
    StringSet columns = column_create_name_set(arena);
    bool is_intact =
        string_equals(checksum, id_hash_bytes(decoder.remaining.data, decoder.remaining.size).string);
    Bytes encoded_row = decoder_read_bytes(&decoder);
    for (ArrayGroup group = 0; group < ARRAY_GROUP_COUNT; group++)
        groups[group] = decoder_read_bytes(&decoder);
    if (!is_intact || !row_decode(arena, &columns, encoded_row, row, &unknown_column) || !row_is_valid(row) ||
        decoder.has_failed || !array_list_decode(arena, decoder.remaining, arrays))
        return error_set_input(error, "the encoded model (%zu bytes) is damaged or truncated", encoded.size);
    return !unknown_column ||
           error_set_input(error, "the model has the unknown column '%.64s'; use symsweep %.64s",
                           unknown_column, row->version);
}

static bool resize_model(symsweep_model *model, const Array *site_count_array, Error *error) {
    double value = array_get_size(site_count_array) == 1 ? *site_count_array->values : 0;
    if (!(value >= 1 && value <= MAX_N))
        return error_set_input(error, "the number of sites must be from 1 to %d, not %g", MAX_N, value);
    Arena *arena = &model->arena;
    size_t site_count = (size_t)value;
    Array parameters = *model->parameters;
    if (!model_resize(arena, &model->settings.model, site_count, &model->settings.shape, &parameters, error))
        return false;
    Array range = training_range_resize(arena, model->training_range, site_count);
    model->parameters = arena_copy(arena, &parameters, 1, sizeof parameters);
    model->training_range = arena_copy(arena, &range, 1, sizeof range);
    model->info.dimension = 2 * site_count;
    model->info.positions = site_count;
    return true;
}

static bool decode_model(void *argument, Error *error) {
    OpenModelContext *context = argument;
    Arena arena = {};
    symsweep_model *model = context->model = ARENA_NEW(&arena, symsweep_model, 1);
    model->arena = arena;
    pthread_mutex_init(&model->mutex, nullptr);
    model->encoded = (Bytes){arena_copy(&model->arena, context->encoded.data, context->encoded.size, 1),
                             context->encoded.size};
    SummaryRow row = row_create_empty(&model->arena);
    ArrayList arrays = {};
    if (!decode_row_and_arrays(&model->arena, model->encoded, &row, model->groups, &arrays, error))
        return false;
    if (!settings_parse_stored(&model->arena, row.key_values, &model->settings, error))
        return error_add_context(error, "run %s", row.id);
    model->row = row;
    model->key_values = row.key_values;
    model->info = create_info(&row, &model->settings);
    model->info.is_positions_only = array_list_find(&arrays, "positions_only");
    model->parameters = array_list_find(&arrays, "parameters");
    model->parameter_range = array_list_find(&arrays, "parameter_range");
    model->training_range = array_list_find(&arrays, TRAINING_RANGE_NAME);
    size_t bound_count = 2 * model->info.dimension;
    if (!model->parameters || !model->training_range || array_get_size(model->training_range) != bound_count)
        return error_set_input(error, "run %s: the array '%s' is missing or malformed", row.id,
                               model->parameters ? TRAINING_RANGE_NAME : "parameters");
    const Array *site_count = array_list_find(&arrays, SITE_COUNT_NAME);
    if (site_count && !resize_model(model, site_count, error))
        return false;
    model->bounds = ARENA_NEW(&model->arena, double, array_get_size(model->training_range));
    return true;
}

static bool read_model(void *argument, Error *error) {
    OpenModelContext *context = argument;
    Arena *arena = &context->scratch;
    if (!archive_handle_validate_range(context->archive, context->run_index, 1, error))
        return false;
    const Archive *archive = context->archive->archive;
    const SummaryRow *row = &context->archive->summary.rows[context->run_index];
    if (row->status != RUN_FINISHED)
        return error_set_input(error, "run %s %s, so it has no model: %s", row->id,
                               run_status_names[row->status], row->reason);
    Settings settings = {};
    ArrayList run_arrays, dataset, arrays = {};
    if (!archive_complete_validation(archive, &row, 1, error) ||
        !settings_parse_stored(arena, row->key_values, &settings, error) ||
        !archive_read_arrays(archive, arena, row, ARRAY_GROUP_RUN, &run_arrays, error) ||
        !archive_read_arrays(archive, arena, row, ARRAY_GROUP_DATASET, &dataset, error))
        return error_add_context(error, "run %s", row->id);
    Bytes groups[ARRAY_GROUP_COUNT] = {[ARRAY_GROUP_RUN] = array_list_encode(arena, run_arrays),
                                       [ARRAY_GROUP_DATASET] = array_list_encode(arena, dataset)};
    if (!archive_read_encoded(archive, arena, row, ARRAY_GROUP_TRUE_ORBITS, &groups[ARRAY_GROUP_TRUE_ORBITS],
                              error))
        return error_add_context(error, "run %s", row->id);
    const Array *parameters = array_list_find(&run_arrays, "parameters");
    if (parameters)
        array_list_add(arena, &arrays, *parameters);
    static const char *const names[] = {"positions_only", "parameter_range"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const Array *array = array_list_find(&dataset, names[i]);
        if (array)
            array_list_add(arena, &arrays, *array);
    }
    array_list_add(arena, &arrays, training_range_compute(arena, &settings, &dataset));
    context->encoded = encode_model(arena, row, groups, arrays);
    return true;
}

symsweep_model *symsweep_model_open(const symsweep_archive *archive, size_t run, symsweep_error *error) {
    OpenModelContext context = {.archive = archive, .run_index = run};
    symsweep_model *model = api_guard_call_locked(read_model, &context, error)
                                ? symsweep_model_decode(context.encoded.data, context.encoded.size, error)
                                : nullptr;
    arena_free(&context.scratch);
    return model;
}

const void *symsweep_model_get_bytes(const symsweep_model *model, size_t *size) {
    *size = model->encoded.size;
    return model->encoded.data;
}

symsweep_model *symsweep_model_decode(const void *bytes, size_t size, symsweep_error *error) {
    OpenModelContext context = {.encoded = {bytes, size}};
    Evaluator *evaluator = api_guard_call(decode_model, &context, error)
                               ? evaluator_pool_acquire(context.model, error)
                               : nullptr;
    symsweep_model *model = context.model;
    if (!evaluator) {
        symsweep_model_close(model);
        return nullptr;
    }
    model->info.has_energy = predictor_get_model(evaluator->predictor)->has_energy;
    model->info.has_vector_field = model->info.has_energy || model->settings.model.is_vector_field;
    model->info.has_true_energy = evaluator->system && evaluator->system->invariant_count > 0;
    model->info.has_true_map = evaluator->system != nullptr;
    const TrajectoryModel *fitted = predictor_find_trajectory_model(evaluator->predictor);
    if (fitted) {
        model->info.input_count = (size_t)fitted->shape.input_count;
        model->info.parameter_count = (size_t)fitted->shape.parameter_count;
    }
    training_range_set_bounds(model, evaluator->predictor);
    evaluator_pool_release(model, evaluator);
    return model;
}

typedef struct {
    Arena scratch;
    Bytes encoded;
    double site_count;
} ResizeContext;

// Replaces `encoded` by the same model with the array SITE_COUNT_NAME.
static bool encode_site_count(void *argument, Error *error) {
    ResizeContext *context = argument;
    Arena *arena = &context->scratch;
    SummaryRow row = {};
    ArrayList stored_arrays = {}, arrays = {};
    Bytes groups[ARRAY_GROUP_COUNT] = {};
    if (!decode_row_and_arrays(arena, context->encoded, &row, groups, &stored_arrays, error))
        return false;
    for (size_t i = 0; i < stored_arrays.count; i++)
        if (!string_equals(stored_arrays.items[i].name, SITE_COUNT_NAME))
            array_list_add(arena, &arrays, stored_arrays.items[i]);
    array_list_add(arena, &arrays,
                   (Array){.name = SITE_COUNT_NAME, .rank = 1, .shape = {1}, .values = &context->site_count});
    context->encoded = encode_model(arena, &row, groups, arrays);
    return true;
}

symsweep_model *symsweep_model_resize(const symsweep_model *model, size_t site_count, symsweep_error *error) {
    ResizeContext context = {.encoded = model->encoded, .site_count = (double)site_count};
    symsweep_model *resized = api_guard_call(encode_site_count, &context, error)
                                  ? symsweep_model_decode(context.encoded.data, context.encoded.size, error)
                                  : nullptr;
    arena_free(&context.scratch);
    return resized;
}

symsweep_model *symsweep_model_load(const char *path, const char *const *filters, symsweep_error *error) {
    return symsweep_model_load_by(path, filters, nullptr, nullptr, error);
}

symsweep_model *symsweep_model_load_by(const char *path, const char *const *filters, const char *metric,
                                       symsweep_choice *choice, symsweep_error *error) {
    symsweep_archive *archive = symsweep_archive_open(path, error);
    symsweep_choice ignored_choice;
    choice = choice ? choice : &ignored_choice;
    symsweep_model *model = archive && symsweep_select_best_by(archive, filters, metric, choice, error)
                                ? symsweep_model_open(archive, choice->run, error)
                                : nullptr;
    symsweep_archive_close(archive);
    return model;
}

void symsweep_model_close(symsweep_model *model) {
    if (!model)
        return;
    evaluator_pool_free(model);
    pthread_mutex_destroy(&model->mutex);
    api_free_handle_arena(model->arena);
}

const symsweep_info *symsweep_model_info(const symsweep_model *model) {
    return &model->info;
}
