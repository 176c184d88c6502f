// The candidates of model=auto.
#pragma once

#include "data/source.h"
#include "settings/keys.h"

typedef enum { FOR_SIMULATION = 1, FOR_RECORDING = 2, FOR_ANY_SOURCE = 3 } SourceKinds;

typedef struct {
    const char *models; // A brace pattern. The first model is the candidate; the others are deeper variants.
    SourceKinds sources;
    int min_n, max_n;   // A bound of 0 is absent.
    bool is_reference;  // The cost limit of a search is a multiple of the cost of these candidates.
    double step_factor; // It scales the budget's step counts; 0 leaves them unchanged.
    // The values of these keys, if they are not null and the search has a limit (see auto_get_max_flops).
    const char *hidden, *iterations;
} AutoFamily;

// Returns row `index` of the table, or null past its end.
const AutoFamily *auto_family_find(size_t index);
// A family that passes this test is still omitted if resolve_run rejects its first model.
bool auto_family_is_suitable(const AutoFamily *family, const SourceInfo *source);
// Returns the limit on the estimated flops of one seed's search. It is infinite for a simulation, and if
// `user_values` set the budget or the size of the models.
double auto_get_max_flops(const SourceInfo *source, const char *const *user_values);
// Like resolve_run, with the defaults of model=auto. It adds those defaults to `user_values`, which then
// describe the same run without model=auto.
[[nodiscard]] bool auto_family_resolve_run(Arena *arena, const AutoFamily *family, const SourceInfo *source,
                                           const char **user_values, const char **key_values, Error *error);
