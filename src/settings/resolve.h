// Completes a run's keys: fills in the defaults, and clears the keys that do not apply.
#pragma once

#include "data/source.h"
#include "settings/values.h"

// On entry `key_values` holds the user's canonical values and the hashes of any input files; the other keys
// are "". On success it describes a run that can be trained. On an error, `error->key` is the key to change.
[[nodiscard]] bool resolve_run(Arena *arena, const SourceInfo *source, const char **key_values, Error *error);
