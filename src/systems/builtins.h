// The built-in systems, defined in the expression language.
#pragma once

#include "base/arena.h"

typedef enum {
    DYNAMICS_HAMILTONIAN, // dx/dt = J grad(energy)
    DYNAMICS_GRADIENT,    // dq/dt = -grad(energy), and there is no p
    DYNAMICS_FIELD,       // dx/dt = rule
    DYNAMICS_MAP,         // x -> rule
} Dynamics;

typedef struct {
    const char *name, *description;
    int n;                     // It is 0 if the name takes the suffix :n.
    const char *q_box, *p_box; // If both are null, the initial states are standard normal.
    double map_time, max_step;
    const char *energy;
    const char *rule; // It is a list with an expression for each coordinate.
    const char *invariants;
    const char *on_site;       // It is a lattice's phi(I).
    unsigned field_batch_size; // It is 0 for the default.
    int revision;              // It must be incremented when the equations change.
    Dynamics dynamics;
    bool needs_zero_momentum; // Rollouts start with zero total momentum.
    bool has_velocities;      // The coordinates p are velocities, not momenta.
    bool is_dissipative;      // The flow does not conserve `energy`.
} Builtin;

// These are the defaults for a user's Hamiltonian.
extern const Builtin user_system_defaults;

// Parses a name such as "pendulum" or "nls:6", and sets `*n`. Returns null on an error.
[[nodiscard]] const Builtin *builtin_parse(Arena *arena, const char *name, int *n, Error *error);
typedef struct {
    const char *form;    // Examples are "pendulum" and "nls:n".
    const char *example; // It is a valid system name, such as "pendulum" or "nls:6".
    const char *description;
    const char *energy; // It is an expression, or null.
} SystemListing;

// Fills `listing` with row `index` of `symsweep list systems`. Returns false if `index` is out of range.
bool system_find_listing(Arena *arena, size_t index, SystemListing *listing);
