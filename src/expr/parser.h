// Parses expressions to syntax trees, and formats them in canonical form.
#pragma once

#include "base/arena.h"

constexpr int MAX_TOKENS = 20'000;
constexpr int MAX_NESTING = 100;
constexpr int MAX_NAME_LENGTH = 64;

// The kinds are in order of increasing precedence. A comparison, a sum and a product are chains, in which
// every child but the first has an operator.
typedef enum {
    AST_LIST,       // a; b
    AST_DEFINITION, // name = a
    AST_COMPARISON, // a < b <= c
    AST_SUM,        // a + b - c
    AST_PRODUCT,    // a * b / c
    AST_NEGATION,
    AST_POWER,
    AST_NUMBER,
    AST_NAME,
    AST_CALL,  // name(a, b)
    AST_INDEX, // name[a]
} AstKind;

typedef struct {
    const char *key, *text; // `key` is a static string, with which every error message starts.
} ExpressionSource;

typedef struct AstNode {
    AstKind kind;
    const char *name;
    double number;
    const char *operator_symbol; // In a chain, it is the operator before this node.
    struct AstNode *children, *next;
    const ExpressionSource *source;
    size_t offset; // It is the byte offset in the source text.
} AstNode;

// Returns an AST_LIST with at least one child, or null on an error.
[[nodiscard]] const AstNode *ast_parse(Arena *arena, const char *key, const char *text, Error *error);
// Returns the canonical form of `ast`, which has no redundant parentheses.
const char *ast_format(Arena *arena, const AstNode *ast);
// Prefixes the message with the key and the column, appends an excerpt with a caret at `offset`, and sets
// `error->key`. Returns false.
[[nodiscard]] bool ast_add_error_location(const ExpressionSource *source, size_t offset, Error *error);

static inline int ast_count_children(const AstNode *ast) {
    int count = 0;
    for (const AstNode *child = ast->children; child; child = child->next)
        count++;
    return count;
}
