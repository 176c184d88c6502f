#include "plan/sweep_file.h"

#include "base/strings.h"
#include "plan/yaml_loader.h"

#include <errno.h>
#include <iconv.h>
#include <stdio.h>
#include <strings.h>

static constexpr size_t MAX_EXPANDED_BYTES = 16 * MAX_SWEEP_FILE_BYTES;
static constexpr size_t NODE_BYTES = 16; // Each node counts this much towards the limit, besides its text.

typedef struct {
    Arena *arena;
    const char *path;
    yaml_document_t document;
    size_t expanded_bytes; // The approximate size of the file with its aliases expanded.
    SweepFile *file;
    Error *error;
} SweepFileParser;

Axis *grid_find_axis(const Grid *grid, Key key, const char *member) {
    for (size_t i = 0; i < grid->axis_count; i++)
        if (grid->axes[i].key == key && string_equals(grid->axes[i].member, member))
            return &grid->axes[i];
    return nullptr;
}

static bool validate_new_axis(const Grid *grid, const Axis *axis, Error *error) {
    if (axis->key >= KEY_FIRST_DERIVED)
        return error_set_input(
            error,
            "this key is derived from the system and the model, as in nls:6 or QPx4, and cannot be set");
    if (axis->key == KEY_CONSTANTS && !*axis->member)
        return error_set_input(
            error, "each constant needs its name, as in constants.k=1, or constants: {k: 1} in a file");
    if (grid_find_axis(grid, axis->key, axis->member))
        return error_set_input(error, "given twice; put multiple values in one list");
    if (key_table[axis->key].is_single && axis_count_values(axis) > 1)
        return error_set_input(error, "this key takes one value and cannot be an axis");
    if (grid->axis_count == KEY_FIRST_DERIVED + MAX_CONSTANTS)
        return error_set_input(error, "exceeds the limit of %d constants, invariants and terms",
                               MAX_CONSTANTS);
    return true;
}

bool grid_add_axis(Arena *arena, Grid *grid, const Axis *axis, Error *error) {
    if (!validate_new_axis(grid, axis, error))
        return axis_add_error_location(axis, axis->line, error);
    *ARENA_PUSH(arena, grid->axes, grid->axis_count) = *axis;
    return true;
}

static size_t get_line(const yaml_node_t *node) {
    return node->start_mark.line + 1;
}

static bool report_node_error(SweepFileParser *parser, const yaml_node_t *node, const char *cause) {
    return error_set_input(parser->error, "%s:%zu: %s", parser->path, get_line(node), cause);
}

// Returns null if expanding the aliases exceeds MAX_EXPANDED_BYTES.
static yaml_node_t *visit_node(SweepFileParser *parser, int node_id) {
    yaml_node_t *node = yaml_document_get_node(&parser->document, node_id);
    parser->expanded_bytes += NODE_BYTES + (node->type == YAML_SCALAR_NODE ? node->data.scalar.length : 0);
    if (parser->expanded_bytes <= MAX_EXPANDED_BYTES)
        return node;
    error_set_input(parser->error,
                    "%s:%zu: with its aliases expanded, the file exceeds the limit of %zu bytes",
                    parser->path, get_line(node), MAX_EXPANDED_BYTES);
    return nullptr;
}

static const char *parse_scalar(SweepFileParser *parser, int node_id, size_t *line) {
    const yaml_node_t *node = visit_node(parser, node_id);
    if (!node)
        return nullptr;
    *line = get_line(node);
    if (node->type == YAML_SCALAR_NODE &&
        strlen((const char *)node->data.scalar.value) == node->data.scalar.length)
        return string_trim(parser->arena, (const char *)node->data.scalar.value, node->data.scalar.length);
    report_node_error(parser, node,
                      "expected a single name or number here; a value such as nls:6 has no space after its "
                      "colon, and one that starts with a brace needs quotes");
    return nullptr;
}

// A relative path is resolved against the sweep file's directory. Other values are returned unchanged.
static const char *resolve_path(const SweepFileParser *parser, Key key, const char *value) {
    const char *slash = strrchr(parser->path, '/');
    bool is_path = key == KEY_DATA ||
                   (key == KEY_ROLLOUT_FROM && name_table_find(NAME_TABLE(rollout_start_names), value) < 0);
    if (!is_path || !slash || !*value || *value == '/' || strncmp(value, "~/", 2) == 0)
        return value;
    return arena_printf(parser->arena, "%.*s/%s", (int)(slash - parser->path), parser->path, value);
}

static bool parse_axis_value(SweepFileParser *parser, int node_id, Axis *axis) {
    AxisValue *item = ARENA_PUSH(parser->arena, axis->items, axis->count);
    const char *value = parse_scalar(parser, node_id, &item->line);
    item->string = value ? resolve_path(parser, axis->key, value) : nullptr;
    return value != nullptr;
}

static bool parse_axis(SweepFileParser *parser, const char *name, size_t line, int value_id, Grid *grid) {
    Axis axis = {.file = parser->path, .line = line};
    if (!axis_parse_name(parser->arena, name, &axis, parser->error)) {
        if (strncasecmp(name, "grid", strlen("grid")) == 0)
            error_set_input(parser->error, "unknown key '%.64s'; did you mean 'grids', at the top level?",
                            name);
        return error_add_context(parser->error, "%s:%zu", parser->path, line);
    }
    const yaml_node_t *node = yaml_document_get_node(&parser->document, value_id);
    if (node->type != YAML_SEQUENCE_NODE)
        return parse_axis_value(parser, value_id, &axis) &&
               grid_add_axis(parser->arena, grid, &axis, parser->error);
    for (yaml_node_item_t *item = node->data.sequence.items.start; item < node->data.sequence.items.top;
         item++)
        if (!parse_axis_value(parser, *item, &axis))
            return false;
    return grid_add_axis(parser->arena, grid, &axis, parser->error);
}

static bool parse_mapping(SweepFileParser *parser, int node_id, const char *prefix, int depth, Grid *grid);

static bool parse_grids(SweepFileParser *parser, int node_id) {
    const yaml_node_t *node = yaml_document_get_node(&parser->document, node_id);
    if (parser->file->grid_count)
        return report_node_error(parser, node, "grids: given twice");
    if (node->type != YAML_SEQUENCE_NODE || node->data.sequence.items.start == node->data.sequence.items.top)
        return report_node_error(parser, node, "grids: expected a list, with '- ' before each grid");
    for (yaml_node_item_t *item = node->data.sequence.items.start; item < node->data.sequence.items.top;
         item++) {
        Grid *grid = ARENA_PUSH(parser->arena, parser->file->grids, parser->file->grid_count);
        grid->line = get_line(yaml_document_get_node(&parser->document, *item));
        if (!parse_mapping(parser, *item, "", 1, grid))
            return false;
    }
    return true;
}

// Implements YAML's `<<: *anchor` by adding the keys that `grid` does not have.
static bool merge_mapping(SweepFileParser *parser, int node_id, const char *prefix, int depth, Grid *grid) {
    Grid merged = {};
    if (!parse_mapping(parser, node_id, prefix, depth + 1, &merged))
        return false;
    for (size_t i = 0; i < merged.axis_count; i++)
        if (!grid_find_axis(grid, merged.axes[i].key, merged.axes[i].member) &&
            !grid_add_axis(parser->arena, grid, &merged.axes[i], parser->error))
            return false;
    return true;
}

// In `<<: [*first, *second]`, the earlier mapping takes precedence.
static bool parse_merge_key(SweepFileParser *parser, int node_id, const char *prefix, int depth, Grid *grid) {
    const yaml_node_t *node = yaml_document_get_node(&parser->document, node_id);
    if (node->type != YAML_SEQUENCE_NODE)
        return merge_mapping(parser, node_id, prefix, depth, grid);
    for (yaml_node_item_t *item = node->data.sequence.items.start; item < node->data.sequence.items.top;
         item++)
        if (!merge_mapping(parser, *item, prefix, depth, grid))
            return false;
    return true;
}

static bool parse_entry(SweepFileParser *parser, const char *name, size_t line, int value_id, int depth,
                        Grid *grid) {
    if (depth == 0 && strcasecmp(name, "grids") == 0)
        return parse_grids(parser, value_id);
    int key = name_table_find(NAME_TABLE(key_table), name);
    if ((key == KEY_CONSTANTS || key == KEY_INVARIANTS || key == KEY_TERMS) &&
        yaml_document_get_node(&parser->document, value_id)->type == YAML_MAPPING_NODE)
        return parse_mapping(parser, value_id, arena_printf(parser->arena, "%s.", name), depth + 1, grid);
    return parse_axis(parser, name, line, value_id, grid);
}

static bool parse_mapping(SweepFileParser *parser, int node_id, const char *prefix, int depth, Grid *grid) {
    const yaml_node_t *node = visit_node(parser, node_id);
    if (!node)
        return false;
    if (node->type != YAML_MAPPING_NODE)
        return report_node_error(parser, node,
                                 "expected lines of 'key: value', with a space after the colon");
    if (depth > MAX_YAML_NESTING)
        return report_node_error(parser, node, "an alias refers to itself, or exceeds the nesting limit");
    int merge_id = 0;
    for (yaml_node_pair_t *pair = node->data.mapping.pairs.start; pair < node->data.mapping.pairs.top;
         pair++) {
        size_t line = 0;
        const char *name = parse_scalar(parser, pair->key, &line);
        if (!name)
            return false;
        if (!merge_id && string_equals(name, "<<"))
            merge_id = pair->value;
        else if (!parse_entry(parser, arena_printf(parser->arena, "%s%s", prefix, name), line, pair->value,
                              depth, grid))
            return false;
    }
    return !merge_id || parse_merge_key(parser, merge_id, prefix, depth, grid);
}

// libyaml also accepts UTF-16, but the archive stores a sweep's text as UTF-8.
static const char *convert_utf16_to_utf8(Arena *arena, const char *text, size_t size) {
    size_t capacity = 2 * size;
    char *converted = ARENA_NEW(arena, char, capacity + 1), *input = (char *)text, *output = converted;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter != -1) {
        iconv(converter, &input, &size, &output, &capacity);
        iconv_close(converter);
    }
    return converted;
}

bool sweep_file_parse(Arena *arena, const char *path, const char *text, size_t size, SweepFile *file,
                      Error *error) {
    *file = (SweepFile){.text = text, .top_level.line = 1};
    SweepFileParser parser = {.arena = arena, .path = path, .file = file, .error = error};
    if (!yaml_loader_load(path, text, size, &parser.document, error))
        return false;
    if (memchr(text, 0, size)) // Valid YAML in UTF-8 has no zero byte.
        file->text = convert_utf16_to_utf8(arena, text, size);
    bool ok = yaml_document_get_root_node(&parser.document)
                  ? parse_mapping(&parser, 1, "", 0, &file->top_level)
                  : error_set_input(error, "%s: the file has no keys", path);
    yaml_document_delete(&parser.document);
    return ok;
}

bool sweep_file_read(Arena *arena, const char *path, SweepFile *file, Error *error) {
    char *text = ARENA_NEW(arena, char, MAX_SWEEP_FILE_BYTES + 1);
    FILE *stream = fopen(path, "rb");
    size_t size = stream ? fread(text, 1, MAX_SWEEP_FILE_BYTES + 1, stream) : 0;
    int error_number = !stream || ferror(stream) ? errno : 0;
    if (stream)
        fclose(stream);
    if (error_number)
        return error_set_input(error, "%s: cannot read the sweep file: %s", path, strerror(error_number));
    if (size > MAX_SWEEP_FILE_BYTES)
        return error_set_input(error, "%s: the sweep file exceeds the limit of %d bytes", path,
                               MAX_SWEEP_FILE_BYTES);
    return sweep_file_parse(arena, path, text, size, file, error);
}
