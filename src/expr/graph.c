#include "expr/graph.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

static constexpr int INITIAL_SLOT_COUNT = 128;
static constexpr int MAX_EXPANDED_EXPONENT = 64;
static constexpr int MAX_SORTED_FACTORS = 16;

static uint64_t get_bits(double value) {
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static bool are_nodes_equal(const GraphNode *x, const GraphNode *y) {
    return x->op == y->op && x->a == y->a && x->b == y->b && get_bits(x->value) == get_bits(y->value);
}

// Returns the slot that holds `node`, or else the empty slot in which to insert it.
static int *find_slot(const Graph *graph, const GraphNode *node) {
    const uint64_t words[] = {(uint64_t)node->op, (uint64_t)node->a, (uint64_t)node->b, get_bits(node->value),
                              0};
    uint64_t hash = 0;
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        hash = (hash ^ words[i]) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 32;
    }
    for (;; hash++) {
        int *slot = &graph->slots[hash & (graph->slot_count - 1)];
        if (*slot == 0 || are_nodes_equal(&graph->nodes[*slot - 1], node))
            return slot;
    }
}

static int intern_node(Graph *graph, GraphNode node) {
    if (2 * graph->node_count >= graph->slot_count) {
        graph->slot_count = graph->slot_count ? 4 * graph->slot_count : INITIAL_SLOT_COUNT;
        graph->slots = ARENA_NEW(graph->arena, int, graph->slot_count);
        for (size_t i = 0; i < graph->node_count; i++)
            *find_slot(graph, &graph->nodes[i]) = (int)i + 1;
    }
    int *slot = find_slot(graph, &node);
    if (*slot == 0) {
        *ARENA_PUSH(graph->arena, graph->nodes, graph->node_count) = node;
        *slot = (int)graph->node_count;
    }
    return *slot - 1;
}

int graph_add_constant(Graph *graph, double value) {
    return intern_node(graph, (GraphNode){.op = OP_CONSTANT, .a = -1, .b = -1, .value = value});
}

int graph_add_input(Graph *graph, int index) {
    return intern_node(graph, (GraphNode){.op = OP_INPUT, .a = -1, .b = -1, .value = index});
}

static int intern_commutative(Graph *graph, int op, int a, int b) {
    return intern_node(graph, (GraphNode){.op = op, .a = a < b ? a : b, .b = a < b ? b : a});
}

ScaledNode graph_extract_factor(const Graph *graph, int index) {
    GraphNode node = graph->nodes[index];
    if (node.op == OP_CONSTANT)
        return (ScaledNode){node.value, -1};
    if (node.op == OP_MULTIPLY && graph_is_constant(graph, node.a))
        return (ScaledNode){graph->nodes[node.a].value, node.b};
    return (ScaledNode){1, index};
}

static int add_scaled(Graph *graph, double factor, int remainder) {
    if (remainder < 0 || factor == 0)
        return graph_add_constant(graph, factor);
    return factor == 1 ? remainder
                       : intern_node(graph, (GraphNode){.op = OP_MULTIPLY,
                                                        .a = graph_add_constant(graph, factor),
                                                        .b = remainder});
}

int graph_scale(Graph *graph, double factor, int a) {
    ScaledNode x = graph_extract_factor(graph, a);
    return add_scaled(graph, factor * x.factor, x.remainder);
}

// Constant factors are hoisted, so that those of a derivative cancel: (q^4/4)' becomes q*q^2.
static int add_product(Graph *graph, int a, int b) {
    ScaledNode x = graph_extract_factor(graph, a), y = graph_extract_factor(graph, b);
    int remainder = x.remainder < 0   ? y.remainder
                    : y.remainder < 0 ? x.remainder
                                      : intern_commutative(graph, OP_MULTIPLY, x.remainder, y.remainder);
    return add_scaled(graph, x.factor * y.factor, remainder);
}

static int add_sum(Graph *graph, int a, int b) {
    ScaledNode x = graph_extract_factor(graph, a), y = graph_extract_factor(graph, b);
    if (x.factor == 0 || y.factor == 0)
        return x.factor == 0 ? b : a;
    if (x.remainder == y.remainder)
        return add_scaled(graph, x.factor + y.factor, x.remainder);
    return intern_commutative(graph, OP_ADD, a, b);
}

static int add_integer_power(Graph *graph, int base, int exponent) {
    if (exponent < 0)
        return add_integer_power(graph, graph_apply(graph, OP_RECIPROCAL, base, -1), -exponent);
    if (exponent == 0)
        return graph_add_constant(graph, 1);
    int half = add_integer_power(graph, base, exponent / 2), square = add_product(graph, half, half);
    return exponent % 2 ? add_product(graph, square, base) : square;
}

// An exponent such as 2.5 uses pow, because the derivative of a square root at 0 would give 0/0.
static int add_power(Graph *graph, int base, int exponent) {
    double value = graph_is_constant(graph, exponent) ? graph->nodes[exponent].value : NAN;
    if (fabs(value) <= MAX_EXPANDED_EXPONENT && value == rint(value))
        return add_integer_power(graph, base, (int)value);
    if (value >= -MAX_EXPANDED_EXPONENT && value < 1 && 2 * value == rint(2 * value))
        return add_integer_power(graph, graph_apply(graph, OP_SQRT, base, -1), (int)(2 * value));
    return intern_node(graph, (GraphNode){.op = OP_POWER, .a = base, .b = exponent});
}

int graph_apply(Graph *graph, int op, int a, int b) {
    if (graph_is_constant(graph, a) && (b < 0 || graph_is_constant(graph, b))) {
        double x = graph->nodes[a].value;
        return graph_add_constant(graph, b < 0 ? operations[op].unary(x)
                                               : operations[op].binary(x, graph->nodes[b].value));
    }
    switch (op) {
    case OP_ADD:
        return add_sum(graph, a, b);
    case OP_MULTIPLY:
        return add_product(graph, a, b);
    case OP_POWER:
        return add_power(graph, a, b);
    default:
        return intern_node(graph, (GraphNode){.op = op, .a = a, .b = b});
    }
}

int graph_subtract(Graph *graph, int a, int b) {
    return add_sum(graph, a, graph_scale(graph, -1, b));
}

// The reciprocal node is shared with the derivative and with other quotients.
int graph_divide(Graph *graph, int a, int b) {
    if (graph_is_constant(graph, a) && graph_is_constant(graph, b))
        return graph_add_constant(graph, graph->nodes[a].value / graph->nodes[b].value);
    return add_product(graph, a, graph_apply(graph, OP_RECIPROCAL, b, -1));
}

typedef struct {
    int nodes[MAX_SORTED_FACTORS], count;
} FactorList;

// Inserts the factors of `index`, a remainder, into the ascending `list`. Returns false if it overflows or
// the product is nested deeper than `max_depth`.
static bool insert_factors(const Graph *graph, int index, int max_depth, FactorList *list) {
    GraphNode node = graph->nodes[index];
    if (node.op == OP_MULTIPLY)
        return max_depth > 0 && insert_factors(graph, node.a, max_depth - 1, list) &&
               insert_factors(graph, node.b, max_depth - 1, list);
    if (list->count == MAX_SORTED_FACTORS)
        return false;
    int position = list->count++;
    for (; position > 0 && list->nodes[position - 1] > index; position--)
        list->nodes[position] = list->nodes[position - 1];
    list->nodes[position] = index;
    return true;
}

static int add_sorted_product(Graph *graph, int a, int b) {
    ScaledNode x = graph_extract_factor(graph, a), y = graph_extract_factor(graph, b);
    FactorList list = {};
    if (x.remainder < 0 || y.remainder < 0 ||
        !insert_factors(graph, x.remainder, MAX_SORTED_FACTORS, &list) ||
        !insert_factors(graph, y.remainder, MAX_SORTED_FACTORS, &list))
        return add_product(graph, a, b);
    int product = list.nodes[0];
    for (int k = 1; k < list.count; k++)
        product = intern_commutative(graph, OP_MULTIPLY, product, list.nodes[k]);
    return add_scaled(graph, x.factor * y.factor, product);
}

void graph_sort_products(Graph *graph, int *nodes, size_t count) {
    size_t node_count = graph->node_count;
    int *sorted = ARENA_NEW(graph->arena, int, node_count);
    for (size_t index = 0; index < node_count; index++) {
        GraphNode node = graph->nodes[index];
        if (node.a < 0)
            sorted[index] = (int)index;
        else if (node.op == OP_MULTIPLY)
            sorted[index] = add_sorted_product(graph, sorted[node.a], sorted[node.b]);
        else
            sorted[index] = graph_apply(graph, node.op, sorted[node.a], node.b < 0 ? -1 : sorted[node.b]);
    }
    for (size_t k = 0; k < count; k++)
        nodes[k] = sorted[nodes[k]];
}
