// Validates, lowers and formats a library. term_list.c counts and creates its terms.
#include "symbolic/term_library.h"

#include "base/strings.h"
#include "expr/lowering.h"

#include <math.h>
#include <strings.h>

const char *term_library_format_variable(Arena *arena, const TermLibrarySpec *spec, int variable_index,
                                         int *input_index) {
    int site_count = spec->is_lattice ? 2 : spec->n, site = variable_index % site_count;
    int covariate_index = variable_index - 2 * site_count;
    if (covariate_index >= 0) {
        *input_index = variable_index;
        return covariate_index < spec->input_count
                   ? arena_printf(arena, "input%d", covariate_index + 1)
                   : arena_printf(arena, "parameter%d", covariate_index - spec->input_count + 1);
    }
    bool is_momentum = variable_index >= site_count;
    *input_index = site % spec->n + (is_momentum ? spec->n : 0);
    return spec->is_lattice ? arena_printf(arena, "%c[i%s]", "qp"[is_momentum], site ? " + 1" : "")
                            : arena_printf(arena, "%c%d", "qp"[is_momentum], site + 1);
}

static Scope create_scope(const TermLibrarySpec *spec, Graph *graph, Error *error) {
    Scope scope = {.graph = graph, .error = error, .n = spec->n};
    int first_input = 2 * spec->n, first_parameter = first_input + spec->input_count;
    for (int k = first_input, index = 0; k < term_library_count_inputs(spec); k++)
        scope_bind(&scope, term_library_format_variable(graph->arena, spec, k, &index),
                   graph_add_input(graph, k));
    if (spec->input_count == 1)
        scope_bind(&scope, "input", graph_add_input(graph, first_input));
    if (spec->parameter_count == 1)
        scope_bind(&scope, "parameter", graph_add_input(graph, first_parameter));
    return scope;
}

static bool names_fixed_site(const AstNode *ast) {
    bool is_fixed = (ast->kind == AST_NAME && coordinate_parse_index(ast->name) > 0) ||
                    (ast->kind == AST_INDEX && ast->children->kind == AST_NUMBER);
    for (const AstNode *child = ast->children; child; child = child->next)
        is_fixed |= names_fixed_site(child);
    return is_fixed;
}

static bool is_site_sum(const AstNode *ast) {
    return ast->kind == AST_CALL && strcasecmp(ast->name, "sum") == 0 && ast_count_children(ast) == 1 &&
           !names_fixed_site(ast);
}

static bool validate_user_terms(Arena *arena, const TermLibrarySpec *spec, Error *error) {
    const AstNode *list = ast_parse(arena, "terms", spec->user_terms, error);
    if (!list)
        return false;
    Graph graph = {.arena = arena};
    Scope scope = create_scope(spec, &graph, error);
    for (const AstNode *statement = list->children; statement; statement = statement->next) {
        const AstNode *term = statement->kind == AST_DEFINITION ? statement->children : statement;
        if (spec->is_lattice && !is_site_sum(term))
            scope_report_error(&scope, term,
                               "a lattice's term must be the same at every site: write sum(...) of q[i], "
                               "p[i], q[i + 1] and so on");
        if (graph_is_constant(&graph, scope_lower_ast(&scope, term)))
            scope_report_error(&scope, term, "the term depends on none of q and p");
    }
    return !scope.has_failed;
}

bool term_library_validate(const TermLibrarySpec *spec, Error *error) {
    double count = term_library_count_terms(spec);
    if (count > MAX_FORMULA_TERMS)
        return error_set_input(
            error, "the library would have %.9g terms; the limit is %d. Lower the degree%s", count,
            MAX_FORMULA_TERMS, spec->is_lattice ? "" : ", or add :lattice for a ring of identical sites");
    Arena scratch = {};
    bool ok = !spec->user_terms || validate_user_terms(&scratch, spec, error);
    arena_free(&scratch);
    return ok;
}

int term_library_add_sum(const TermLibrary *library, Graph *graph, const double *coefficients, int role) {
    Error error = {};
    Scope scope = {};
    int sum = graph_add_constant(graph, 0);
    for (size_t k = 0; k < library->count; k++) {
        if (coefficients[k] == 0 || library->terms[k].role != role)
            continue;
        if (!scope.graph) // Its bindings are large, and most sums are empty.
            scope = create_scope(&library->spec, graph, &error);
        scope.is_unlimited = true;
        const char *text = library->terms[k].text;
        text = library->spec.is_lattice ? arena_printf(graph->arena, "sum(%s)", text) : text;
        const AstNode *list = ast_parse(graph->arena, "terms", text, &error);
        int term = list ? scope_lower_ast(&scope, list->children) : graph_add_constant(graph, NAN);
        sum = graph_apply(graph, OP_ADD, sum, graph_scale(graph, coefficients[k], term));
    }
    return sum;
}

const char *term_library_format_hamiltonian(Arena *arena, const TermLibrary *library,
                                            const double *coefficients) {
    StringList parts = {};
    for (int i = 1; i <= library->spec.n && library->spec.is_second_order; i++)
        *ARENA_PUSH(arena, parts.items, parts.count) =
            arena_printf(arena, "%s0.5*p%d^2", i > 1 ? " + " : "", i);
    for (size_t k = 0; k < library->count; k++) {
        if (coefficients[k] == 0)
            continue;
        if (library->terms[k].role != TERM_HAMILTONIAN)
            return nullptr;
        const char *sign = coefficients[k] < 0 ? (parts.count ? " - " : "-") : (parts.count ? " + " : "");
        *ARENA_PUSH(arena, parts.items, parts.count) =
            arena_printf(arena, "%s%.12g*%s", sign, fabs(coefficients[k]), library->terms[k].text);
    }
    const char *text = parts.count ? string_join(arena, parts.items, parts.count, "") : "0";
    return library->spec.is_lattice ? arena_printf(arena, "sum(%s)", text) : text;
}

bool term_report_not_finite(const Term *term, Error *error) {
    return error_set_input(error, "the gradient of the term %.200s is not finite on the training data",
                           term->text);
}
