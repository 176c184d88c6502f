// Converts a run's `key_values` to its Settings.
#pragma once

#include "settings/ids.h"
#include "settings/settings.h"

// The content of a user's file (a recording, initial states or parameters), as bytes that can be sent to
// another rank. A run refers to it by its hash, in KEY_DATA_HASH, KEY_STARTS_HASH or KEY_INIT_HASH.
typedef struct {
    Id hash; // id_hash_bytes of the states or parameters, or of the recording's own hash
    size_t size;
    const void *bytes; // aligned for doubles
} Attachment;

typedef struct {
    Attachment *items;
    size_t count;
} Attachments;

// Fills `settings`, which then points into `key_values` and `attachments`. It reads no file. If `attachments`
// is null, the settings describe the model but cannot produce data from a user's file.
[[nodiscard]] bool settings_parse(Arena *arena, const char *const *key_values, const Attachments *attachments,
                                  Settings *settings, Error *error);
// Like settings_parse without attachments, for a stored run. Its archive may be corrupt or from another
// version, so `key_values` are validated like user input.
[[nodiscard]] bool settings_parse_stored(Arena *arena, const char *const *key_values, Settings *settings,
                                         Error *error);

// These two are parts of settings_parse. `recording` is the content of the file `data`, or null.
SourceSpec settings_parse_source(const char *const *key_values, const struct Recording *recording);
// Sets every field that depends on `key_values` alone: not `source`, `model`, `shape.is_lattice` or the start
// of the rollouts.
[[nodiscard]] bool settings_parse_fields(const char *const *key_values, Settings *settings, Error *error);
