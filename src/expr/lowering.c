#include "expr/lowering.h"

#include "base/limits.h"
#include "base/strings.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>

static constexpr int MAX_LOWERING_DEPTH = 10 * MAX_NESTING;

#define REPORT_ERROR(scope, ast, ...)                                                                        \
    scope_report_error(scope, ast, arena_printf((scope)->graph->arena, __VA_ARGS__))

int scope_report_error(Scope *scope, const AstNode *ast, const char *message) {
    if (!scope->has_failed) {
        error_set_input(scope->error, "%s", message);
        (void)ast_add_error_location(ast->source, ast->offset, scope->error);
    }
    scope->has_failed = true;
    return graph_add_constant(scope->graph, 0);
}

int coordinate_parse_index(const char *name) {
    if ((*name != 'q' && *name != 'p') || name[1 + strspn(name + 1, "0123456789")] != '\0' || name[1] == '0')
        return -1;
    long number = strtol(name + 1, nullptr, 10);
    return number > MAX_N ? MAX_N + 1 : (int)number;
}

Binding *scope_find(const Scope *scope, const char *name) {
    for (size_t i = scope->binding_count; i-- > 0;) {
        Binding *binding = &scope->bindings[i];
        bool is_visible = binding->is_index || !scope->visibility_limit || i + 1 < scope->visibility_limit;
        if (is_visible && *binding->name == *name && string_equals(binding->name, name))
            return binding;
    }
    return nullptr;
}

// The array is never reallocated. Its capacity is MAX_NAMES, plus one for H.
void scope_bind(Scope *scope, const char *name, int node) {
    if (!scope->bindings)
        scope->bindings = ARENA_NEW(scope->graph->arena, Binding, MAX_NAMES + 1);
    scope->bindings[scope->binding_count++] = (Binding){.name = name, .node = node};
}

// A sum in a definition may have the same index as a sum that uses the definition.
static bool is_name_in_use(const Scope *scope, const char *name) {
    const Binding *binding = scope_find(scope, name);
    return binding && !(binding->is_index && binding < scope->bindings + scope->outer_binding_count);
}

// Returns null on an error.
static Binding *bind_new_name(Scope *scope, const AstNode *ast, const char *name) {
    if (coordinate_parse_index(name) >= 0 || is_name_in_use(scope, name))
        REPORT_ERROR(scope, ast, "the name '%s' is already in use", name);
    if (scope->binding_count >= MAX_NAMES)
        REPORT_ERROR(scope, ast, "more than %d names", MAX_NAMES);
    if (scope->has_failed)
        return nullptr;
    scope_bind(scope, name, -1);
    return &scope->bindings[scope->binding_count - 1];
}

void scope_define(Scope *scope, const AstNode *definition) {
    Binding *binding = bind_new_name(scope, definition, definition->name);
    if (binding)
        binding->definition = definition->children;
}

static void record_index_use(Scope *scope, size_t outermost_index) {
    if (outermost_index && (!scope->outermost_index || outermost_index < scope->outermost_index))
        scope->outermost_index = outermost_index;
}

static int lower_binding(Scope *scope, Binding *binding) {
    size_t position = (size_t)(binding - scope->bindings) + 1;
    binding->is_used = true;
    if (binding->definition &&
        (binding->node < 0 || (binding->outermost_index && binding->term_serial != scope->term_serial))) {
        size_t visibility_limit = scope->visibility_limit, outermost_index = scope->outermost_index,
               outer_binding_count = scope->outer_binding_count;
        scope->visibility_limit = position;
        scope->outer_binding_count = scope->binding_count;
        scope->outermost_index = 0;
        binding->node = scope_lower_ast(scope, binding->definition);
        binding->outermost_index =
            scope->outermost_index <= scope->binding_count ? scope->outermost_index : 0;
        binding->term_serial = scope->term_serial;
        scope->visibility_limit = visibility_limit;
        scope->outer_binding_count = outer_binding_count;
        scope->outermost_index = outermost_index;
    }
    record_index_use(scope, binding->is_index ? position : binding->outermost_index);
    return binding->node;
}

static int add_coordinate(Scope *scope, const char *name, int site) {
    return graph_add_input(scope->graph, site - 1 + (*name == 'p' ? scope->n : 0));
}

static int wrap_site(const Scope *scope, int site) {
    return 1 + ((site - 1) % scope->n + scope->n) % scope->n;
}

static int lower_name(Scope *scope, const AstNode *ast) {
    const char *name = ast->name;
    Binding *binding = scope_find(scope, name);
    if (binding)
        return lower_binding(scope, binding);
    if (strcasecmp(name, "pi") == 0)
        return graph_add_constant(scope->graph, M_PI);
    int site = coordinate_parse_index(name);
    if (scope->n == 0)
        return REPORT_ERROR(scope, ast, "expected a number, found '%s'", name);
    Binding *index = site == 0 && !scope->is_first_revision ? scope_find(scope, "i") : nullptr;
    if (index && index->is_index) // As in NumPy, sum(p^2) is sum(p[i]^2).
        return add_coordinate(scope, name,
                              wrap_site(scope, (int)scope->graph->nodes[lower_binding(scope, index)].value));
    if (site == 0 && scope->n > 1)
        return REPORT_ERROR(scope, ast,
                            "there are %d sites, so '%s' needs a site index: %s1, or %s[i] in a sum",
                            scope->n, name, name, name);
    if (site > scope->n)
        return REPORT_ERROR(scope, ast, "there is no '%s': n is %d", name, scope->n);
    if (site >= 0)
        return add_coordinate(scope, name, site ? site : 1);
    if (string_equals(name, "q0") || string_equals(name, "p0"))
        return REPORT_ERROR(
            scope, ast,
            "unknown name '%s'; coordinates count from 1, and a constant needs constants.%s=VALUE", name,
            name);
    if (string_equals(name, "i"))
        return REPORT_ERROR(scope, ast, "the site index 'i' is defined only inside sum(...)");
    return REPORT_ERROR(
        scope, ast, "unknown name '%s'; coordinates are q1, p1, ..., and a constant needs constants.%s=VALUE",
        name, name);
}

static int lower_integer(Scope *scope, const AstNode *ast) {
    int node = scope_lower_ast(scope, ast);
    double value = graph_is_constant(scope->graph, node) ? scope->graph->nodes[node].value : NAN;
    if (fabs(value) <= MAX_OPERATIONS && value == rint(value))
        return (int)value;
    REPORT_ERROR(scope, ast, "expected an integer of magnitude at most %d, such as i + 1", MAX_OPERATIONS);
    return 0;
}

static int lower_subscript(Scope *scope, const AstNode *ast) {
    if (coordinate_parse_index(ast->name) != 0 || scope->n == 0)
        return REPORT_ERROR(scope, ast, "only the coordinates q and p take a site index");
    size_t outermost_index = scope->outermost_index;
    scope->outermost_index = 0;
    int site = lower_integer(scope, ast->children);
    bool reads_sum_index = scope->outermost_index && scope->outermost_index <= scope->binding_count;
    record_index_use(scope, outermost_index);
    if (site != wrap_site(scope, site) && !reads_sum_index && !scope->is_first_revision)
        return REPORT_ERROR(scope, ast,
                            "the index %d is outside 1..%d; sites count from 1, and only an index that holds "
                            "the variable of a sum wraps",
                            site, scope->n);
    return add_coordinate(scope, ast->name, wrap_site(scope, site));
}

// The call is sum(term), sum(j, term) or sum(j, first, last, term).
static int lower_sum(Scope *scope, const AstNode *call) {
    int argument_count = ast_count_children(call), first = 1, last = scope->n;
    const AstNode *term = call->children;
    if (argument_count == 3 || argument_count > 4 || (argument_count > 1 && term->kind != AST_NAME))
        return REPORT_ERROR(scope, call, "write sum(term in i), sum(j, term) or sum(j, first, last, term)");
    if (argument_count == 4) {
        first = lower_integer(scope, term->next);
        last = lower_integer(scope, term->next->next);
    }
    Binding *index = bind_new_name(scope, call, argument_count > 1 ? term->name : "i");
    int total = graph_add_constant(scope->graph, 0);
    if (!index)
        return total;
    index->is_index = true;
    while (term->next)
        term = term->next;
    for (int site = first; site <= last && !scope->has_failed; site++) {
        index->node = graph_add_constant(scope->graph, site);
        scope->term_serial++;
        total = graph_apply(scope->graph, OP_ADD, total, scope_lower_ast(scope, term));
    }
    scope->term_serial++;
    scope->binding_count--;
    return total;
}

static int lower_call(Scope *scope, const AstNode *call) {
    if (strcasecmp(call->name, "sum") == 0)
        return lower_sum(scope, call);
    if (coordinate_parse_index(call->name) >= 0 || scope_find(scope, call->name))
        return REPORT_ERROR(scope, call, "'%s' is not a function; write * to multiply, or q[i] for a site",
                            call->name);
    Error lookup_error = {};
    NameTable functions = {operations + OP_POWER, operation_names.count - OP_POWER, sizeof *operations};
    int op = OP_POWER + name_table_lookup(functions, call->name, "function", &lookup_error);
    if (op < OP_POWER)
        return scope_report_error(scope, call, lookup_error.message);
    bool is_binary = operations[op].binary != nullptr;
    if (ast_count_children(call) != 1 + is_binary)
        return REPORT_ERROR(scope, call, "%s takes %s", call->name,
                            is_binary ? "two arguments" : "one argument");
    int a = scope_lower_ast(scope, call->children),
        b = is_binary ? scope_lower_ast(scope, call->children->next) : -1;
    return graph_apply(scope->graph, op, a, b);
}

static int lower_chain(Scope *scope, const AstNode *chain) {
    Graph *graph = scope->graph;
    int value = scope_lower_ast(scope, chain->children);
    for (const AstNode *child = chain->children->next; child; child = child->next) {
        int next = scope_lower_ast(scope, child);
        if (chain->kind == AST_POWER)
            value = graph_apply(graph, OP_POWER, value, next);
        else if (*child->operator_symbol == '-')
            value = graph_subtract(graph, value, next);
        else if (*child->operator_symbol == '/')
            value = graph_divide(graph, value, next);
        else
            value = graph_apply(graph, *child->operator_symbol == '+' ? OP_ADD : OP_MULTIPLY, value, next);
    }
    return value;
}

static int lower_node(Scope *scope, const AstNode *ast) {
    switch (ast->kind) {
    case AST_NUMBER:
        return graph_add_constant(scope->graph, ast->number);
    case AST_NAME:
    case AST_DEFINITION:
        return lower_name(scope, ast);
    case AST_INDEX:
        return lower_subscript(scope, ast);
    case AST_CALL:
        return lower_call(scope, ast);
    case AST_NEGATION:
        return graph_scale(scope->graph, -1, scope_lower_ast(scope, ast->children));
    case AST_SUM:
    case AST_PRODUCT:
    case AST_POWER:
        return lower_chain(scope, ast);
    default:
        return REPORT_ERROR(scope, ast, "expected a value; an inequality belongs in `where`");
    }
}

int scope_lower_ast(Scope *scope, const AstNode *ast) {
    if (!scope->is_unlimited &&
        (++scope->operation_count > MAX_OPERATIONS || scope->graph->node_count > MAX_NODES))
        REPORT_ERROR(scope, ast,
                     "too large: with its sums expanded, the limit is %d operations, %d of them distinct",
                     MAX_OPERATIONS, MAX_NODES);
    if (scope->depth >= MAX_LOWERING_DEPTH)
        REPORT_ERROR(scope, ast, "nested more than %d deep, with its definitions", MAX_LOWERING_DEPTH);
    if (scope->has_failed)
        return graph_add_constant(scope->graph, 0);
    scope->depth++;
    int node = lower_node(scope, ast);
    scope->depth--;
    if (!scope->is_unlimited && graph_is_constant(scope->graph, node) &&
        !isfinite(scope->graph->nodes[node].value))
        return REPORT_ERROR(scope, ast, "this subexpression is not a finite number");
    return node;
}
