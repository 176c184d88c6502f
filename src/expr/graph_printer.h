// Formats a node of a graph as a sum of products.
#pragma once

#include "expr/graph.h"

// Returns `node` as an expression, with like terms collected and coefficients of 12 significant digits.
// `input_names` has the name of each input.
const char *graph_format_node(Arena *arena, const Graph *graph, int node, const char *const *input_names);
