// The fixture of the tests of expr, ode, systems, data and readers: one arena and one Error for the test
// program, and functions that use them.
#pragma once

#include "base/array.h" // Its parameters named `arena` must precede the global.
#include "base/name_table.h"
#include "data/dataset.h"
#include "unit/assertions.h"

#include <stdlib.h>

static Arena arena;
static Error error;

static inline int free_arena(void **) {
    arena_free(&arena);
    return 0;
}

static inline void assert_succeeds(bool ok) {
    if (ok)
        return;
    fail_msg("%s", error.message);
    abort(); // fail_msg does not return, but cmocka does not declare that.
}

#define assert_input_error(call, expected_substring)                                                         \
    do {                                                                                                     \
        if (call)                                                                                            \
            fail_msg("expected an error that contains '%s'", expected_substring);                            \
        assert_int_equal(error.kind, ERROR_INPUT);                                                           \
        assert_contains(error.message, expected_substring);                                                  \
    } while (0)

static inline System *create_system(SystemSpec spec) {
    System *system = system_create(&arena, &spec, &error);
    assert_succeeds(system);
    return system;
}

static inline DataSource *create_source(SourceSpec spec) {
    DataSource *source = source_create(&arena, &spec, &error);
    assert_succeeds(source);
    return source;
}

static inline SourceInfo describe_source(SourceSpec spec) {
    SourceInfo info = {};
    assert_succeeds(source_describe(&arena, &spec, &info, &error));
    return info;
}

static inline double *compute_invariants(System *system, const double *x) {
    double *values = ARENA_NEW(&arena, double, (size_t)system->invariant_count);
    system_compute_invariants(system, x, 1, values);
    return values;
}

static inline double *compute_field(System *system, const double *x) {
    size_t dimension = (size_t)system->dimension;
    Row *rows = ARENA_NEW(&arena, Row, 2 * dimension);
    double *velocity = ARENA_NEW(&arena, double, dimension);
    tile_load(rows, arena_copy(&arena, x, dimension, sizeof *x), 1, dimension);
    system->field.evaluate(system->field.context, rows, rows + dimension);
    tile_store(velocity, rows + dimension, 1, dimension);
    return velocity;
}

// Returns the derivative of the energy by coordinate `i`, from central differences.
static inline double estimate_energy_derivative(System *system, const double *x, int i) {
    double *perturbed = arena_copy(&arena, x, (size_t)system->dimension, sizeof *x), step = 1e-6;
    perturbed[i] += step;
    double upper_energy = *compute_invariants(system, perturbed);
    perturbed[i] -= 2 * step;
    return (upper_energy - *compute_invariants(system, perturbed)) / (2 * step);
}

static inline void assert_field_matches_energy(System *system, const double *x) {
    int n = system->dimension / 2;
    const double *velocity = compute_field(system, x);
    for (int i = 0; i < n; i++) {
        assert_near(velocity[i], estimate_energy_derivative(system, x, n + i), 1e-7);
        assert_near(velocity[n + i], -estimate_energy_derivative(system, x, i), 1e-7);
    }
}
