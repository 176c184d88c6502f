// The keys of a sweep. A key's row in key_rows.h determines its parsing, default, field in Settings, storage,
// documentation and ids.
//
// A run's `key_values` are KEY_COUNT canonical strings, indexed by Key, with "" where a key does not apply.
// The canonical string of a number is that of number_format (base/number.h), for integers too.
#pragma once

#include "base/arena.h"
#include "base/name_table.h"
#include "data/dataset.h"
#include "models/spec.h"

#include <stddef.h>

typedef enum {
#define KEY_ROW(constant, ...) KEY_##constant,
#include "settings/key_rows.h"
#undef KEY_ROW
    KEY_COUNT,
    KEY_FIRST_DERIVED = KEY_N,
} Key;

// The key `search` takes the values before SEARCH_AUTO, which is the default of model=auto.
typedef enum { SEARCH_GRID, SEARCH_HALVING, SEARCH_AUTO } SearchKind;

constexpr char AUTO_MODEL_NAME[] = "auto";

// The type of a key's column in an archive. Integers are non-negative and exact as doubles.
typedef enum { KEY_TYPE_STRING, KEY_TYPE_INTEGER, KEY_TYPE_REAL } KeyType;

// The ids that hash a key.
typedef enum { IN_RUN_ID = 1, IN_DATASET_ID = 2, IN_ROLLOUT_ID = 4 } KeyScope;

// The C type of a struct member.
typedef enum {
    KEY_FIELD_NONE,
    KEY_FIELD_INT, // also an enumeration, which receives the index of the value in `choices`
    KEY_FIELD_SIZE,
    KEY_FIELD_DOUBLE,
    KEY_FIELD_STRING,
    KEY_FIELD_HIDDEN_SIZES,
} KeyFieldType;

typedef struct {
    KeyFieldType type;
    size_t offset;
} KeyField;

typedef struct KeyContext KeyContext; // defined in key_rules.h

typedef struct {
    const char *name;
    KeyType type;
    unsigned scope; // a set of KeyScope flags
    const char *description;
    KeyField field;            // the member of Settings, if any; it is zero where the key does not apply
    const char *omitted_value; // the value that is equivalent to "": it is not hashed, and "" is parsed as it

    // Accepted input.
    double min_value, max_value; // the inclusive bounds of a number
    bool is_positive;            // a number must also be greater than 0
    bool is_single;              // a sweep may give only one value
    const char *separator;       // if not null, the items of a list are joined by it into one value
    NameTable choices;           // the accepted strings, if they can be enumerated
    const char *choice_category; // what error messages call one of `choices`
    // Returns the canonical form of a string, or null on an error. Without it a string is kept unchanged.
    const char *(*canonicalise)(Arena *arena, const char *string, Error *error);

    // The default is at most one of a literal, a member of TrainingDefaults and a function's result.
    const char *default_value;
    KeyField budget_field;
    const char *(*compute_default)(const KeyContext *context);
    const char *default_description; // for `symsweep list keys`

    bool (*applies)(const KeyContext *context);  // if false, the value becomes ""; null means always true
    bool (*is_fixed)(const KeyContext *context); // if true, the default replaces the user's value
} KeyInfo;

extern const KeyInfo key_table[KEY_COUNT];

// The values of the keys `task`, `init` and `rollout_from`, indexed by their enumerations.
extern const char *const task_names[TASK_COUNT], *const init_names[INIT_COUNT];
extern const char *const rollout_start_names[ROLLOUT_START_GIVEN];

static inline bool key_is_expression(Key key) {
    return key == KEY_HAMILTONIAN || key == KEY_WHERE || key == KEY_INVARIANTS || key == KEY_TERMS;
}

// Returns the name of a run's system in tables and messages.
static inline const char *key_values_get_system_label(const char *const *key_values) {
    return key_values[*key_values[KEY_SYSTEM] ? KEY_SYSTEM : KEY_NAME];
}

// Returns the value of the numeric `key`, or 0 if it does not apply.
double key_values_get_number(const char *const *key_values, Key key);
// Returns the time between a run's samples: the largest step, or the spacing of the points on an orbit.
double key_values_get_sample_step(const char *const *key_values);

// Prefixes the message of `error` with the name of `key`, unless it already cites that key. Returns false.
bool key_add_error_context(Key key, Error *error);
// Returns the key that `error` cites, or `fallback` if it cites none.
Key key_get_from_error(const Error *error, Key fallback);

// Validates a user's `string` for `key`. Returns its canonical form, or null on an error.
[[nodiscard]] const char *key_parse(Arena *arena, const KeyInfo *key, const char *string, Error *error);
