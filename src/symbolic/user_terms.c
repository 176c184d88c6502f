#include "symbolic/user_terms.h"

#include "base/strings.h"
#include "expr/lowering.h"

#include <stdlib.h>

typedef struct {
    AstNode *statement;
    bool is_constant, is_used;
} Statement;

typedef struct {
    Arena *arena;
    Statement *statements;
    size_t statement_count;
    int node_count;
} Substitution;

static Statement *find_definition(const Substitution *substitution, const char *name) {
    for (size_t i = substitution->statement_count; i-- > 0;) {
        Statement *candidate = &substitution->statements[i];
        if (candidate->statement->kind == AST_DEFINITION && string_equals(candidate->statement->name, name))
            return candidate;
    }
    return nullptr;
}

// Returns a copy of `ast` without its siblings. The copy is incomplete once `node_count` exceeds MAX_TOKENS.
static AstNode *substitute_names(Substitution *substitution, const AstNode *ast, bool is_substituted) {
    Statement *definition = ast->kind == AST_NAME && !is_substituted && coordinate_parse_index(ast->name) < 0
                                ? find_definition(substitution, ast->name)
                                : nullptr;
    if (definition)
        definition->is_used = true;
    const AstNode *value = definition ? definition->statement->children : nullptr;
    const AstNode *source = value ? value : ast;
    AstNode *copy = arena_copy(substitution->arena, source, 1, sizeof *source), **link = &copy->children;
    copy->operator_symbol = ast->operator_symbol;
    copy->children = copy->next = nullptr;
    for (const AstNode *child = source->children; child && ++substitution->node_count <= MAX_TOKENS;
         child = child->next) {
        *link = substitute_names(substitution, child, is_substituted || definition);
        link = &(*link)->next;
    }
    return copy;
}

static bool add_statements(Substitution *substitution, const char *key, const char *text, bool is_constant,
                           Error *error) {
    const AstNode *list = ast_parse(substitution->arena, key, text, error);
    for (const AstNode *statement = list ? list->children : nullptr; statement; statement = statement->next) {
        AstNode *copy = substitute_names(substitution, statement, false);
        *ARENA_PUSH(substitution->arena, substitution->statements, substitution->statement_count) =
            (Statement){.statement = copy, .is_constant = is_constant};
    }
    return list != nullptr;
}

static int compare_strings(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool add_all_statements(Substitution *substitution, const char *text, const char *constants,
                               Error *error) {
    StringList assignments = string_split(substitution->arena, constants, " ");
    const char *definitions = string_join(substitution->arena, assignments.items, assignments.count, ";");
    return (!*constants || add_statements(substitution, "constants", definitions, true, error)) &&
           add_statements(substitution, "terms", text, false, error);
}

StringList user_terms_find_constants(Arena *arena, const char *text, const char *constants) {
    Substitution substitution = {.arena = arena};
    StringList names = {};
    if (!*text || !*constants || !add_all_statements(&substitution, text, constants, &(Error){}))
        return names;
    for (size_t i = 0; i < substitution.statement_count; i++)
        if (substitution.statements[i].is_constant && substitution.statements[i].is_used)
            *ARENA_PUSH(arena, names.items, names.count) = substitution.statements[i].statement->name;
    return names;
}

const char *user_terms_canonicalise(Arena *arena, const char *text, const char *constants, Error *error) {
    Substitution substitution = {.arena = arena};
    StringList terms = {};
    if (!add_all_statements(&substitution, text, constants, error))
        return nullptr;
    if (substitution.node_count > MAX_TOKENS) {
        error_set_input(error, "with their definitions substituted, the terms exceed the limit of %d tokens",
                        MAX_TOKENS);
        return nullptr;
    }
    for (size_t i = 0; i < substitution.statement_count; i++) {
        const Statement *item = &substitution.statements[i];
        bool has_definitions =
            substitution.statements[substitution.statement_count - 1].statement->kind != AST_DEFINITION;
        if (!item->is_constant && !(has_definitions && item->is_used))
            *ARENA_PUSH(arena, terms.items, terms.count) = ast_format(arena, item->statement);
    }
    if (terms.count > 1)
        qsort((void *)terms.items, terms.count, sizeof *terms.items, compare_strings);
    return string_join(arena, terms.items, terms.count, "; ");
}
