#include "plan/auto_candidates.h"

#include "base/strings.h"
#include "data/recording.h"
#include "settings/resolve.h"

#include <math.h>

// Noise limits the accuracy on a recording long before the optimiser does.
static constexpr double RECORDING_STEP_FACTOR = 0.125;
#define ON_RECORDING FOR_RECORDING, .step_factor = RECORDING_STEP_FACTOR

// The search on a recording of up to this many rows takes at most these estimated flops. Beyond that, the
// limit is proportional to the rows.
static constexpr double REFERENCE_ROW_COUNT = 3000;
static constexpr double MAX_RECORDING_FLOPS = 2e12;

static const AutoFamily families[] = {
    {"linear", FOR_ANY_SOURCE},
    {"formula:{4,6,8,10,12,16}", FOR_ANY_SOURCE, .iterations = "30"},
    {"formula:{2,4,6}:trig", FOR_ANY_SOURCE, .iterations = "30"},
    {"formula:{4,6}:lattice", FOR_ANY_SOURCE, .min_n = 3},
    {"formula:2:trig:lattice", FOR_ANY_SOURCE, .min_n = 3},

    // Maps that assume no structure but symplecticity.
    {"QPx{4,8,16}", FOR_SIMULATION, .is_reference = true},
    {"Zx{8,16,32}", FOR_SIMULATION, .is_reference = true},
    {"FGx{2,4,8}", FOR_SIMULATION, .is_reference = true},
    {"Wx{6,12,24}", FOR_SIMULATION, .is_reference = true},
    {"WPWQx{2,4,8}", FOR_SIMULATION},
    {"Rx{24,48,96}", FOR_SIMULATION, .max_n = 1, .step_factor = 2},
    {"Rx{64,128,256}", FOR_SIMULATION, .min_n = 2, .step_factor = 2},

    // Splittings assume that H is a sum of terms of the layers' forms.
    {"split:QPx{1,2,4}:6:1", FOR_SIMULATION},
    {"split:KN:6:{2,4,8}", FOR_SIMULATION, .min_n = 3},
    {"split:UN:6:{1,2,4}", FOR_SIMULATION, .min_n = 3},
    {"split:BVN:6:{1,2,4}", FOR_SIMULATION, .min_n = 3},
    {"TLx{4,8}", FOR_SIMULATION, .min_n = 3},

    // Vector fields suit the task `field` only.
    {"hnn", FOR_SIMULATION, .is_reference = true},
    {"hnn:damped", FOR_SIMULATION},
    {"hnn:gradient", FOR_SIMULATION},
    {"latent", FOR_SIMULATION, .is_reference = true},
    {"node", FOR_SIMULATION, .is_reference = true},

    {"hnn:mechanical", FOR_RECORDING, .max_n = 4, .iterations = "30"},
    {"hnn:mechanical", FOR_RECORDING, .min_n = 5, .max_n = 6, .iterations = "20"},
    {"hnn:mechanical", FOR_RECORDING, .min_n = 7, .hidden = "4", .iterations = "10"},
    {"hnn:general", FOR_RECORDING, .iterations = "30"},
    {"QPx{2,4,8}", ON_RECORDING, .is_reference = true},
    {"Wx{3,6,12}", ON_RECORDING, .is_reference = true},
    {"Zx{4,8,16}", ON_RECORDING, .is_reference = true},
    {"split:QP:4:{1,2}", ON_RECORDING},
    {"mlp", ON_RECORDING, .is_reference = true},
    {"hnn:damped", ON_RECORDING},
    {"node", ON_RECORDING},
};

const AutoFamily *auto_family_find(size_t index) {
    return index < COUNT_OF(families) ? &families[index] : nullptr;
}

bool auto_family_is_suitable(const AutoFamily *family, const SourceInfo *source) {
    return (family->sources & (source->canonical.recording ? FOR_RECORDING : FOR_SIMULATION)) &&
           source->n >= family->min_n && (!family->max_n || source->n <= family->max_n);
}

double auto_get_max_flops(const SourceInfo *source, const char *const *user_values) {
    static constexpr Key cost_keys[] = {KEY_BUDGET,  KEY_ADAM,       KEY_LBFGS,
                                        KEY_BROYDEN, KEY_ITERATIONS, KEY_HIDDEN};
    const Recording *recording = source->canonical.recording;
    for (size_t i = 0; i < COUNT_OF(cost_keys); i++)
        if (*user_values[cost_keys[i]])
            return INFINITY;
    return recording ? MAX_RECORDING_FLOPS * fmax((double)recording->row_count / REFERENCE_ROW_COUNT, 1)
                     : INFINITY;
}

bool auto_family_resolve_run(Arena *arena, const AutoFamily *family, const SourceInfo *source,
                             const char **user_values, const char **key_values, Error *error) {
    static constexpr Key step_keys[] = {KEY_ADAM, KEY_LBFGS, KEY_BROYDEN};
    double step_factor = *user_values[KEY_BUDGET] ? fmax(family->step_factor, 1) : family->step_factor;
    if (isfinite(auto_get_max_flops(source, user_values))) {
        user_values[KEY_HIDDEN] = family->hidden ? family->hidden : "";
        user_values[KEY_ITERATIONS] = family->iterations ? family->iterations : "";
    }
    if (!*user_values[KEY_BUDGET] && !*user_values[KEY_LBFGS])
        user_values[KEY_BUDGET] = "precise";
    memcpy(key_values, user_values, KEY_COUNT * sizeof *key_values);
    // The tasks of a simulated source are different problems, so all candidates must have the same one.
    if (!source->canonical.recording && !*key_values[KEY_TASK])
        key_values[KEY_TASK] = task_names[source->default_task];
    if (!resolve_run(arena, source, key_values, error))
        return false;
    if (!source->canonical.recording && source->default_task != TASK_MAP)
        user_values[KEY_TASK] = key_values[KEY_TASK];
    for (size_t i = 0; step_factor && step_factor != 1 && i < COUNT_OF(step_keys); i++) {
        Key key = step_keys[i];
        double step_count = key_values_get_number(key_values, key);
        if (step_count && !*user_values[key])
            user_values[key] = key_values[key] = string_format_number(arena, ceil(step_factor * step_count));
    }
    return true;
}
