// An expression graph in which equal subexpressions share a node. Every node follows its operands.
#pragma once

#include "base/arena.h"
#include "base/name_table.h"

// These are the operations that the interpreter names. The other rows of `operations` follow them.
typedef enum {
    OP_CONSTANT,
    OP_INPUT,
    OP_ADD,
    OP_MULTIPLY,
    OP_MULTIPLY_ADD, // It occurs only in programs.
    OP_RECIPROCAL,
    OP_POWER,
    OP_SQRT,
    OP_EXP,
    OP_LOG,
    OP_SIN,
    OP_COS,
    OP_SINH,
    OP_COSH,
    OP_TANH,
    OP_ABS,
} Opcode;

typedef struct {
    const char *name; // It is empty if an expression cannot call the operation by name.
    double (*unary)(double);
    double (*binary)(double, double);
    const char
        *derivatives; // It lists the partial derivatives, in terms of the operands a, b and the result y.
} Operation;

extern const Operation operations[];
extern const NameTable operation_names;

typedef struct {
    int op;       // It is an index into `operations`.
    int a, b;     // Each is the node index of an operand, or -1.
    double value; // It is the value of a constant, or the index of an input.
} GraphNode;

// An empty graph is `{.arena = arena}`.
typedef struct {
    Arena *arena;
    GraphNode *nodes;
    size_t node_count;
    int *slots; // This hash table holds node indices plus one, and 0 in an empty slot.
    size_t slot_count;
} Graph;

// Each returns a node index, after folding constants and collecting constant factors.
int graph_add_constant(Graph *graph, double value);
int graph_add_input(Graph *graph, int index);
int graph_apply(Graph *graph, int op, int a, int b); // `b` is -1 for a unary operation.
int graph_scale(Graph *graph, double factor, int a);
int graph_subtract(Graph *graph, int a, int b);
int graph_divide(Graph *graph, int a, int b);

static inline bool graph_is_constant(const Graph *graph, int node) {
    return graph->nodes[node].op == OP_CONSTANT;
}

static inline bool graph_is_zero(const Graph *graph, int node) {
    return graph_is_constant(graph, node) && graph->nodes[node].value == 0;
}

// A node equals `factor` times the node `remainder`, which is -1 for a constant.
typedef struct {
    double factor;
    int remainder;
} ScaledNode;

ScaledNode graph_extract_factor(const Graph *graph, int index);

// Replaces each of `nodes` [count] by an equal node whose products have their factors in ascending order.
// Equal monomials then share a node, and a sum of multiples of one monomial is collected.
void graph_sort_products(Graph *graph, int *nodes, size_t count);

// Fills `gradient` [input_count] with the nodes of the partial derivatives of `node`.
void graph_add_gradient(Graph *graph, int node, int input_count, int *gradient);
