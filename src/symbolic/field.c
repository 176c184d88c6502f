#include "symbolic/field.h"

#include "base/strings.h"
#include "expr/graph_printer.h"

const int *field_add_velocity(Graph *graph, const TermLibrary *library, const double *coefficients) {
    int n = library->spec.n, input_count = term_library_count_inputs(&library->spec);
    int *gradient = ARENA_NEW(graph->arena, int, (size_t)input_count);
    int *velocity = ARENA_NEW(graph->arena, int, 2 * (size_t)n);
    graph_add_gradient(graph, term_library_add_sum(library, graph, coefficients, TERM_HAMILTONIAN),
                       input_count, gradient);
    for (int i = 0; i < n; i++) {
        velocity[i] = gradient[n + i];
        velocity[n + i] = graph_scale(graph, -1, gradient[i]);
        if (library->spec.has_forces)
            velocity[n + i] = graph_apply(graph, OP_ADD, velocity[n + i],
                                          term_library_add_sum(library, graph, coefficients, i + 1));
    }
    return velocity;
}

static void compile_jacobian(Arena *arena, Graph *graph, const int *velocity, SymbolicField *field) {
    int dimension = field->dimension, *gradient = ARENA_NEW(graph->arena, int, (size_t)dimension);
    int *nodes = nullptr;
    JacobianEntry *entries = nullptr;
    size_t node_count = 0, entry_count = 0;
    for (int row = 0; row < dimension; row++) {
        graph_add_gradient(graph, velocity[row], dimension, gradient);
        for (int column = 0; column < dimension; column++) {
            if (graph_is_zero(graph, gradient[column]))
                continue;
            *ARENA_PUSH(graph->arena, nodes, node_count) = gradient[column];
            *ARENA_PUSH(arena, entries, entry_count) = (JacobianEntry){row, column};
        }
    }
    field->jacobian = program_compile(arena, graph, dimension, nodes, (int)node_count);
    field->entries = entries;
}

static bool is_separable(const Graph *graph, const int *velocity, int n) {
    enum { USES_Q = 1, USES_P = 2 };
    int *uses = ARENA_NEW(graph->arena, int, graph->node_count);
    for (size_t k = 0; k < graph->node_count; k++) {
        GraphNode node = graph->nodes[k];
        if (node.op == OP_INPUT)
            uses[k] = node.value < n ? USES_Q : USES_P;
        else
            uses[k] = (node.a < 0 ? 0 : uses[node.a]) | (node.b < 0 ? 0 : uses[node.b]);
    }
    for (int i = 0; i < n; i++)
        if (uses[velocity[i]] & USES_Q || uses[velocity[n + i]] & USES_P)
            return false;
    return true;
}

SymbolicField field_compile(Arena *arena, const TermLibrary *library, const double *coefficients,
                            FieldParts parts) {
    Arena scratch = {};
    Graph graph = {.arena = &scratch};
    int dimension = 2 * library->spec.n;
    const int *velocity = field_add_velocity(&graph, library, coefficients);
    SymbolicField field = {
        .dimension = dimension,
        .velocity =
            program_compile(arena, &graph, term_library_count_inputs(&library->spec), velocity, dimension)};
    int n = library->spec.n;
    if (is_separable(&graph, velocity, n)) {
        field.halves[0] = program_compile(arena, &graph, field.velocity->input_count, velocity, n);
        field.halves[1] = program_compile(arena, &graph, field.velocity->input_count, velocity + n, n);
    }
    if (parts == FIELD_WITH_JACOBIAN)
        compile_jacobian(arena, &graph, velocity, &field);
    arena_free(&scratch);
    return field;
}

const Program **field_compile_terms(Arena *arena, const TermLibrary *library) {
    const Program **programs = ARENA_NEW(arena, const Program *, library->count);
    for (size_t k = 0; k < library->count; k++) {
        TermLibrary single = term_library_view_term(library, k);
        Arena scratch = {};
        Graph graph = {.arena = &scratch};
        const int *velocity = field_add_velocity(&graph, &single, (double[]){1});
        programs[k] = program_compile(arena, &graph, term_library_count_inputs(&library->spec), velocity,
                                      2 * library->spec.n);
        arena_free(&scratch);
    }
    return programs;
}

const Program *field_compile_hamiltonian(Arena *arena, const TermLibrary *library,
                                         const double *coefficients) {
    Arena scratch = {};
    Graph graph = {.arena = &scratch};
    int energy = term_library_add_sum(library, &graph, coefficients, TERM_HAMILTONIAN);
    const Program *program = program_compile(arena, &graph, 2 * library->spec.n, &energy, 1);
    arena_free(&scratch);
    return program;
}

const char *field_format_equations(Arena *arena, const TermLibrary *library, const double *coefficients) {
    Arena scratch = {};
    Graph graph = {.arena = &scratch};
    int n = library->spec.n, input_count = term_library_count_inputs(&library->spec);
    const char **names = ARENA_NEW(&scratch, const char *, (size_t)input_count);
    for (int k = 0, index = 0; k < input_count; k++) {
        names[k] = term_library_format_variable(&scratch, &library->spec, k, &index);
        graph_add_input(&graph, k); // The order of the nodes is that of the factors in a product.
    }
    const int *velocity = field_add_velocity(&graph, library, coefficients);
    const char **equations = ARENA_NEW(&scratch, const char *, 2 * (size_t)n);
    for (int i = 0; i < 2 * n; i++) {
        int node = i < n && library->spec.is_second_order ? graph_add_input(&graph, n + i) : velocity[i];
        equations[i] =
            arena_printf(&scratch, "d%s/dt = %s", names[i], graph_format_node(&scratch, &graph, node, names));
    }
    const char *text = string_join(arena, equations, 2 * (size_t)n, "; ");
    arena_free(&scratch);
    return text;
}
