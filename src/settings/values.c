#include "settings/values.h"

#include "base/strings.h"
#include "data/angles.h"
#include "data/recording.h"
#include "settings/hidden_sizes.h"
#include "systems/builtins.h"

#include <stdlib.h>

// Returns whether the run is on a user's Hamiltonian and follows its units, as runs of 0.1.0 do not.
static bool is_scaled_hamiltonian(const char *const *key_values) {
    return *key_values[KEY_HAMILTONIAN] && !string_equals(key_values[KEY_SYSTEM_REVISION], "1");
}

SourceSpec settings_parse_source(const char *const *key_values, const Recording *recording) {
    if (!*key_values[KEY_HAMILTONIAN])
        return (SourceSpec){.system.builtin = *key_values[KEY_SYSTEM] ? key_values[KEY_SYSTEM] : nullptr,
                            .recording = recording};
    bool is_scaled = is_scaled_hamiltonian(key_values);
    return (SourceSpec){.system = {.hamiltonian = key_values[KEY_HAMILTONIAN],
                                   .constants = key_values[KEY_CONSTANTS],
                                   .where = key_values[KEY_WHERE],
                                   .invariants = key_values[KEY_INVARIANTS],
                                   .is_first_revision = !is_scaled},
                        .q_box = is_scaled ? key_values[KEY_Q_BOX] : nullptr,
                        .p_box = is_scaled ? key_values[KEY_P_BOX] : nullptr};
}

// Sets `integer` to the index of `value` if the key has choices, and otherwise to the number in `value`.
static bool parse_integer(const KeyInfo *key, const char *value, size_t *integer, Error *error) {
    if (!key->choices.count) {
        *integer = strtoull(value, nullptr, 10);
        return true;
    }
    int index = name_table_lookup(key->choices, value, key->choice_category, error);
    *integer = (size_t)index;
    return index >= 0;
}

// Stores `value` in the member of `settings` that `key` names, if any.
static bool parse_field(const KeyInfo *key, const char *value, Settings *settings, Error *error) {
    void *member = (char *)settings + key->field.offset;
    size_t integer = 0;
    switch (key->field.type) {
    case KEY_FIELD_NONE:
        return true;
    case KEY_FIELD_INT:
        if (!parse_integer(key, value, &integer, error))
            return false;
        *(int *)member = (int)integer;
        return true;
    case KEY_FIELD_SIZE:
        return parse_integer(key, value, member, error);
    case KEY_FIELD_DOUBLE:
        *(double *)member = strtod(value, nullptr);
        return true;
    case KEY_FIELD_STRING:
        *(const char **)member = value;
        return true;
    case KEY_FIELD_HIDDEN_SIZES:
        return hidden_sizes_parse(value, member, error);
    }
    unreachable();
}

bool settings_parse_fields(const char *const *key_values, Settings *settings, Error *error) {
    *settings = (Settings){};
    if (!*key_values[KEY_TASK])
        return error_set_input(error, "task: a value is missing");
    for (Key key = 0; key < KEY_COUNT; key++) {
        const KeyInfo *info = &key_table[key];
        const char *value = *key_values[key] ? key_values[key] : info->omitted_value;
        if (value && !parse_field(info, value, settings, error))
            return false;
    }
    settings->shape.task = settings->data.task;
    settings->shape.is_recorded = *key_values[KEY_DATA_HASH];
    settings->shape.is_user_hamiltonian = is_scaled_hamiltonian(key_values);
    settings->training.seed = settings->data.seed;
    return true;
}

// Sets `bytes` to the content with the given `hash`. Leaves it unchanged if `attachments` is null or `hash`
// is "".
static bool find_attachment(const Attachments *attachments, const char *hash, const void **bytes,
                            Error *error) {
    if (!attachments || !*hash)
        return true;
    for (size_t i = 0; i < attachments->count; i++) {
        if (string_equals(attachments->items[i].hash.string, hash)) {
            *bytes = attachments->items[i].bytes;
            return true;
        }
    }
    return error_set_failure(error, "this rank has not received the input file with hash %s", hash);
}

// Returns a recording without rows, which is enough to describe a stored model, or null on an error.
static const Recording *create_empty_recording(Arena *arena, const Settings *settings, const char *angles,
                                               Error *error) {
    Recording *recording = ARENA_NEW(arena, Recording, 1);
    recording->dimension = settings->shape.dimension;
    recording->is_uniform = true;
    recording->step = recording->max_step = settings->data.time;
    int position_count = recording_get_position_count(recording);
    return angles_parse(angles, position_count < MAX_N ? position_count : MAX_N, recording->periods, error)
               ? recording
               : nullptr;
}

static RolloutStart parse_rollout_start(const char *value, const double *given_states) {
    if (given_states)
        return ROLLOUT_START_GIVEN;
    int index = name_table_find(NAME_TABLE(rollout_start_names), value);
    return index < 0 ? ROLLOUT_START_TEST : (RolloutStart)index;
}

bool settings_parse(Arena *arena, const char *const *key_values, const Attachments *attachments,
                    Settings *settings, Error *error) {
    const void *recording = nullptr, *given_states = nullptr, *initial_parameters = nullptr;
    if (!find_attachment(attachments, key_values[KEY_DATA_HASH], &recording, error) ||
        !find_attachment(attachments, key_values[KEY_STARTS_HASH], &given_states, error) ||
        !find_attachment(attachments, key_values[KEY_INIT_HASH], &initial_parameters, error) ||
        !settings_parse_fields(key_values, settings, error))
        return false;
    if (!recording && settings->shape.is_recorded) {
        recording = create_empty_recording(arena, settings, key_values[KEY_ANGLES], error);
        if (!recording)
            return false;
    }
    settings->source = settings_parse_source(key_values, recording);
    settings->rollout.start = parse_rollout_start(key_values[KEY_ROLLOUT_FROM], given_states);
    settings->rollout.given_states = given_states;
    settings->training.initial_parameters = initial_parameters;
    if (*key_values[KEY_SYSTEM]) {
        int n = 0;
        const Builtin *builtin = builtin_parse(arena, key_values[KEY_SYSTEM], &n, error);
        if (!builtin)
            return false;
        settings->shape.is_lattice = builtin->on_site;
    }
    if (!model_spec_parse(arena, key_values[KEY_MODEL], &settings->model, error))
        return false;
    model_spec_apply_shape(&settings->model, &settings->shape);
    return true;
}

bool settings_parse_stored(Arena *arena, const char *const *key_values, Settings *settings, Error *error) {
    for (Key key = 0; key < KEY_COUNT; key++) {
        if ((*key_values[key] || key == KEY_DIMENSION) &&
            !key_parse(arena, &key_table[key], key_values[key], error))
            return error_add_context(error, "%s", key_table[key].name);
    }
    if (!settings_parse(arena, key_values, nullptr, settings, error) ||
        !model_spec_validate(&settings->model, &settings->shape, error))
        return false;
    return string_equals(model_spec_format_revisions(arena, &settings->model),
                         key_values[KEY_MODEL_REVISION]) ||
           error_set_input(error,
                           "model_revision '%s' is not that of this version; use the symsweep in the run's "
                           "column 'version', or train the run again",
                           key_values[KEY_MODEL_REVISION]);
}
