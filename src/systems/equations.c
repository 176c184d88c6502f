#include "systems/equations.h"

#include "base/limits.h"
#include "base/number.h"
#include "base/strings.h"
#include "expr/lowering.h"

#include <math.h>
#include <strings.h>

typedef struct {
    Arena *arena;
    Equations *equations;
    Scope scope;
    size_t constant_count; // The constants are the first bindings of `scope`.
} EquationParser;

static bool is_set(const char *text) {
    return text && *text;
}

static void append_node(EquationParser *parser, NodeList *nodes, int node) {
    *ARENA_PUSH(parser->arena, nodes->items, nodes->count) = node;
}

static bool parse_constants(EquationParser *parser, const char *text, Error *error) {
    StringList items = string_split(parser->arena, text, " ");
    if (items.count > MAX_NAMES)
        return error_set_input(error, "constants: %zu constants exceed the limit of %d", items.count,
                               MAX_NAMES);
    for (size_t i = 0; i < items.count; i++) {
        const char *item = items.items[i];
        size_t length = strcspn(item, "=");
        const char *name = string_trim(parser->arena, item, length);
        double value = 0;
        if (!item[length] || !number_parse(item + length + 1, &value))
            return error_set_input(error, "constants: expected NAME=NUMBER, found '%.64s'", item);
        if (coordinate_parse_index(name) >= 0 || scope_find(&parser->scope, name))
            return error_set_input(error, "constants: the name '%s' is already in use", name);
        scope_bind(&parser->scope, name, graph_add_constant(parser->scope.graph, value));
    }
    parser->constant_count = items.count;
    return true;
}

static const char *format_used_constants(const EquationParser *parser) {
    StringList used = {};
    for (size_t i = 0; i < parser->constant_count; i++) {
        const Binding *constant = &parser->scope.bindings[i];
        if (constant->is_used)
            *ARENA_PUSH(parser->arena, used.items, used.count) =
                arena_printf(parser->arena, "%s=%s", constant->name,
                             number_format(parser->scope.graph->nodes[constant->node].value).string);
    }
    return string_join(parser->arena, used.items, used.count, " ");
}

typedef struct {
    int max_number;                 // It is the largest k of any qk or pk.
    const AstNode *max_coordinate;  // It is null if there is no coordinate.
    const AstNode *first_subscript; // It is the first q[...] or p[...], or null.
    const AstNode *first_site_sum;  // It is the first sum(...) of one argument, or null.
    bool has_bare_coordinate;       // The expression has a q or p without a number or an index.
} CoordinateUsage;

static void scan_coordinates(const AstNode *ast, CoordinateUsage *usage) {
    if (ast->kind == AST_INDEX && !usage->first_subscript)
        usage->first_subscript = ast;
    if (ast->kind == AST_CALL && strcasecmp(ast->name, "sum") == 0 && !ast->children->next &&
        !usage->first_site_sum)
        usage->first_site_sum = ast;
    int number = ast->kind == AST_NAME ? coordinate_parse_index(ast->name) : -1;
    usage->has_bare_coordinate |= number == 0;
    if (number > usage->max_number) {
        usage->max_number = number;
        usage->max_coordinate = ast;
    }
    for (const AstNode *child = ast->children; child; child = child->next)
        scan_coordinates(child, usage);
}

// The constant n is the site count only if the Hamiltonian has a subscript, or sums a bare q or p over the
// sites. In q^n it is an ordinary constant.
static int count_sites(EquationParser *parser, const AstNode *hamiltonian) {
    Scope *scope = &parser->scope;
    CoordinateUsage usage = {.max_number = -1};
    scan_coordinates(hamiltonian, &usage);
    double n = fmax(usage.max_number, 1);
    const AstNode *site_use = usage.first_subscript;
    if (!site_use && usage.has_bare_coordinate && !scope->is_first_revision)
        site_use = usage.first_site_sum;
    if (site_use) {
        Binding *constant = scope_find(scope, "n");
        n = constant ? scope->graph->nodes[constant->node].value : 0;
        if (constant)
            constant->is_used = true;
    }
    if (n >= 1 && n <= MAX_N && n == rint(n))
        return (int)n;
    const char *message =
        site_use ? "set constants.n to the number of sites, from 1 to %d" : "the limit is %d pairs (q, p)";
    scope_report_error(scope, site_use ? site_use : usage.max_coordinate,
                       arena_printf(parser->arena, message, MAX_N));
    return 1;
}

static void add_invariant(EquationParser *parser, const char *name, int node) {
    Equations *equations = parser->equations;
    size_t count = equations->invariants.count;
    *ARENA_PUSH(parser->arena, equations->invariant_names, count) = name;
    append_node(parser, &equations->invariants, node);
}

static void add_energy_statement(EquationParser *parser, const AstNode *statement) {
    Scope *scope = &parser->scope;
    if (statement->next) {
        if (statement->kind != AST_DEFINITION)
            scope_report_error(scope, statement,
                               "expected 'name = ...': only the last statement is the Hamiltonian");
        return;
    }
    int energy = scope_lower_ast(scope, statement);
    if (graph_is_constant(scope->graph, energy))
        scope_report_error(scope, statement, "the Hamiltonian depends on none of q and p");
    add_invariant(parser, "energy", energy);
    if (!scope->has_failed && !scope_find(scope, "H"))
        scope_bind(scope, "H", energy);
}

static void add_rule_statement(EquationParser *parser, const AstNode *statement) {
    if (statement->kind != AST_DEFINITION)
        append_node(parser, &parser->equations->rule, scope_lower_ast(&parser->scope, statement));
}

static void add_invariant_statement(EquationParser *parser, const AstNode *statement) {
    const char *name =
        statement->kind == AST_DEFINITION ? statement->name : ast_format(parser->arena, statement);
    if (string_equals(name, "energy") || string_equals(name, "learned_energy") ||
        string_equals(name, "error"))
        scope_report_error(&parser->scope, statement,
                           "this name is reserved for a column of the rollout errors; choose another");
    add_invariant(parser, name, scope_lower_ast(&parser->scope, statement));
}

static void add_condition_statement(EquationParser *parser, const AstNode *statement) {
    Scope *scope = &parser->scope;
    if (statement->kind == AST_DEFINITION && statement->next)
        return;
    if (statement->kind != AST_COMPARISON) {
        scope_report_error(scope, statement, "expected an inequality, such as q1^2 + q2^2 > 0.1");
        return;
    }
    for (const AstNode *child = statement->children; child->next; child = child->next) {
        int left = scope_lower_ast(scope, child), right = scope_lower_ast(scope, child->next);
        const char *relation = child->next->operator_symbol;
        int margin =
            graph_scale(scope->graph, *relation == '>' ? 1 : -1, graph_subtract(scope->graph, left, right));
        if (relation[1] == '=')
            margin = graph_apply(scope->graph, OP_ADD, margin, graph_add_constant(scope->graph, 1e-300));
        append_node(parser, &parser->equations->conditions, margin);
    }
}

// Parses `*text`, binds its definitions, and passes each statement to `add_statement`. Replaces `*text`
// with its canonical form, or with null if it is empty.
static bool parse_statements(EquationParser *parser, const char *key, const char **text,
                             void (*add_statement)(EquationParser *, const AstNode *)) {
    Scope *scope = &parser->scope;
    if (!is_set(*text)) {
        *text = nullptr;
        return true;
    }
    const AstNode *list = ast_parse(parser->arena, key, *text, scope->error);
    if (!list)
        return false;
    if (scope->n == 0)
        scope->n = count_sites(parser, list);
    for (const AstNode *statement = list->children; statement && !scope->has_failed;
         statement = statement->next) {
        if (statement->kind == AST_DEFINITION)
            scope_define(scope, statement);
        add_statement(parser, statement);
    }
    *text = ast_format(parser->arena, list);
    return !scope->has_failed;
}

static bool parse_builtin(EquationParser *parser, const char *name, Error *error) {
    Equations *equations = parser->equations;
    equations->builtin = builtin_parse(parser->arena, name, &parser->scope.n, error);
    if (!equations->builtin)
        return false;
    Builtin builtin = *equations->builtin;
    equations->canonical.builtin =
        builtin.n ? builtin.name : arena_printf(parser->arena, "%s:%d", builtin.name, parser->scope.n);
    return parse_statements(parser, "system", &builtin.energy, add_energy_statement) &&
           parse_statements(parser, "system", &builtin.rule, add_rule_statement) &&
           parse_statements(parser, "system", &builtin.invariants, add_invariant_statement);
}

bool equations_parse(Arena *arena, const SystemSpec *spec, Equations *equations, Error *error) {
    *equations = (Equations){.builtin = &user_system_defaults, .canonical = *spec, .graph = {.arena = arena}};
    SystemSpec *canonical = &equations->canonical;
    EquationParser parser = {
        .arena = arena,
        .equations = equations,
        .scope = {.graph = &equations->graph, .error = error, .is_first_revision = spec->is_first_revision}};
    if (is_set(spec->builtin) == is_set(spec->hamiltonian))
        return error_set_input(error, "specify exactly one of system, hamiltonian and data");
    canonical->builtin = nullptr;
    if (is_set(spec->builtin) && !parse_builtin(&parser, spec->builtin, error))
        return false;
    if (is_set(spec->hamiltonian) && is_set(spec->constants) &&
        !parse_constants(&parser, spec->constants, error))
        return error_set_key(error, "constants");
    if (!parse_statements(&parser, "hamiltonian", &canonical->hamiltonian, add_energy_statement) ||
        !parse_statements(&parser, "invariants", &canonical->invariants, add_invariant_statement) ||
        !parse_statements(&parser, "where", &canonical->where, add_condition_statement))
        return false;
    canonical->constants = format_used_constants(&parser);
    equations->n = parser.scope.n;
    equations->dimension = (equations->builtin->dynamics == DYNAMICS_GRADIENT ? 1 : 2) * equations->n;
    return true;
}

const int *equations_add_motion(Equations *equations) {
    if (equations->rule.count > 0)
        return equations->rule.items;
    Graph *graph = &equations->graph;
    int dimension = equations->dimension, n = equations->n;
    int *gradient = ARENA_NEW(graph->arena, int, (size_t)dimension);
    int *motion = ARENA_NEW(graph->arena, int, (size_t)dimension);
    graph_add_gradient(graph, equations->invariants.items[0], dimension, gradient);
    // dp/dt is -dH/dq. In a gradient system, which has no p, that is dq/dt.
    for (int i = 0; i < n; i++)
        motion[dimension - n + i] = graph_scale(graph, -1, gradient[i]);
    for (int i = n; i < dimension; i++)
        motion[i - n] = gradient[i];
    return motion;
}

void equations_add_on_site(Equations *equations, int *nodes) {
    Graph *graph = &equations->graph;
    Scope scope = {.graph = graph, .error = &(Error){}, .is_unlimited = true};
    scope_bind(&scope, "I", graph_add_input(graph, 0));
    const AstNode *phi = ast_parse(graph->arena, "on-site", equations->builtin->on_site, scope.error);
    int *gradient = ARENA_NEW(graph->arena, int, (size_t)equations->dimension);
    nodes[0] = scope_lower_ast(&scope, phi->children);
    for (int order = 1; order < ON_SITE_OUTPUT_COUNT; order++) {
        graph_add_gradient(graph, nodes[order - 1], equations->dimension, gradient);
        nodes[order] = gradient[0];
    }
}
