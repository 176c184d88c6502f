// A library's terms as Equations for multiple shooting. Weight k times `factors[k]` is the coefficient of
// term k in the user's units.
#pragma once

#include "shooting/equations.h"
#include "symbolic/term_library.h"

typedef struct {
    const TermLibrary *library;
    const SeriesUnits *units;
    const double *factors; // [library->count]; null if all are 1
} SymbolicEquationsSpec;

typedef struct {
    // Every initial weight is 0.
    Equations *(*create_equations)(Arena *arena, const SymbolicEquationsSpec *spec);
} SymbolicEquationsFactory;

BACKEND_DECLARE(SymbolicEquationsFactory, symbolic_equations_factory);
