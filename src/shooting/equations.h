// Differential equations with unknown weights, in standardised units. The state is n positions, then n
// velocities or momenta. An implementation is a kernel source; see shooting/equation_ops.h.
#pragma once

#include "backends/backend.h"
#include "shooting/series.h"

#include <stdint.h>

// A Gaussian prior, which adds `precision` (w - `mean`)^2 to the cost.
typedef struct {
    double mean, precision;
    // Consecutive weights with the same positive group share a precision, which the fit learns by maximising
    // the marginal likelihood. Group 0 keeps its precision. The weights of group 0 that directly follow a
    // group of several are its inner weights, as a network's hidden weights follow its output weights.
    int group;
} WeightPrior;

typedef struct Equations {
    const struct EquationOps *ops;
    Backend backend;        // `ops` belongs to this back end.
    bool is_second_order;   // dq/dt is the second half of the state, so only its derivative is evaluated.
    bool is_state_observed; // The recorded p is the second half of the state, rather than C dq/dt + d.
    int weight_count;
    double *initial_weights; // [weight_count]
    WeightPrior *priors;     // [weight_count]
    // The weight Jacobian is sparse, and has 2m rows, with m as in FieldValue. The first m are derivatives of
    // the field. The others are those of forces, which `force_matrix` multiplies before they are added to it.
    uint64_t *row_masks; // [weight_count]: a bit for each row that has an entry
    int *entry_offsets;  // [weight_count]: a weight's entries follow each other, in the order of their rows
    int entry_count;
    const double *force_matrix; // [m, m]; null if there are no forces
} Equations;

// Returns the row mask of `count` rows from `first`.
static inline uint64_t equations_create_row_mask(int first, int count) {
    return ((UINT64_C(1) << count) - 1) << first;
}

// Appends a weight, and returns its index.
static inline int equations_add_weight(Arena *arena, Equations *equations, double initial, WeightPrior prior,
                                       uint64_t row_mask) {
    size_t count = (size_t)equations->weight_count, counts[] = {count, count, count, count};
    *ARENA_PUSH(arena, equations->initial_weights, counts[0]) = initial;
    *ARENA_PUSH(arena, equations->priors, counts[1]) = prior;
    *ARENA_PUSH(arena, equations->row_masks, counts[2]) = row_mask;
    *ARENA_PUSH(arena, equations->entry_offsets, counts[3]) = equations->entry_count;
    equations->entry_count += __builtin_popcountll(row_mask);
    return equations->weight_count++;
}
