#include "base/clock.h"
#include "base/string_set.h"
#include "plan/plan.h"

static constexpr double PREFLIGHT_TIMEOUT_SECONDS = 0.1;

static bool validate_dataset(const char *const *key_values, Error *error) {
    Arena scratch = {};
    Settings settings;
    bool ok = settings_parse(&scratch, key_values, nullptr, &settings, error) &&
              dataset_validate_spec(&scratch, &settings.source, &settings.data, error);
    arena_free(&scratch);
    return ok;
}

void plan_run_preflight(Arena *arena, Plan *plan) {
    StringSet dataset_ids = {};
    double deadline = clock_get_monotonic_seconds() + PREFLIGHT_TIMEOUT_SECONDS;
    for (size_t i = 0; i < plan->run_count && clock_get_monotonic_seconds() < deadline; i++) {
        const char *const *key_values = plan->runs[i].key_values;
        size_t previous_count = dataset_ids.count;
        Error cause = {};
        if (*key_values[KEY_HAMILTONIAN] &&
            string_set_add(arena, &dataset_ids, id_compute_dataset(key_values).string) == previous_count &&
            !validate_dataset(key_values, &cause)) {
            plan->axes_description = arena_printf(arena, "%swarning: runs on %.100s%s%.100s will fail: %s\n",
                                                  plan->axes_description, key_values[KEY_NAME],
                                                  *key_values[KEY_CONSTANTS] ? " with " : "",
                                                  key_values[KEY_CONSTANTS], cause.message);
            return;
        }
    }
}
