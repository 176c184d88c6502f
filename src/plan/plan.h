// A sweep's arguments and sweep file, expanded into runs.
#pragma once

#include "base/strings.h"
#include "settings/values.h"

typedef struct {
    Id id;
    const char **key_values; // See settings/keys.h. Runs share the strings.
    bool is_required;        // If false, it is trained only if a search chooses it.
} PlannedRun;

// One setting of the keys in a grid that has a search.
typedef struct {
    SearchKind search;
    const size_t *run_indices; // One for each seed.
    size_t run_count;
    bool is_deeper_variant;  // It deepens the previous candidate.
    bool is_reference;       // See AutoFamily.
    double max_search_flops; // See auto_get_max_flops.
    StringList arguments;    // The KEY=VALUE arguments that train it without a search, except for the seed.
} PlannedCandidate;

typedef struct {
    PlannedRun *runs; // These are validated, have distinct ids and are in the user's order.
    size_t run_count;
    PlannedCandidate *candidates;
    size_t candidate_count;
    Attachments attachments; // The input data that workers need besides a run's key values.
    const char *path, *text; // The sweep file's path and content, or "".
    const char
        *axes_description; // Text for the user: each grid's keys and values, and each recording's summary.
} Plan;

// `arguments` is [SWEEP.yaml] [KEY=VALUE...]. Reads the files that they name, and writes none.
[[nodiscard]] bool plan_load(Arena *arena, const char *const *arguments, size_t argument_count, Plan *plan,
                             Error *error);

// Generates a few samples of each user-defined Hamiltonian within a time limit, and appends a warning to
// `axes_description` if that fails. The sweep stays valid, since only that Hamiltonian's runs will fail.
void plan_run_preflight(Arena *arena, Plan *plan);
