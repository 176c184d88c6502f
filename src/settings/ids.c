#include "settings/ids.h"

#include "base/strings.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

static Id format_hash(XXH64_hash_t hash) {
    Id id = {};
    for (int digit = ID_LENGTH - 1; digit >= 0; digit--, hash /= 16)
        id.string[digit] = "0123456789abcdef"[hash % 16];
    return id;
}

static bool is_omitted(const KeyInfo *key, const char *value) {
    return !*value || (key->omitted_value && string_equals(value, key->omitted_value));
}

// Each value is hashed with its key's name as the seed, and the hashes are summed. An id therefore depends
// neither on the order of key_table nor on keys that the run does not use.
static Id hash_scope(const char *const *key_values, unsigned scope) {
    XXH64_hash_t sum = 0;
    for (Key key = 0; key < KEY_COUNT; key++) {
        const KeyInfo *info = &key_table[key];
        const char *value = key_values[key];
        if ((info->scope & scope) && !is_omitted(info, value))
            sum += XXH3_64bits_withSeed(value, strlen(value), XXH3_64bits(info->name, strlen(info->name)));
    }
    return format_hash(sum);
}

Id id_compute_run(const char *const *key_values) {
    return hash_scope(key_values, IN_RUN_ID);
}

Id id_compute_setting(const char *const *key_values) {
    const char *hashed_values[KEY_COUNT];
    memcpy(hashed_values, key_values, sizeof hashed_values);
    hashed_values[KEY_SEED] = "";
    return hash_scope(hashed_values, IN_RUN_ID);
}

Id id_compute_dataset(const char *const *key_values) {
    if (!*key_values[KEY_DATA_HASH])
        return hash_scope(key_values, IN_DATASET_ID);
    // A recording gives the same pairs for every task, and the seed affects only its noise.
    const char *hashed_values[KEY_COUNT];
    memcpy(hashed_values, key_values, sizeof hashed_values);
    hashed_values[KEY_TASK] = hashed_values[KEY_TIME] = "";
    if (string_equals(key_values[KEY_NOISE], "0"))
        hashed_values[KEY_SEED] = "";
    return hash_scope(hashed_values, IN_DATASET_ID);
}

Id id_compute_rollout(const char *const *key_values) {
    const char *hashed_values[KEY_COUNT];
    memcpy(hashed_values, key_values, sizeof hashed_values);
    if (*key_values[KEY_STARTS_HASH])
        hashed_values[KEY_ROLLOUT_FROM] = ""; // A file is identified by its content, not by its path.
    return hash_scope(hashed_values, IN_DATASET_ID | IN_ROLLOUT_ID);
}

Id id_compute_validation(const char *const *key_values) {
    const char *hashed_values[KEY_COUNT];
    memcpy(hashed_values, key_values, sizeof hashed_values);
    hashed_values[KEY_SEED] = hashed_values[KEY_TRAIN] = hashed_values[KEY_TEST] = "";
    hashed_values[KEY_ORBITS] = "";
    return hash_scope(hashed_values, IN_DATASET_ID);
}

Id id_hash_bytes(const void *bytes, size_t size) {
    return format_hash(XXH3_64bits(bytes, size));
}
