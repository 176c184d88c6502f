// Counts and creates the terms of a library. A parameter vector has a coefficient for each, in this order.
#include "base/strings.h"
#include "expr/lowering.h"
#include "symbolic/term_library.h"

#include <math.h>
#include <stdlib.h>

static constexpr double MAX_CENTRE_TO_SCALE_RATIO = 16;
static constexpr int NON_MONOMIAL_DEGREE = 2;

// Returns the number of monomials of total degree 0 to `degree`. Each of the variables that is an angle
// stands for its cosine and, to at most the first power, its sine.
static double count_monomials(int variable_count, int angle_count, int degree) {
    double counts[MAX_FORMULA_DEGREE + 1] = {1}; // the coefficients of the generating function
    for (int k = 0; k <= variable_count; k++) {  // One more variable sums the degrees.
        for (int d = 1; d <= degree; d++)
            counts[d] += counts[d - 1];
        for (int d = degree; d > 0 && k < angle_count; d--)
            counts[d] += counts[d - 1];
    }
    return degree < 0 ? 0 : counts[degree];
}

double term_library_count_terms(const TermLibrarySpec *spec) {
    int n = spec->n, degree = spec->degree, angle_count = 0;
    for (int i = 0; i < n; i++)
        angle_count += term_library_is_angle(spec, i);
    double other_count = 0;
    if (spec->has_trig)
        other_count = spec->is_lattice ? 4 : (n * (n + 1.0) - 2 * angle_count) * (1 + spec->parameter_count);
    for (const char *cursor = spec->user_terms; cursor; cursor = strchr(cursor + 1, ';'))
        other_count++;
    if (spec->is_lattice) // A monomial of site i + 1 alone has the same sum as that of site i.
        return count_monomials(4, 0, degree) - count_monomials(2, 0, degree) + other_count;
    double count =
        count_monomials((spec->is_second_order ? n : 2 * n) + spec->parameter_count, angle_count, degree) -
        count_monomials(spec->parameter_count, 0, degree) + other_count;
    if (spec->has_forces)
        count +=
            n * (count_monomials(term_library_count_inputs(spec), angle_count, degree - 1) + other_count);
    return count;
}

// A factor of a monomial.
typedef struct {
    const char *text;
    int max_exponent;
    bool is_essential; // A term of the Hamiltonian needs such a factor.
} Base;

typedef struct {
    Arena *arena;
    const TermLibrarySpec *spec;
    const double *centres, *scales;
    TermLibrary library;
    int role; // that of the terms that are being added
    Base *bases;
    size_t base_count;
    size_t factors[MAX_FORMULA_DEGREE]; // the bases of the current monomial, in ascending order
} LibraryBuilder;

static bool is_full(const LibraryBuilder *builder) {
    return builder->library.count >= MAX_FORMULA_TERMS;
}

static void add_term(LibraryBuilder *builder, const char *text, int degree) {
    if (!is_full(builder))
        *ARENA_PUSH(builder->arena, builder->library.terms, builder->library.count) =
            (Term){.text = text, .role = builder->role, .degree = degree};
}

static const char *format_name(const LibraryBuilder *builder, int variable_index) {
    return term_library_format_variable(builder->arena, builder->spec, variable_index, &(int){});
}

// Returns a position in radians.
static const char *format_phase(const LibraryBuilder *builder, int position_index) {
    const char *name = format_name(builder, position_index);
    if (!term_library_is_angle(builder->spec, position_index))
        return name;
    const char *frequency = arena_printf(builder->arena, "%.12g", builder->spec->frequencies[position_index]);
    return string_equals(frequency, "1") ? name : arena_printf(builder->arena, "%s*%s", frequency, name);
}

static const char *format_shifted_name(Arena *arena, const char *name, double centre, double scale) {
    if (!(fabs(centre) > MAX_CENTRE_TO_SCALE_RATIO * scale))
        return name;
    int digit_count = (int)fmin(ceil(log10(fabs(centre) / scale)) + 1, 17);
    double origin = strtod(arena_printf(arena, "%.*g", digit_count, fabs(centre)), nullptr);
    return arena_printf(arena, "(%s %c %s)", name, centre > 0 ? '-' : '+',
                        string_format_number(arena, origin));
}

static void add_base(LibraryBuilder *builder, const char *text, int max_exponent, bool is_essential) {
    *ARENA_PUSH(builder->arena, builder->bases, builder->base_count) =
        (Base){text, max_exponent, is_essential};
}

// The Hamiltonian depends on no input, and a potential on no momentum.
static void create_bases(LibraryBuilder *builder) {
    const TermLibrarySpec *spec = builder->spec;
    Arena *arena = builder->arena;
    int dimension = 2 * spec->n, first_excluded = spec->is_second_order ? spec->n : dimension;
    builder->bases = nullptr;
    builder->base_count = 0;
    for (int k = 0, i = 0; k < term_library_count_variables(spec); k++) {
        const char *name = term_library_format_variable(arena, spec, k, &i);
        if (term_library_is_angle(spec, i)) {
            add_base(builder, arena_printf(arena, "cos(%s)", format_phase(builder, k)), MAX_FORMULA_DEGREE,
                     true);
            add_base(builder, arena_printf(arena, "sin(%s)", format_phase(builder, k)), 1, true);
        } else if (builder->role != TERM_HAMILTONIAN || i < first_excluded ||
                   i >= dimension + spec->input_count) {
            add_base(builder, format_shifted_name(arena, name, builder->centres[i], builder->scales[i]),
                     MAX_FORMULA_DEGREE, spec->is_lattice ? k % 2 == 0 : i < dimension);
        }
    }
}

static void add_current_monomial(LibraryBuilder *builder, int degree) {
    const char *text = degree ? "" : "1";
    bool is_needed = builder->role != TERM_HAMILTONIAN;
    for (int first = 0, end = 0; first < degree; first = end) {
        const Base *base = &builder->bases[builder->factors[first]];
        while (end < degree && builder->factors[end] == builder->factors[first])
            end++;
        if (end - first > base->max_exponent)
            return;
        is_needed |= base->is_essential;
        text = arena_printf(builder->arena, "%s%s%s", text, first ? "*" : "", base->text);
        if (end - first > 1)
            text = arena_printf(builder->arena, "%s^%d", text, end - first);
    }
    if (is_needed)
        add_term(builder, text, degree);
}

// Adds each monomial of `degree` that starts with the first `factor_count` of `builder->factors`.
static void add_monomials(LibraryBuilder *builder, int factor_count, int degree) {
    if (factor_count == degree) {
        add_current_monomial(builder, degree);
        return;
    }
    for (size_t k = factor_count ? builder->factors[factor_count - 1] : 0;
         k < builder->base_count && !is_full(builder); k++) {
        builder->factors[factor_count] = k;
        add_monomials(builder, factor_count + 1, degree);
    }
}

// Adds both functions alone, and times each parameter.
static void add_cosine_and_sine(LibraryBuilder *builder, const char *phase) {
    Arena *arena = builder->arena;
    for (int k = 0; k <= builder->spec->parameter_count; k++) {
        const char *factor = k ? arena_printf(arena, "*parameter%d", k) : "";
        add_term(builder, arena_printf(arena, "cos(%s)%s", phase, factor), NON_MONOMIAL_DEGREE + (k > 0));
        add_term(builder, arena_printf(arena, "sin(%s)%s", phase, factor), NON_MONOMIAL_DEGREE + (k > 0));
    }
}

static void add_trigonometric_terms(LibraryBuilder *builder) {
    const TermLibrarySpec *spec = builder->spec;
    int position_count = spec->is_lattice ? 2 : spec->n;
    for (int i = 0; i < (spec->is_lattice ? 1 : position_count); i++)
        if (!term_library_is_angle(spec, i)) // An angle's are monomials.
            add_cosine_and_sine(builder, format_name(builder, i));
    for (int i = 0; i < position_count && !is_full(builder); i++)
        for (int j = i + 1; j < position_count; j++)
            add_cosine_and_sine(builder, arena_printf(builder->arena, "%s - %s", format_phase(builder, i),
                                                      format_phase(builder, j)));
}

static bool is_only_a_force(const TermLibrarySpec *spec, const AstNode *ast) {
    bool is_force = (ast->kind == AST_NAME || ast->kind == AST_INDEX) &&
                    ((spec->input_count > 0 && strncmp(ast->name, "input", strlen("input")) == 0) ||
                     (spec->is_second_order && *ast->name == 'p' && coordinate_parse_index(ast->name) >= 0));
    for (const AstNode *child = ast->children; child; child = child->next)
        is_force |= is_only_a_force(spec, child);
    return is_force;
}

static void add_user_terms(LibraryBuilder *builder) {
    const TermLibrarySpec *spec = builder->spec;
    const AstNode *list = ast_parse(builder->arena, "terms", spec->user_terms, &(Error){});
    for (const AstNode *statement = list ? list->children : nullptr; statement; statement = statement->next) {
        const AstNode *term = statement->kind == AST_DEFINITION ? statement->children : statement;
        term = spec->is_lattice ? term->children : term;
        const char *text = ast_format(builder->arena, term);
        if (builder->role != TERM_HAMILTONIAN || !is_only_a_force(spec, term))
            add_term(builder, term->kind > AST_NEGATION ? text : arena_printf(builder->arena, "(%s)", text),
                     NON_MONOMIAL_DEGREE);
    }
}

TermLibrary term_library_create(Arena *arena, const TermLibrarySpec *spec, const double *centres,
                                const double *scales) {
    LibraryBuilder builder = {
        .arena = arena, .spec = spec, .centres = centres, .scales = scales, .library.spec = *spec};
    for (; builder.role <= (spec->has_forces ? spec->n : 0); builder.role++) {
        create_bases(&builder);
        for (int degree = 0; degree <= spec->degree - (builder.role != TERM_HAMILTONIAN); degree++)
            add_monomials(&builder, 0, degree);
        if (spec->has_trig)
            add_trigonometric_terms(&builder);
        if (spec->user_terms)
            add_user_terms(&builder);
    }
    return builder.library;
}
