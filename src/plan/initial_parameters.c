#include "plan/initial_parameters.h"

#include "archive/archive.h"
#include "base/finite.h"
#include "base/strings.h"
#include "models/model.h"
#include "models/normalisation.h"
#include "readers/reader_spec.h"

// The same layout gives another function if one of these differs.
static const Key model_keys[] = {KEY_MODEL, KEY_DIMENSION, KEY_HIDDEN, KEY_SYMMETRY, KEY_MODEL_REVISION};

static const char *get_key_value(const char *const *key_values, Key key) {
    return *key_values[key] || !key_table[key].omitted_value ? key_values[key] : key_table[key].omitted_value;
}

static bool validate_same_model(const SummaryRow *row, const char *const *key_values, Error *error) {
    for (size_t i = 0; i < COUNT_OF(model_keys); i++) {
        const char *stored = get_key_value(row->key_values, model_keys[i]),
                   *requested = get_key_value(key_values, model_keys[i]);
        if (!string_equals(stored, requested))
            return error_set_input(error, "the parameters of run %s do not fit: its %s is %.64s, not %.64s",
                                   row->id, key_table[model_keys[i]].name, stored, requested);
    }
    return true;
}

static bool read_from_archive(const Archive *archive, Arena *arena, const char *path, const char *id,
                              const char *const *key_values, Array *parameters, Error *error) {
    const SummaryRow *row = archive_find_run(archive, id);
    if (!row)
        return error_set_input(error, "%s has no run with the id '%s'", path, id);
    if (row->status != RUN_FINISHED)
        return error_set_input(error, "run %s has %s", id, row->status == RUN_FAILED ? "failed" : "diverged");
    ArrayList arrays;
    if (!validate_same_model(row, key_values, error) ||
        !archive_read_arrays(archive, arena, row, ARRAY_GROUP_RUN, &arrays, error))
        return false;
    const Array *stored = array_list_find(&arrays, "parameters");
    if (!stored || !stored->attribute_value || !are_all_finite(stored->values, array_get_size(stored)))
        return error_set_input(error, "run %s has no array 'parameters' with a layout and finite values", id);
    *parameters = *stored;
    return true;
}

static bool read_stored_parameters(Arena *arena, const char *const *key_values, Array *parameters,
                                   Error *error) {
    const char *value = key_values[KEY_INIT_FROM], *colon = strrchr(value, ':');
    if (!colon || colon == value || !colon[1])
        return error_set_input(error, "expected ARCHIVE:ID, such as results.h5:0123456789abcdef, not '%s'",
                               value);
    const char *path = reader_expand_path(arena, string_trim(arena, value, (size_t)(colon - value)));
    Archive *archive = archive_open(arena, path, error);
    bool ok = archive && read_from_archive(archive, arena, path, colon + 1, key_values, parameters, error);
    archive_close(archive);
    return ok;
}

// A model that was trained in a built-in system's own units has no normalisation, so it gets the identity.
static bool convert_parameters(Arena *scratch, const Array *stored, const Model *model, double *parameters,
                               Error *error) {
    ParameterLayout layout = model->layout;
    size_t stored_count = array_get_size(stored);
    if (model->normalisation && stored_count == model->normalisation->offset) {
        normalisation_set_identity(parameters + stored_count, (size_t)model->dimension);
        layout.tensor_count--;
        layout.parameter_count = stored_count;
    }
    if (stored_count != layout.parameter_count ||
        !string_equals(stored->attribute_value, layout_format_json(scratch, &layout)))
        return error_set_input(error,
                               "the %zu stored parameters do not fit the %zu of the model on this system: "
                               "their tensors differ",
                               stored_count, model->layout.parameter_count);
    memcpy(parameters, stored->values, stored_count * sizeof *parameters);
    return true;
}

static bool attach_parameters(InputFiles *files, Arena *scratch, const char **key_values, Error *error) {
    Settings settings;
    if (!settings_parse(scratch, key_values, nullptr, &settings, error))
        return false;
    if (!settings.model.is_trained || settings.model.is_formula)
        return error_set_input(error, "%.64s is not trained by gradient steps from initial parameters",
                               settings.model.name);
    ModelConfig config = {.spec = &settings.model, .shape = settings.shape, .is_dry_run = true};
    const Model *model = model_create(scratch, &config, BACKEND_GENERIC);
    const char *options = layout_format_json(scratch, &model->layout);
    for (size_t i = 0; i < COUNT_OF(model_keys); i++)
        options = arena_printf(scratch, "%s\n%s", options, key_values[model_keys[i]]);
    Attachment *attachment = input_files_get_attachment(files, key_values[KEY_INIT_FROM], options);
    if (!attachment->bytes) {
        Array stored = {};
        size_t count = model->layout.parameter_count;
        double *parameters = ARENA_NEW(files->arena, double, count);
        if (!read_stored_parameters(scratch, key_values, &stored, error) ||
            !convert_parameters(scratch, &stored, model, parameters, error))
            return false;
        size_t size = count * sizeof *parameters;
        *attachment =
            (Attachment){.hash = id_hash_bytes(parameters, size), .size = size, .bytes = parameters};
    }
    key_values[KEY_INIT_HASH] = attachment->hash.string;
    return true;
}

bool initial_parameters_attach(InputFiles *files, const char **key_values, Error *error) {
    Arena scratch = {};
    bool ok = !*key_values[KEY_INIT_FROM] || attach_parameters(files, &scratch, key_values, error);
    arena_free(&scratch);
    return ok;
}
