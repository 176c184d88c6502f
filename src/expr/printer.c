// Formats expressions in canonical form, and the locations of their errors.
#include "expr/parser.h"

#include "base/number.h"

#include <ctype.h>
#include <stdio.h>

static constexpr int EXCERPT_LENGTH_BEFORE = 50;
static constexpr int EXCERPT_LENGTH_AFTER = 25;

typedef struct {
    Arena *arena;
    char *text;
    size_t length;
} AstPrinter;

static void append_string(AstPrinter *printer, const char *text) {
    for (; *text; text++)
        *ARENA_PUSH(printer->arena, printer->text, printer->length) = *text;
}

static void append_lower_case(AstPrinter *printer, const char *text) {
    for (; *text; text++)
        append_string(printer, (char[]){(char)tolower((unsigned char)*text), '\0'});
}

static void append_ast(AstPrinter *printer, const AstNode *ast);

// Appends `child`, in parentheses if its precedence is below `min_precedence`.
static void append_operand(AstPrinter *printer, const AstNode *child, AstKind min_precedence) {
    append_string(printer, child->kind < min_precedence ? "(" : "");
    append_ast(printer, child);
    append_string(printer, child->kind < min_precedence ? ")" : "");
}

static void append_children(AstPrinter *printer, const AstNode *ast, const char *separator) {
    for (const AstNode *child = ast->children; child; child = child->next) {
        append_ast(printer, child);
        append_string(printer, child->next ? separator : "");
    }
}

static void append_chain(AstPrinter *printer, const AstNode *chain) {
    const char *space = chain->kind == AST_PRODUCT ? "" : " ";
    append_operand(printer, chain->children, chain->kind);
    for (const AstNode *child = chain->children->next; child; child = child->next) {
        append_string(printer, space);
        append_string(printer, child->operator_symbol);
        append_string(printer, space);
        append_operand(printer, child, chain->kind + 1);
    }
}

static void append_ast(AstPrinter *printer, const AstNode *ast) {
    switch (ast->kind) {
    case AST_LIST:
        append_children(printer, ast, "; ");
        break;
    case AST_DEFINITION:
        append_string(printer, ast->name);
        append_string(printer, " = ");
        append_ast(printer, ast->children);
        break;
    case AST_COMPARISON:
    case AST_SUM:
    case AST_PRODUCT:
        append_chain(printer, ast);
        break;
    case AST_NEGATION:
        append_string(printer, "-");
        append_operand(printer, ast->children, AST_NEGATION);
        break;
    case AST_POWER:
        append_operand(printer, ast->children, AST_NUMBER);
        append_string(printer, "^");
        append_operand(printer, ast->children->next, AST_NEGATION);
        break;
    case AST_NUMBER:
        append_string(printer, number_format(ast->number).string);
        break;
    case AST_NAME:
        append_string(printer, ast->name);
        break;
    case AST_CALL:
    case AST_INDEX:
        append_lower_case(printer, ast->name);
        append_string(printer, ast->kind == AST_CALL ? "(" : "[");
        append_children(printer, ast, ", ");
        append_string(printer, ast->kind == AST_CALL ? ")" : "]");
        break;
    }
}

const char *ast_format(Arena *arena, const AstNode *ast) {
    AstPrinter printer = {.arena = arena};
    append_ast(&printer, ast);
    *ARENA_PUSH(arena, printer.text, printer.length) = '\0';
    return printer.text;
}

bool ast_add_error_location(const ExpressionSource *source, size_t offset, Error *error) {
    size_t caret_offset = offset < EXCERPT_LENGTH_BEFORE ? offset : EXCERPT_LENGTH_BEFORE;
    char excerpt[EXCERPT_LENGTH_BEFORE + EXCERPT_LENGTH_AFTER + 1];
    snprintf(excerpt, caret_offset + EXCERPT_LENGTH_AFTER + 1, "%s", source->text + offset - caret_offset);
    for (char *character = excerpt; *character; character++)
        if (!isascii(*character) || !isprint((unsigned char)*character))
            *character = isspace((unsigned char)*character) ? ' ' : '?';
    Error cause = *error;
    error_set_input(error, "%s: column %zu: %s\n    %s\n    %*s^", source->key, offset + 1, cause.message,
                    excerpt, (int)caret_offset, "");
    return error_set_key(error, source->key);
}
