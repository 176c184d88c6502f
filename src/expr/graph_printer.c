#include "expr/graph_printer.h"

#include "base/strings.h"

#include <math.h>
#include <stdlib.h>

// A product with more terms or factors than these is not expanded.
static constexpr size_t MAX_PRODUCT_TERMS = 64;
static constexpr size_t MAX_FACTORS = 32;

// Each factor is a node that is not expanded. They are in ascending order.
typedef struct {
    double coefficient;
    int factors[MAX_FACTORS];
    size_t factor_count;
} Product;

typedef struct {
    Product *items;
    size_t count;
} ProductSum;

typedef struct {
    Arena *arena;
    const Graph *graph;
    const char *const *input_names;
    ProductSum *expansions; // [node]; it is empty until the node is expanded
} GraphPrinter;

static int compare_products(const void *left, const void *right) {
    const Product *a = left, *b = right;
    if (a->factor_count != b->factor_count)
        return a->factor_count < b->factor_count ? -1 : 1;
    for (size_t i = 0; i < a->factor_count; i++)
        if (a->factors[i] != b->factors[i])
            return a->factors[i] < b->factors[i] ? -1 : 1;
    return 0;
}

static int compare_nodes(const void *a, const void *b) {
    return *(const int *)a - *(const int *)b;
}

static void add_product(const GraphPrinter *printer, ProductSum *sum, const Product *product) {
    for (size_t k = 0; k < sum->count; k++)
        if (compare_products(&sum->items[k], product) == 0) {
            sum->items[k].coefficient += product->coefficient;
            return;
        }
    *ARENA_PUSH(printer->arena, sum->items, sum->count) = *product;
}

// Returns an empty sum if the result would be too large.
static ProductSum multiply_sums(const GraphPrinter *printer, ProductSum a, ProductSum b) {
    ProductSum sum = {};
    if (a.count > 1 && b.count > 1 && a.count * b.count > MAX_PRODUCT_TERMS)
        return sum;
    for (size_t k = 0; k < a.count * b.count; k++) {
        Product product = a.items[k / b.count];
        const Product *other = &b.items[k % b.count];
        if (product.factor_count + other->factor_count > MAX_FACTORS)
            return (ProductSum){};
        product.coefficient *= other->coefficient;
        for (size_t i = 0; i < other->factor_count; i++)
            product.factors[product.factor_count++] = other->factors[i];
        qsort(product.factors, product.factor_count, sizeof *product.factors, compare_nodes);
        add_product(printer, &sum, &product);
    }
    return sum;
}

// Expanding the powers of an input's distance from a constant would lose digits.
static bool is_shifted_input(const Graph *graph, GraphNode node) {
    return node.op == OP_ADD && ((graph->nodes[node.a].op == OP_INPUT && graph_is_constant(graph, node.b)) ||
                                 (graph->nodes[node.b].op == OP_INPUT && graph_is_constant(graph, node.a)));
}

static ProductSum expand_node(const GraphPrinter *printer, int index);

static ProductSum add_nodes(const GraphPrinter *printer, int a, int b) {
    ProductSum sum = {}, parts[] = {expand_node(printer, a), expand_node(printer, b)};
    for (size_t part = 0; part < COUNT_OF(parts); part++)
        for (size_t k = 0; k < parts[part].count; k++)
            add_product(printer, &sum, &parts[part].items[k]);
    return sum;
}

static ProductSum expand_node(const GraphPrinter *printer, int index) {
    GraphNode node = printer->graph->nodes[index];
    ProductSum *sum = &printer->expansions[index];
    if (sum->count > 0)
        return *sum;
    if (node.op == OP_CONSTANT)
        add_product(printer, sum, &(Product){.coefficient = node.value});
    else if (node.op == OP_MULTIPLY)
        *sum = multiply_sums(printer, expand_node(printer, node.a), expand_node(printer, node.b));
    else if (node.op == OP_ADD && !is_shifted_input(printer->graph, node))
        *sum = add_nodes(printer, node.a, node.b);
    if (sum->count == 0)
        add_product(printer, sum, &(Product){.coefficient = 1, .factors = {index}, .factor_count = 1});
    return *sum;
}

static const char *format_sum(const GraphPrinter *printer, ProductSum sum, bool is_outermost);

static const char *format_operand(const GraphPrinter *printer, int index) {
    return format_sum(printer, expand_node(printer, index), false);
}

// Returns the factor `index` to the power `exponent`.
static const char *format_power(const GraphPrinter *printer, int index, int exponent) {
    Arena *arena = printer->arena;
    const Graph *graph = printer->graph;
    GraphNode node = graph->nodes[index];
    const char *base = nullptr;
    if (node.op == OP_INPUT) {
        base = printer->input_names[(int)node.value];
    } else if (node.op == OP_RECIPROCAL) {
        base = arena_printf(arena, "(%s)", format_operand(printer, node.a));
        exponent = -exponent;
    } else if (node.op == OP_ADD) {
        bool is_constant_first = graph_is_constant(graph, node.a);
        double shift = graph->nodes[is_constant_first ? node.a : node.b].value;
        base = arena_printf(arena, "(%s %c %s)", format_operand(printer, is_constant_first ? node.b : node.a),
                            shift < 0 ? '-' : '+', string_format_number(arena, fabs(shift)));
    } else if (node.op == OP_MULTIPLY) {
        base = arena_printf(arena, "((%s)*(%s))", format_operand(printer, node.a),
                            format_operand(printer, node.b));
    } else {
        base = arena_printf(arena, "%s(%s%s%s)", operations[node.op].name, format_operand(printer, node.a),
                            node.b < 0 ? "" : ", ", node.b < 0 ? "" : format_operand(printer, node.b));
    }
    return exponent == 1 ? base : arena_printf(arena, "%s^%d", base, exponent);
}

// Only the outermost sum shows a coefficient of 1.
static const char *format_product(const GraphPrinter *printer, const Product *product, bool is_outermost) {
    StringList parts = {};
    if (is_outermost || fabs(product->coefficient) != 1 || product->factor_count == 0)
        *ARENA_PUSH(printer->arena, parts.items, parts.count) =
            arena_printf(printer->arena, "%.12g", fabs(product->coefficient));
    for (size_t first = 0, end = 0; first < product->factor_count; first = end) {
        while (end < product->factor_count && product->factors[end] == product->factors[first])
            end++;
        const char *power = format_power(printer, product->factors[first], (int)(end - first));
        *ARENA_PUSH(printer->arena, parts.items, parts.count) = power;
    }
    return string_join(printer->arena, parts.items, parts.count, "*");
}

static const char *format_sum(const GraphPrinter *printer, ProductSum sum, bool is_outermost) {
    StringList parts = {};
    if (sum.count > 1)
        qsort(sum.items, sum.count, sizeof *sum.items, compare_products);
    for (const Product *product = sum.items; product < sum.items + sum.count; product++) {
        if (product->coefficient == 0)
            continue;
        const char *sign =
            product->coefficient < 0 ? (parts.count ? " - " : "-") : (parts.count ? " + " : "");
        *ARENA_PUSH(printer->arena, parts.items, parts.count) =
            arena_printf(printer->arena, "%s%s", sign, format_product(printer, product, is_outermost));
    }
    return parts.count ? string_join(printer->arena, parts.items, parts.count, "") : "0";
}

const char *graph_format_node(Arena *arena, const Graph *graph, int node, const char *const *input_names) {
    Arena scratch = {};
    GraphPrinter printer = {.arena = &scratch,
                            .graph = graph,
                            .input_names = input_names,
                            .expansions = ARENA_NEW(&scratch, ProductSum, graph->node_count)};
    // The operands along a long chain of additions are collected once, not at each link.
    ProductSum sum = {};
    int *pending = nullptr;
    size_t pending_count = 0;
    *ARENA_PUSH(&scratch, pending, pending_count) = node;
    for (size_t k = 0; k < pending_count; k++) {
        GraphNode current = graph->nodes[pending[k]];
        if (current.op == OP_ADD && !is_shifted_input(graph, current)) {
            *ARENA_PUSH(&scratch, pending, pending_count) = current.a;
            *ARENA_PUSH(&scratch, pending, pending_count) = current.b;
            continue;
        }
        ProductSum part = expand_node(&printer, pending[k]);
        for (size_t i = 0; i < part.count; i++)
            add_product(&printer, &sum, &part.items[i]);
    }
    const char *text = arena_printf(arena, "%s", format_sum(&printer, sum, true));
    arena_free(&scratch);
    return text;
}
