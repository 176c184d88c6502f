// A recursive-descent parser. An error moves the cursor to the end of the text, so every rule terminates.
#include "expr/parser.h"

#include "base/name_table.h"
#include "base/number.h"
#include "base/strings.h"
#include "expr/graph.h"

#include <ctype.h>
#include <math.h>
#include <strings.h>

static constexpr char DIGITS[] = "0123456789";

// These prefixes of a name are ignored. A prefix precedes any shorter one with which it starts.
static const char *const module_prefixes[] = {"np.", "numpy.", "jnp.",   "jax.numpy.",     "math.", "Math.",
                                              "sp.", "sympy.", "torch.", "scipy.special.", "std::"};

// The names that NumPy, Mathematica, C and Fortran give to functions of the table `operations`.
static const struct {
    const char *alias, *name;
} function_aliases[] = {
    {"arcsin", "asin"},   {"arccos", "acos"},   {"arctan", "atan"},   {"arctan2", "atan2"},
    {"arcsinh", "asinh"}, {"arccosh", "acosh"}, {"arctanh", "atanh"}, {"power", "pow"},
    {"fabs", "abs"},      {"absolute", "abs"},  {"minimum", "min"},   {"maximum", "max"},
    {"fmin", "min"},      {"fmax", "max"},      {"dsin", "sin"},      {"dcos", "cos"},
    {"dtan", "tan"},      {"dexp", "exp"},      {"dlog", "log"},      {"dsqrt", "sqrt"},
    {"dabs", "abs"},      {"dsinh", "sinh"},    {"dcosh", "cosh"},    {"dtanh", "tanh"},
};

typedef struct {
    Arena *arena;
    const ExpressionSource *source;
    const char *token;   // It is the next token to consume.
    size_t token_length; // It is 0 at the end of the text.
    bool is_line_start;  // A line break precedes `token`.
    int token_count, depth, bracket_depth;
    const char **signatures; // They name the definitions that have arguments, as in "V(q)".
    size_t signature_count;
    bool has_failed;
    Error *error;
} Parser;

static size_t get_offset(const Parser *parser) {
    return (size_t)(parser->token - parser->source->text);
}

static void report_error(Parser *parser, const char *message) {
    if (!parser->has_failed) {
        error_set_input(parser->error, "%s", message);
        (void)ast_add_error_location(parser->source, get_offset(parser), parser->error);
    }
    parser->has_failed = true;
    parser->token += strlen(parser->token);
    parser->token_length = 0;
}

static bool is_name_start(const char *text) {
    return isascii(*text) && (isalpha((unsigned char)*text) || *text == '_');
}

static bool is_number_start(const char *text) {
    return isdigit((unsigned char)text[*text == '.']);
}

// Returns the length of the exponent's marker at `text`: e, Fortran's d, or Mathematica's *^. Returns 0 if
// no digits follow it.
static size_t measure_exponent_marker(const char *text) {
    size_t length = *text && strchr("eEdD", *text) ? 1 : strncmp(text, "*^", 2) == 0 ? 2 : 0;
    const char *digits = text + length + (text[length] == '+' || text[length] == '-');
    return isdigit((unsigned char)*digits) ? length : 0;
}

static size_t measure_mantissa(const char *text) {
    const char *end = text + strspn(text, DIGITS);
    return (size_t)((*end == '.' ? end + 1 + strspn(end + 1, DIGITS) : end) - text);
}

static size_t measure_number(const char *text) {
    const char *end = text + measure_mantissa(text);
    size_t marker_length = measure_exponent_marker(end);
    if (marker_length) {
        end += marker_length + 1;
        end += strspn(end, DIGITS);
    }
    return (size_t)(end - text);
}

static size_t measure_module_prefix(const char *text) {
    for (size_t i = 0; i < COUNT_OF(module_prefixes); i++) {
        size_t length = strlen(module_prefixes[i]);
        if (strncmp(text, module_prefixes[i], length) == 0 && is_name_start(text + length))
            return length;
    }
    return 0;
}

static size_t measure_token(const char *text) {
    static const char *const digraphs[] = {"**", "<=", ">=", "&&", ":="};
    if (is_number_start(text))
        return measure_number(text);
    if (is_name_start(text)) {
        size_t length = measure_module_prefix(text);
        while (is_name_start(text + length) || isdigit((unsigned char)text[length]))
            length++;
        return length;
    }
    for (size_t i = 0; i < COUNT_OF(digraphs); i++)
        if (strncmp(text, digraphs[i], 2) == 0)
            return 2;
    return *text != '\0';
}

// Skips white space, comments, line continuations, and the dot of the elementwise operators .* ./ and .^.
static void skip_separators(Parser *parser) {
    parser->is_line_start = false;
    for (const char *text = parser->token; *text; text = parser->token) {
        parser->is_line_start |= *text == '\n';
        if (*text == '#')
            parser->token += strcspn(text, "\n");
        else if (*text == '\\' && text[1] == '\n')
            parser->token += 2;
        else if (strchr(" \t\r\n", *text) || (*text == '.' && text[1] && strchr("*/^", text[1])))
            parser->token++;
        else
            return;
    }
}

static void advance_token(Parser *parser) {
    parser->token += parser->token_length;
    skip_separators(parser);
    parser->token_length = measure_token(parser->token);
    if (parser->token_length > 0 && ++parser->token_count > MAX_TOKENS)
        report_error(parser,
                     arena_printf(parser->arena, "more than %d numbers, names and symbols", MAX_TOKENS));
    if (parser->token_length > MAX_NAME_LENGTH)
        report_error(parser, arena_printf(parser->arena, "a name or number longer than %d characters",
                                          MAX_NAME_LENGTH));
    if (!isascii(*parser->token))
        report_error(parser, "a character that is not ASCII; type - for minus, * for times and ^ for powers");
}

static bool is_at_operand(const Parser *parser) {
    return is_name_start(parser->token) || is_number_start(parser->token) || *parser->token == '(';
}

// Outside brackets, a line that starts with an operand starts a statement. An operator continues one.
static bool is_at_new_statement(const Parser *parser) {
    return parser->is_line_start && parser->bracket_depth == 0 && is_at_operand(parser);
}

static bool accept_token(Parser *parser, const char *token) {
    if (strlen(token) != parser->token_length || strncasecmp(parser->token, token, parser->token_length) != 0)
        return false;
    advance_token(parser);
    return true;
}

static void report_unexpected_token(Parser *parser, const char *expected) {
    const char *actual =
        parser->token_length == 0 ? "the end"
        : !isprint((unsigned char)*parser->token)
            ? "a control character"
            : arena_printf(parser->arena, "'%.*s'", (int)parser->token_length, parser->token);
    report_error(parser, arena_printf(parser->arena, "expected %s, found %s", expected, actual));
}

// An operand in the position of an operator or `delimiter` usually means an omitted *.
static void report_missing_delimiter(Parser *parser, const char *delimiter) {
    const char *token = parser->token;
    if (*token == ',' && get_offset(parser) > 0 && isdigit((unsigned char)token[-1]) &&
        isdigit((unsigned char)token[1]))
        report_error(parser, "a likely decimal comma or thousands separator; write 2.5 or 10000");
    else
        report_unexpected_token(parser, is_at_operand(parser) ? "an operator such as *" : delimiter);
}

static AstNode *create_node(Parser *parser, AstKind kind) {
    AstNode *node = ARENA_NEW(parser->arena, AstNode, 1);
    *node = (AstNode){.kind = kind, .source = parser->source, .offset = get_offset(parser)};
    return node;
}

static AstNode *create_parent(Parser *parser, AstKind kind, AstNode *first) {
    AstNode *node = create_node(parser, kind);
    node->children = first;
    node->offset = first->offset;
    return node;
}

static AstNode *parse_chain(Parser *parser, AstKind kind, AstNode *(*parse_child)(Parser *),
                            const char *const *operators) {
    AstNode *first = parse_child(parser), *last = first;
    for (const char *const *symbol = operators; *symbol;) {
        if (!accept_token(parser, *symbol)) {
            symbol++;
            continue;
        }
        last = last->next = parse_child(parser);
        last->operator_symbol = *symbol;
        symbol = operators;
    }
    return last == first ? first : create_parent(parser, kind, first);
}

static AstNode *parse_sum(Parser *parser);

static AstNode *parse_enclosed(Parser *parser, const char *delimiter, bool allows_commas) {
    parser->bracket_depth++;
    AstNode *first = parse_sum(parser);
    for (AstNode *last = first; allows_commas && accept_token(parser, ",");)
        last = last->next = parse_sum(parser);
    parser->bracket_depth--;
    if (!accept_token(parser, delimiter))
        report_missing_delimiter(parser, arena_printf(parser->arena, "'%s'", delimiter));
    return first;
}

static AstNode *parse_number(Parser *parser) {
    AstNode *node = create_node(parser, AST_NUMBER);
    const char *token = parser->token;
    int mantissa_length = (int)measure_mantissa(token);
    int exponent_offset = mantissa_length + (int)measure_exponent_marker(token + mantissa_length);
    int exponent_length = (int)parser->token_length - exponent_offset;
    if (!is_number_start(token))
        report_unexpected_token(parser, "a number, a name or '('");
    else if (!number_parse(arena_printf(parser->arena, "%.*s%s%.*s", mantissa_length, token,
                                        exponent_length ? "e" : "", exponent_length, token + exponent_offset),
                           &node->number))
        report_error(parser, "this number is out of range");
    advance_token(parser);
    return node;
}

static const char *resolve_function_alias(const char *name) {
    int index = name_table_find(NAME_TABLE(function_aliases), name);
    return index < 0 ? name : function_aliases[index].name;
}

// Returns `name` with its arguments, without the _ of Mathematica's patterns. Returns null unless every
// argument is a name.
static const char *format_signature(Arena *arena, const AstNode *call) {
    StringList names = {};
    for (const AstNode *argument = call->children; argument; argument = argument->next) {
        if (argument->kind != AST_NAME)
            return nullptr;
        size_t length = strlen(argument->name);
        *ARENA_PUSH(arena, names.items, names.count) =
            string_trim(arena, argument->name, length - (argument->name[length - 1] == '_'));
    }
    return arena_printf(arena, "%s(%s)", call->name, string_join(arena, names.items, names.count, ", "));
}

// After V(q) = ..., the call V(q) is the name V.
static void resolve_signature(const Parser *parser, AstNode *call) {
    const char *signature = parser->signature_count ? format_signature(parser->arena, call) : nullptr;
    for (size_t i = 0; signature && i < parser->signature_count; i++)
        if (string_equals(parser->signatures[i], signature)) {
            call->kind = AST_NAME;
            call->children = nullptr;
        }
}

// Parses a name, a call or a subscript. A function takes round or, as in Mathematica, square brackets.
static AstNode *parse_name(Parser *parser) {
    AstNode *node = create_node(parser, AST_NAME);
    size_t prefix_length = measure_module_prefix(parser->token);
    node->name =
        string_trim(parser->arena, parser->token + prefix_length, parser->token_length - prefix_length);
    advance_token(parser);
    if (prefix_length && strcasecmp(node->name, "e") == 0) {
        node->kind = AST_NUMBER;
        node->number = M_E;
        return node;
    }
    const char *function = resolve_function_alias(node->name);
    bool is_function = name_table_find(operation_names, function) >= 0;
    if ((is_function || !is_at_new_statement(parser)) && accept_token(parser, "(")) {
        node->kind = AST_CALL;
        node->children = parse_enclosed(parser, ")", true);
    } else if (accept_token(parser, "[")) {
        node->children = parse_enclosed(parser, "]", true);
        node->kind = is_function || node->children->next ? AST_CALL : AST_INDEX;
    } else {
        return node;
    }
    resolve_signature(parser, node);
    if (node->kind == AST_CALL)
        node->name = function;
    return node;
}

static AstNode *parse_operand(Parser *parser) {
    if (accept_token(parser, "("))
        return parse_enclosed(parser, ")", false);
    return is_name_start(parser->token) ? parse_name(parser) : parse_number(parser);
}

// As in mathematics and Python, -a^b is -(a^b), and a^b^c is a^(b^c).
static AstNode *parse_factor(Parser *parser) {
    if (++parser->depth > MAX_NESTING)
        report_error(parser, arena_printf(parser->arena, "nested more than %d levels deep", MAX_NESTING));
    AstNode *factor = nullptr;
    if (accept_token(parser, "+")) {
        factor = parse_factor(parser);
    } else if (accept_token(parser, "-")) {
        factor = create_parent(parser, AST_NEGATION, parse_factor(parser));
    } else {
        factor = parse_operand(parser);
        if (accept_token(parser, "^") || accept_token(parser, "**")) {
            factor->next = parse_factor(parser);
            factor = create_parent(parser, AST_POWER, factor);
        }
    }
    parser->depth--;
    return factor;
}

static AstNode *parse_product(Parser *parser) {
    static const char *const operators[] = {"*", "/", nullptr};
    return parse_chain(parser, AST_PRODUCT, parse_factor, operators);
}

static AstNode *parse_sum(Parser *parser) {
    static const char *const operators[] = {"+", "-", nullptr};
    return parse_chain(parser, AST_SUM, parse_product, operators);
}

static AstNode *parse_statement(Parser *parser) {
    static const char *const operators[] = {"<", "<=", ">", ">=", nullptr};
    AstNode *statement = parse_chain(parser, AST_COMPARISON, parse_sum, operators);
    bool has_arguments = statement->kind == AST_CALL || statement->kind == AST_INDEX;
    const char *signature = has_arguments ? format_signature(parser->arena, statement) : nullptr;
    if ((statement->kind == AST_NAME || signature) &&
        (accept_token(parser, "=") || accept_token(parser, ":="))) {
        statement->kind = AST_DEFINITION;
        statement->children = parse_sum(parser);
        if (signature)
            *ARENA_PUSH(parser->arena, parser->signatures, parser->signature_count) = signature;
    }
    return statement;
}

const AstNode *ast_parse(Arena *arena, const char *key, const char *text, Error *error) {
    const ExpressionSource *source =
        arena_copy(arena, &(ExpressionSource){.key = key, .text = text}, 1, sizeof *source);
    Parser parser = {.arena = arena, .source = source, .token = text, .error = error};
    advance_token(&parser);
    AstNode *last = parse_statement(&parser), *list = create_parent(&parser, AST_LIST, last);
    while ((accept_token(&parser, ";") || accept_token(&parser, "and") || accept_token(&parser, "&&") ||
            is_at_new_statement(&parser)) &&
           parser.token_length > 0)
        last = last->next = parse_statement(&parser);
    if (parser.token_length > 0)
        report_missing_delimiter(&parser, "an operator or the end");
    return parser.has_failed ? nullptr : list;
}
