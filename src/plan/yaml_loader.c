#include "plan/yaml_loader.h"

#include "base/limits.h"

typedef struct {
    const char *path, *text;
    size_t size;
} YamlInput;

typedef struct {
    int depth, alias_count, anchor_count, document_count;
} YamlCounts;

static bool report_parser_error(const YamlInput *input, const yaml_parser_t *parser, Error *error) {
    if (parser->error == YAML_MEMORY_ERROR)
        return error_set_failure(error, "out of memory");
    size_t line = parser->problem_mark.line;
    if (parser->error == YAML_READER_ERROR) {
        for (size_t i = 0; i < parser->problem_offset && i < input->size; i++)
            line += input->text[i] == '\n';
        return error_set_input(error, "%s:%zu: not a YAML file in UTF-8: %s", input->path, line + 1,
                               parser->problem);
    }
    if (parser->problem_mark.index < input->size && input->text[parser->problem_mark.index] == '\t')
        return error_set_input(error, "%s:%zu: invalid YAML: indent with spaces, not tabs", input->path,
                               line + 1);
    if (!parser->context)
        return error_set_input(error, "%s:%zu: invalid YAML: %s", input->path, line + 1, parser->problem);
    return error_set_input(error, "%s:%zu: invalid YAML: %s, %s on line %zu", input->path, line + 1,
                           parser->problem, parser->context, parser->context_mark.line + 1);
}

static bool count_event(const yaml_event_t *event, YamlCounts *counts, Error *error) {
    yaml_event_type_t type = event->type;
    counts->depth += type == YAML_SEQUENCE_START_EVENT || type == YAML_MAPPING_START_EVENT;
    counts->depth -= type == YAML_SEQUENCE_END_EVENT || type == YAML_MAPPING_END_EVENT;
    counts->alias_count += type == YAML_ALIAS_EVENT;
    counts->anchor_count += (type == YAML_SCALAR_EVENT && event->data.scalar.anchor) ||
                            (type == YAML_SEQUENCE_START_EVENT && event->data.sequence_start.anchor) ||
                            (type == YAML_MAPPING_START_EVENT && event->data.mapping_start.anchor);
    counts->document_count += type == YAML_DOCUMENT_START_EVENT;
    if (counts->depth > MAX_YAML_NESTING)
        return error_set_input(error, "the nesting exceeds the limit of %d levels", MAX_YAML_NESTING);
    if (counts->alias_count > MAX_YAML_ALIASES || counts->anchor_count > MAX_YAML_ALIASES)
        return error_set_input(error, "the file exceeds the limit of %d anchors or aliases",
                               MAX_YAML_ALIASES);
    bool is_empty = type == YAML_SCALAR_EVENT && event->data.scalar.length == 0;
    if (counts->document_count > 1 && !is_empty && (type == YAML_SCALAR_EVENT || counts->depth > 0))
        return error_set_input(error,
                               "a second YAML document is not supported; list multiple grids under 'grids'");
    return true;
}

// libyaml's loader takes quadratic time in both nesting and anchors, so they are counted first.
static bool validate_limits(const YamlInput *input, yaml_parser_t *parser, Error *error) {
    YamlCounts counts = {};
    for (bool is_finished = false; !is_finished;) {
        yaml_event_t event;
        if (!yaml_parser_parse(parser, &event))
            return report_parser_error(input, parser, error);
        bool ok = count_event(&event, &counts, error) ||
                  error_add_context(error, "%s:%zu", input->path, event.start_mark.line + 1);
        is_finished = event.type == YAML_STREAM_END_EVENT;
        yaml_event_delete(&event);
        if (!ok)
            return false;
    }
    return true;
}

// Loads `document`, or only validates the limits if that is null.
static bool run_parser(const YamlInput *input, yaml_document_t *document, Error *error) {
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser))
        return error_set_failure(error, "out of memory");
    yaml_parser_set_input_string(&parser, (const unsigned char *)input->text, input->size);
    bool ok = document ? yaml_parser_load(&parser, document) || report_parser_error(input, &parser, error)
                       : validate_limits(input, &parser, error);
    yaml_parser_delete(&parser);
    return ok;
}

bool yaml_loader_load(const char *path, const char *text, size_t size, yaml_document_t *document,
                      Error *error) {
    YamlInput input = {.path = path, .text = text, .size = size};
    return run_parser(&input, nullptr, error) && run_parser(&input, document, error);
}

const char *yaml_loader_format_version(Arena *arena) {
    return arena_printf(arena, "libyaml %s", yaml_get_version_string());
}
