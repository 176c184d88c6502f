// Resolves the names of a syntax tree and lowers it to a graph, with every sum expanded.
#pragma once

#include "expr/graph.h"
#include "expr/parser.h"

constexpr int MAX_NAMES = 500;            // It counts constants, definitions and summation indices.
constexpr int MAX_NODES = 200'000;        // It counts distinct operations.
constexpr int MAX_OPERATIONS = 2'000'000; // It counts all operations.

typedef struct {
    const char *name;
    int node;                  // It is -1 for a definition that has not been evaluated.
    const AstNode *definition; // It is null for a constant or a summation index.
    bool is_index, is_used;
    // If the definition read the index of an enclosing sum, `node` is valid only for `term_serial`.
    size_t outermost_index, term_serial;
} Binding;

// The caller sets the first five fields and zeroes the rest. After an error, `has_failed` is set and every
// lowered node is the constant 0. A position is an index into `bindings` plus one, or 0 for none.
typedef struct {
    Graph *graph;
    Error *error;
    int n;             // The inputs are q1..qn, then p1..pn.
    bool is_unlimited; // It disables the size and finiteness checks, for the project's own expressions.
    // It makes every index wrap, and a bare q or p never stand for the site i of a sum, as in 0.1.0.
    bool is_first_revision;

    bool has_failed;
    Binding *bindings;
    size_t binding_count;
    size_t visibility_limit;    // Bindings from this position on are hidden, except summation indices.
    size_t outermost_index;     // It is the position of the outermost summation index that was read.
    size_t outer_binding_count; // It is `binding_count` on entry to the definition being evaluated.
    size_t term_serial;         // It changes with each term of a sum.
    size_t operation_count;
    int depth;
} Scope;

void scope_bind(Scope *scope, const char *name, int node);
// Binds an AST_DEFINITION. It is evaluated at each use, so it may refer to a summation index.
void scope_define(Scope *scope, const AstNode *definition);
// Returns the innermost visible binding of `name`, or null.
Binding *scope_find(const Scope *scope, const char *name);
// Adds the nodes of `ast` to the graph, and returns the index of its value.
int scope_lower_ast(Scope *scope, const AstNode *ast);
// Records `message` at the column of `ast`, unless an error is already recorded. Returns the node of 0.
int scope_report_error(Scope *scope, const AstNode *ast, const char *message);

// Returns k for the name qk or pk, 0 for q or p, and -1 for any other name.
int coordinate_parse_index(const char *name);
