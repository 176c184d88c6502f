// Defines key_table from key_rows.h, and the macros that the rows use.
#include "settings/hidden_sizes.h"
#include "settings/key_rules.h"
#include "settings/settings.h"
#include "symbolic/user_terms.h"

#include <float.h>
#include <strings.h>

const char *const task_names[TASK_COUNT] = {"map", "stepped", "field"};
const char *const init_names[INIT_COUNT] = {"standard", "near-parabolic", "near-identity"};
static const char *const symmetry_names[SYMMETRY_COUNT] = {"none", "reversible"};
static const char *const search_names[SEARCH_AUTO] = {"grid", "halving"};
const char *const rollout_start_names[ROLLOUT_START_GIVEN] = {"sublevel", "test"};

static const char *canonicalise_system(Arena *arena, const char *string, Error *error) {
    Arena scratch = {};
    SourceInfo info;
    const char *name = source_describe(&scratch, &(SourceSpec){.system.builtin = string}, &info, error)
                           ? arena_printf(arena, "%s", info.canonical.system.builtin)
                           : nullptr;
    arena_free(&scratch);
    return name;
}

static const char *canonicalise_model(Arena *arena, const char *string, Error *error) {
    if (strcasecmp(string, AUTO_MODEL_NAME) == 0)
        return AUTO_MODEL_NAME;
    ModelSpec spec;
    return model_spec_parse(arena, string, &spec, error) ? spec.name : nullptr;
}

static const char *canonicalise_terms(Arena *arena, const char *string, Error *error) {
    return user_terms_canonicalise(arena, string, "", error);
}

static const char *canonicalise_hidden(Arena *arena, const char *string, Error *error) {
    HiddenSizes hidden;
    return hidden_sizes_parse(string, &hidden, error) ? hidden_sizes_format(arena, &hidden) : nullptr;
}

// A string that is not in rollout_start_names is a path.
static const char *canonicalise_rollout_from(Arena *, const char *string, Error *) {
    int index = name_table_find(NAME_TABLE(rollout_start_names), string);
    return index < 0 ? string : rollout_start_names[index];
}

static constexpr unsigned NO_SCOPE = 0;
static constexpr unsigned RUN_SCOPE = IN_RUN_ID;
static constexpr unsigned DATASET_SCOPE = IN_RUN_ID | IN_DATASET_ID;
static constexpr unsigned ROLLOUT_SCOPE = IN_ROLLOUT_ID;

// A member of an unsupported type does not compile. An enumeration is compatible with `unsigned`.
#define MEMBER_OF(type, member)                                                                              \
    {_Generic(((type *)nullptr)->member,                                                                     \
         int: KEY_FIELD_INT,                                                                                 \
         size_t: KEY_FIELD_SIZE,                                                                             \
         double: KEY_FIELD_DOUBLE,                                                                           \
         const char *: KEY_FIELD_STRING,                                                                     \
         unsigned: KEY_FIELD_INT,                                                                            \
         HiddenSizes: KEY_FIELD_HIDDEN_SIZES),                                                               \
     offsetof(type, member)}

#define FIELD(member) .field = MEMBER_OF(Settings, member)
#define DEFAULT(string) .default_value = string, .default_description = string
#define BUDGET_DEFAULT(member)                                                                               \
    .budget_field = MEMBER_OF(TrainingDefaults, member), .default_description = "the budget's"
#define COMPUTED_DEFAULT(function, summary) .compute_default = function, .default_description = summary
#define CHOICES(table, category)                                                                             \
    .choices = {table, COUNT_OF(table), sizeof *(table)}, .choice_category = category
#define POSITIVE .max_value = DBL_MAX, .is_positive = true
#define SAMPLE_COUNT .min_value = 1, .max_value = MAX_SAMPLES

const KeyInfo key_table[KEY_COUNT] = {
#define KEY_ROW(constant, key_name, key_type, key_scope, key_description, ...)                               \
    {.name = key_name,                                                                                       \
     .type = KEY_TYPE_##key_type,                                                                            \
     .scope = key_scope,                                                                                     \
     .description = key_description,                                                                         \
     __VA_ARGS__},
#include "settings/key_rows.h"
};
