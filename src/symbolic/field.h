// The vector field of a formula, compiled for tiles.
#pragma once

#include "expr/compiler.h"
#include "symbolic/term_library.h"

typedef struct {
    int row, column;
} JacobianEntry;

typedef struct {
    int dimension;
    const Program *velocity; // It has `dimension` outputs.
    const Program *jacobian; // Output k is entry `entries[k]`, and all other entries are 0. It may be null.
    const JacobianEntry *entries;
    // dq/dt and dp/dt, if the first depends only on p and the second only on q. Otherwise both are null.
    const Program *halves[2];
} SymbolicField;

typedef enum { FIELD_WITHOUT_JACOBIAN, FIELD_WITH_JACOBIAN } FieldParts;

// Returns the nodes [2n] of dx/dt. In second-order equations the first n are 0.
const int *field_add_velocity(Graph *graph, const TermLibrary *library, const double *coefficients);
// Compiles the field with `coefficients` [library->count]. Terms whose coefficient is 0 cost nothing.
// Only a field without inputs and parameters can have its Jacobian.
SymbolicField field_compile(Arena *arena, const TermLibrary *library, const double *coefficients,
                            FieldParts parts);
// Returns [library->count]: the velocity of each term alone, with the coefficient 1.
const Program **field_compile_terms(Arena *arena, const TermLibrary *library);
// Returns a program whose output is the Hamiltonian.
const Program *field_compile_hamiltonian(Arena *arena, const TermLibrary *library,
                                         const double *coefficients);
// Returns "dq1/dt = ...; dp1/dt = ...". The library must not be a lattice's.
const char *field_format_equations(Arena *arena, const TermLibrary *library, const double *coefficients);
