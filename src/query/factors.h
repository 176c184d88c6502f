// A factor is a categorical variable over the selected runs: a key, or one named constant.
#pragma once

#include "base/strings.h"
#include "query/filter.h"

#include <stdint.h>

// The factor of the constant k is named "constants.k".
#define CONSTANT_FACTOR_PREFIX "constants."

typedef struct {
    const char *name;
    Key key;
    const char **levels; // These are the distinct values, in natural order.
    size_t level_count;
    uint32_t *level_indices; // Each run has an index into `levels`.
} Factor;

typedef struct {
    const Factor **items;
    size_t count;
} FactorList;

static inline const char *factor_get_level(const Factor *factor, size_t run_index) {
    return factor->levels[factor->level_indices[run_index]];
}

// `values` has shape [run_count].
const Factor *factor_create(Arena *arena, const char *name, Key key, const char *const *values,
                            size_t run_count);
// Returns the names of the constants that any run sets, in order of first appearance.
StringList selection_find_constant_names(Arena *arena, Selection selection);
// Item k of the result is the factor of key k, by row_get_displayed_value. Those of the constants follow.
FactorList factor_list_create(Arena *arena, Selection selection);
// Adds to `chosen` the items of `factors` in `names`, a list such as "model,constants.k".
[[nodiscard]] bool factor_list_parse(Arena *arena, FactorList factors, const char *names, FactorList *chosen,
                                     Error *error);

bool factor_list_contains(FactorList factors, const Factor *factor);
// Both skip a factor that `factors` already contains.
void factor_list_add(Arena *arena, FactorList *factors, const Factor *factor);
void factor_list_add_all(Arena *arena, FactorList *factors, FactorList additions);
// Each returns a new list.
FactorList factor_list_concatenate(Arena *arena, FactorList first, FactorList second);
FactorList factor_list_append(Arena *arena, FactorList factors, const Factor *factor);
FactorList factor_list_subtract(Arena *arena, FactorList factors, FactorList excluded);
FactorList factor_list_remove(Arena *arena, FactorList factors, const Factor *excluded);

// Compares two runs lexicographically by their levels, with the result of strcmp.
int factor_list_compare_runs(FactorList factors, size_t run_index, size_t other_run_index);
// Sorts `count` items, each of which starts with a size_t run index, by their levels and then by that index.
void factor_list_sort_runs(FactorList factors, void *items, size_t count, size_t item_bytes);
// Returns a label such as "TLx4" or "nls:6, train=250". Empty levels are omitted.
const char *factor_list_format_label(Arena *arena, FactorList factors, size_t run_index);
