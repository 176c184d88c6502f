// The candidate terms of a formula. Each is an expression in the user's units.
#pragma once

#include "expr/graph.h"

constexpr int MAX_FORMULA_DEGREE = 16;
constexpr int MAX_FORMULA_TERMS = 2000;

typedef struct {
    int n, degree;
    bool has_trig, is_lattice;
    const char *user_terms; // From user_terms_canonicalise, or null.

    // The following describe a recording. They are all 0 unless `has_forces` is set, which a lattice
    // excludes.
    bool has_forces;      // The library also has terms that are added to one dp/dt.
    bool is_second_order; // dq/dt is p, so the Hamiltonian's terms are those of the potential.
    int input_count, parameter_count;
    const double *frequencies; // [n]: the radians in a unit of each q, or 0 if it is no angle
} TermLibrarySpec;

constexpr int TERM_HAMILTONIAN = 0;

typedef struct {
    const char *text; // It can be a factor of a product. On a lattice it is the summand of sum(...).
    int role;         // It is TERM_HAMILTONIAN, or i for a force on p_i.
    int degree;       // That of a monomial, and 2 for another term.
} Term;

typedef struct {
    TermLibrarySpec spec;
    Term *terms;
    size_t count;
} TermLibrary;

// Returns the number of terms without creating them; with forces, an upper bound. It may exceed any integer.
double term_library_count_terms(const TermLibrarySpec *spec);
// Rejects a library of more than MAX_FORMULA_TERMS terms, and a user's term that is invalid for `spec`.
[[nodiscard]] bool term_library_validate(const TermLibrarySpec *spec, Error *error);
// `centres` and `scales` describe each input: the monomials of one that is far from 0 on its scale are taken
// about a round number near its centre, which keeps them independent. If `spec` is invalid, terms are
// omitted.
TermLibrary term_library_create(Arena *arena, const TermLibrarySpec *spec, const double *centres,
                                const double *scales);

static inline TermLibrary term_library_view_term(const TermLibrary *library, size_t index) {
    return (TermLibrary){.spec = library->spec, .terms = library->terms + index, .count = 1};
}

// The inputs of a graph are q1..qn and p1..pn, then the recording's inputs and parameters.
static inline int term_library_count_inputs(const TermLibrarySpec *spec) {
    return 2 * spec->n + spec->input_count + spec->parameter_count;
}

// The variables of a term are the graph's inputs, or on a lattice q and p at the sites i and i + 1.
static inline int term_library_count_variables(const TermLibrarySpec *spec) {
    return spec->is_lattice ? 4 : term_library_count_inputs(spec);
}

static inline bool term_library_is_angle(const TermLibrarySpec *spec, int input_index) {
    return spec->frequencies && input_index < spec->n && spec->frequencies[input_index] != 0;
}

// Returns the name of a variable, and sets `input_index` to its input; on a lattice, for i = 1.
const char *term_library_format_variable(Arena *arena, const TermLibrarySpec *spec, int variable_index,
                                         int *input_index);

// Returns the node of the sum of the terms of `role`, with `coefficients` [count].
int term_library_add_sum(const TermLibrary *library, Graph *graph, const double *coefficients, int role);
// Returns the Hamiltonian as text that the key `hamiltonian` accepts, or null if a force is not 0.
const char *term_library_format_hamiltonian(Arena *arena, const TermLibrary *library,
                                            const double *coefficients);
// Reports that the velocity of `term` is not finite on the training data. Returns false.
bool term_report_not_finite(const Term *term, Error *error);
