// Ids: hashes of the keys that determine a run, its dataset and its rollouts.
#pragma once

#include "settings/keys.h"

constexpr int ID_LENGTH = 16;

typedef struct {
    char string[ID_LENGTH + 1]; // lower-case hexadecimal
} Id;

// `key_values` may be those of a planned run or of a summary row.
Id id_compute_run(const char *const *key_values);
// Identifies a run without its seed.
Id id_compute_setting(const char *const *key_values);
Id id_compute_dataset(const char *const *key_values);
// Identifies the true orbits, by the dataset's keys and the rollout keys. A stored run whose rollout id
// differs from the requested one needs new rollouts, but no training.
Id id_compute_rollout(const char *const *key_values);
// Identifies the validation set of a simulated source.
Id id_compute_validation(const char *const *key_values);

Id id_hash_bytes(const void *bytes, size_t size);
