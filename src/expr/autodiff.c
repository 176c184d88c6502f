// Reverse-mode differentiation of a graph, with the derivatives in the table `operations`.
#include "expr/lowering.h"

typedef struct {
    Graph *graph;
    Arena *scratch;
    Scope scope;                 // It binds a, b and y.
    const AstNode **derivatives; // Each operation's entry is parsed on first use.
    int *adjoints;
} ReversePass;

static void propagate_adjoint(ReversePass *pass, int index) {
    Graph *graph = pass->graph;
    GraphNode node = graph->nodes[index];
    const AstNode **derivatives = &pass->derivatives[node.op];
    if (!*derivatives)
        *derivatives =
            ast_parse(pass->scratch, "derivative", operations[node.op].derivatives, pass->scope.error);
    const int values[] = {node.a, node.b, index};
    for (size_t i = 0; i < COUNT_OF(values); i++)
        pass->scope.bindings[i].node = values[i];
    const int *operand = values;
    for (const AstNode *derivative = (*derivatives)->children; derivative && operand < values + 2;
         derivative = derivative->next, operand++) {
        if (graph_is_constant(graph, *operand))
            continue;
        int contribution =
            graph_apply(graph, OP_MULTIPLY, pass->adjoints[index], scope_lower_ast(&pass->scope, derivative));
        pass->adjoints[*operand] = graph_apply(graph, OP_ADD, pass->adjoints[*operand], contribution);
    }
}

void graph_add_gradient(Graph *graph, int node, int input_count, int *gradient) {
    Error unused_error = {}; // The unit tests check every derivative in the table.
    Arena scratch = {};
    Binding bindings[3];
    ReversePass pass = {
        .graph = graph,
        .scratch = &scratch,
        .scope = {.graph = graph, .error = &unused_error, .is_unlimited = true, .bindings = bindings},
        .derivatives = ARENA_NEW(&scratch, const AstNode *, operation_names.count),
        .adjoints = ARENA_NEW(&scratch, int, (size_t)node + 1),
    };
    scope_bind(&pass.scope, "a", 0);
    scope_bind(&pass.scope, "b", 0);
    scope_bind(&pass.scope, "y", 0);
    int zero = graph_add_constant(graph, 0);
    for (int i = 0; i < input_count; i++)
        gradient[i] = zero;
    for (int i = 0; i < node; i++)
        pass.adjoints[i] = zero;
    pass.adjoints[node] = graph_add_constant(graph, 1);
    for (int i = node; i >= 0; i--) {
        GraphNode current = graph->nodes[i];
        if (current.op == OP_INPUT && current.value < input_count) // The graph may have further inputs.
            gradient[(int)current.value] = pass.adjoints[i];
        else if (current.op != OP_INPUT && current.op != OP_CONSTANT && pass.adjoints[i] != zero)
            propagate_adjoint(&pass, i);
    }
    arena_free(&scratch);
}
