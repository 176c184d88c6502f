// A built-in or user-defined dynamical system, compiled for evaluation on tiles, and its true flow.
#pragma once

#include "ode/integrator.h"
#include "systems/builtins.h"

// Exactly one of `builtin` and `hamiltonian` is set. A field that is not set is null or empty.
typedef struct {
    const char *builtin; // An example is "nls:10".
    const char *hamiltonian;
    const char *constants;  // An example is "a=1 k=-0.5". `n` is the number of sites that sum() runs over.
    const char *where;      // An example is "q1^2 + q2^2 > 0.1 and H < 0".
    const char *invariants; // An example is "L = q1*p2 - q2*p1; P = p1 + p2".
    // The Hamiltonian is that of a run stored at system_revision 1. There, every index wraps, a bare q or p
    // does not stand for a site, and nothing follows the box's scale.
    bool is_first_revision;
} SystemSpec;

// A system is for one thread at a time.
typedef struct {
    const Builtin *builtin; // It is `user_system_defaults` for a user's Hamiltonian.
    int n, dimension;
    bool is_flow;        // `field` is a vector field. It is false for a polar map.
    bool is_hamiltonian; // The field is J grad(energy) in these coordinates.
    VectorField field;

    // The energy, if there is one, is the first invariant. A lattice also has "mass".
    int invariant_count;
    const char *const *invariant_names;
    const char *where; // It is in canonical form, or empty.

    struct Program *motion; // It computes dx/dt, or the image under a map.
    // Each is null if the system lacks it. The outputs of `conditions` are all positive where `where` holds.
    struct Program *energy, *invariants, *conditions, *on_site;
    Integrator *integrator;                    // system_advance uses it.
    double tolerance;                          // It is the relative tolerance of every integrator.
    const double *box_centre, *box_half_width; // Each is [dimension], or null before system_set_box.
} System;

// Returns null on an error.
[[nodiscard]] System *system_create(Arena *arena, const SystemSpec *spec, Error *error);

// Makes the integrators' tolerance follow the box with the given `centre` and `half_width`, each [dimension].
// The arrays must outlive `system`.
void system_set_box(Arena *arena, System *system, const double *centre, const double *half_width);

// Fills `values` [count, invariant_count] from `states` [count, dimension].
void system_compute_invariants(System *system, const double *states, size_t count, double *values);

// On a lattice, H = coupling + sum of phi(I), with I = (q^2 + p^2) / 2. Computes phi, phi' and phi''.
void system_compute_on_site(System *system, const Row *action, Row *value, Row *derivative, Row *curvature);

constexpr double DEFAULT_MAX_INTEGRATION_STEPS = 1e5;

// A sample fails after `max_step_count` integration steps, or fewer if the field is expensive.
Integrator *system_create_integrator(Arena *arena, const System *system, double max_step_count);

// Advances `states` [count, dimension] along the true flow by `time`, or applies a polar map once. A state
// whose orbit diverges becomes NaN.
void system_advance(System *system, double *states, size_t count, double time);

// Fills `orbits` [count, point_count, dimension] with states that are `step` apart in time. `states`
// [count, dimension] holds the initial states on entry, and the final states on return.
void system_integrate_orbits(const System *system, Integrator *integrator, double *states, size_t count,
                             size_t point_count, double step, double *orbits);
