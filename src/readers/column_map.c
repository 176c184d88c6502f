#include "readers/column_map.h"

#include "base/limits.h"
#include "readers/cells.h"
#include "readers/column_names.h"

static constexpr size_t MAX_DISPLAYED_COLUMNS = 24;

typedef struct {
    StringList cells;
    ColumnName *names;      // It is [cells.count]. Once normalised, each index counts from 0.
    int counts[ROLE_COUNT]; // This is the highest normalised index of each role, plus 1.
    int bases[ROLE_COUNT];  // This is the first index as the names write it: 0 or 1.
} ParsedNames;

size_t column_map_score_header(StringList cells) {
    size_t coordinate_count = 0;
    bool has_time = false;
    for (size_t i = 0; i < cells.count; i++) {
        ColumnRole role = column_name_parse(cells.items[i]).role;
        coordinate_count += role == ROLE_POSITION || role == ROLE_MOMENTUM;
        has_time |= role == ROLE_TIME;
    }
    return coordinate_count ? 2 * coordinate_count + has_time : 0;
}

// Positions and momenta share their numbering.
static ColumnRole get_numbering_role(ColumnRole role) {
    return role == ROLE_MOMENTUM ? ROLE_POSITION : role;
}

// Indices count from 0 if one of them is 0. Beside a plain q, however, q0 is an initial value and is skipped.
static void normalise_indices(ParsedNames *parsed) {
    bool has_zero[ROLE_COUNT] = {}, has_plain[ROLE_COUNT] = {};
    for (size_t i = 0; i < parsed->cells.count; i++) {
        has_zero[get_numbering_role(parsed->names[i].role)] |= parsed->names[i].index == 0;
        has_plain[get_numbering_role(parsed->names[i].role)] |=
            parsed->names[i].index < 0 && parsed->names[i].quality != MATCH_WEAK;
    }
    for (ColumnRole role = 0; role < ROLE_COUNT; role++)
        parsed->bases[role] = !has_zero[get_numbering_role(role)] || has_plain[get_numbering_role(role)];
    for (ColumnName *name = parsed->names; name < parsed->names + parsed->cells.count; name++) {
        name->index = name->index < 0 ? 0 : name->index - parsed->bases[name->role];
        if (name->index < 0)
            name->role = ROLE_NONE;
        else if (name->index >= parsed->counts[name->role])
            parsed->counts[name->role] = name->index + 1;
    }
}

// Fills `columns` [count] with the best column for each index of `role`, or with -1 if `role` is optional.
static bool assign_role(const ParsedNames *parsed, ColumnRole role, int count, int *columns, Error *error) {
    const ColumnName *names = parsed->names;
    for (int i = 0; i < count; i++)
        columns[i] = -1;
    for (int i = 0; i < (int)parsed->cells.count; i++)
        if (names[i].role == role &&
            (columns[names[i].index] < 0 || names[i].quality < names[columns[names[i].index]].quality))
            columns[names[i].index] = i;
    for (int i = 0; i < (int)parsed->cells.count; i++) {
        int best = names[i].role == role ? columns[names[i].index] : i;
        if (best != i && names[i].quality == names[best].quality)
            return error_set_input(
                error,
                "columns %d and %d, '%s' and '%s', can both be %s; name each column once in "
                "the key columns, with _ for the other",
                best + 1, i + 1, cell_escape(parsed->cells.items[best]).string,
                cell_escape(parsed->cells.items[i]).string, column_role_names[role]);
    }
    for (int i = 0; role >= ROLE_POSITION && i < count; i++)
        if (columns[i] < 0)
            return error_set_input(error, "no column is %s%d; give each column its role in the key columns",
                                   column_role_names[role], i + parsed->bases[role]);
    return true;
}

static bool create_map(Arena *arena, ParsedNames *parsed, ColumnMap *map, Error *error) {
    normalise_indices(parsed);
    const int *counts = parsed->counts;
    int n = counts[ROLE_POSITION] > counts[ROLE_MOMENTUM] ? counts[ROLE_POSITION] : counts[ROLE_MOMENTUM];
    int momentum_count = counts[ROLE_MOMENTUM] ? n : 0;
    if (n > MAX_N || (n > 0) == (counts[ROLE_COORDINATE] > 0))
        return error_set_input(
            error, "expected the coordinates q p, or q1..qn p1..pn with n up to %d, or else x1..xd", MAX_N);
    *map = (ColumnMap){.dimension = n + momentum_count + counts[ROLE_COORDINATE],
                       .input_count = counts[ROLE_INPUT],
                       .parameter_count = counts[ROLE_PARAMETER],
                       .is_positions_only = n > 0 && momentum_count == 0,
                       .has_pairs = n > 0,
                       .width = parsed->cells.count};
    map->values = ARENA_NEW(arena, int, column_map_get_value_count(map));
    int *inputs = map->values + map->dimension;
    return assign_role(parsed, ROLE_TRAJECTORY, 1, &map->trajectory, error) &&
           assign_role(parsed, ROLE_TIME, 1, &map->time, error) &&
           assign_role(parsed, ROLE_POSITION, n, map->values, error) &&
           assign_role(parsed, ROLE_MOMENTUM, momentum_count, map->values + n, error) &&
           assign_role(parsed, ROLE_COORDINATE, counts[ROLE_COORDINATE], map->values, error) &&
           assign_role(parsed, ROLE_INPUT, map->input_count, inputs, error) &&
           assign_role(parsed, ROLE_PARAMETER, map->parameter_count, inputs + map->input_count, error);
}

static ParsedNames parse_names(Arena *arena, StringList cells) {
    ParsedNames parsed = {.cells = cells, .names = ARENA_NEW(arena, ColumnName, cells.count)};
    for (size_t i = 0; i < cells.count; i++)
        parsed.names[i] = column_name_parse(cells.items[i]);
    return parsed;
}

// Returns the first skipped column whose name starts like the next coordinate of `role`, or null.
static const char *find_next_coordinate(const ParsedNames *parsed, ColumnRole role) {
    for (size_t i = 0; i < parsed->cells.count; i++)
        if (parsed->names[i].role == ROLE_NONE &&
            column_name_parse_index_prefix(parsed->cells.items[i], role) ==
                parsed->counts[role] + parsed->bases[role])
            return parsed->cells.items[i];
    return nullptr;
}

// Returns a skipped column without which the state may be incomplete, or null.
static const char *find_skipped_coordinate(const ParsedNames *parsed, const ColumnMap *map) {
    for (size_t i = 0; map->is_positions_only && i < parsed->cells.count; i++)
        if (parsed->names[i].role == ROLE_NONE && column_name_suggests_momentum(parsed->cells.items[i]))
            return parsed->cells.items[i];
    return map->is_positions_only || find_next_coordinate(parsed, ROLE_MOMENTUM)
               ? find_next_coordinate(parsed, ROLE_POSITION)
               : nullptr;
}

static ParsedNames parse_header(Arena *arena, StringList header) {
    ParsedNames parsed = parse_names(arena, header);
    for (size_t i = 0; i < header.count; i++)
        if (parsed.names[i].role == ROLE_COORDINATE) // In a header, x is too common a name to imply a role.
            parsed.names[i].role = ROLE_NONE;
    return parsed;
}

bool column_map_is_header_ambiguous(Arena *arena, StringList header) {
    ParsedNames parsed = parse_header(arena, header);
    ColumnMap map = {};
    return create_map(arena, &parsed, &map, &(Error){}) && find_skipped_coordinate(&parsed, &map);
}

bool column_map_create_from_header(Arena *arena, StringList header, ColumnMap *map, Error *error) {
    ParsedNames parsed = parse_header(arena, header);
    if (!create_map(arena, &parsed, map, error))
        return false;
    const char *skipped = find_skipped_coordinate(&parsed, map);
    return !skipped || error_set_input(error,
                                       "'%s' can be a coordinate of the state or a column to skip; give each "
                                       "column its role in the key columns, as in columns='t q p' or 't q _'",
                                       cell_escape(skipped).string);
}

static bool validate_key_names(ParsedNames *parsed, Error *error) {
    for (size_t i = 0; i < parsed->cells.count; i++) {
        ColumnName *name = &parsed->names[i];
        name->quality = MATCH_EXACT;
        if (name->role == ROLE_NONE ? !string_equals(parsed->cells.items[i], "_")
                                    : name->role == ROLE_COORDINATE && name->index < 0)
            return error_set_input(
                error,
                "unknown name '%s'; use trajectory, t, q1, p1, ..., input, parameter, or _ to "
                "skip a column",
                cell_escape(parsed->cells.items[i]).string);
    }
    return true;
}

bool column_map_parse(Arena *arena, const char *columns, ColumnMap *map, Error *error) {
    StringList tokens = string_split(arena, columns, " \t,;"), cells = {.items = tokens.items};
    for (size_t i = 0; i < tokens.count; i++)
        if (*tokens.items[i])
            cells.items[cells.count++] = tokens.items[i];
    ParsedNames parsed = parse_names(arena, cells);
    return (validate_key_names(&parsed, error) && create_map(arena, &parsed, map, error)) ||
           error_add_context(error, "columns");
}

ColumnMap column_map_create_identity(Arena *arena, int dimension) {
    ColumnMap map = {.trajectory = -1,
                     .time = -1,
                     .dimension = dimension,
                     .has_pairs = dimension % 2 == 0,
                     .values = ARENA_NEW(arena, int, (size_t)dimension),
                     .width = (size_t)dimension};
    for (int i = 0; i < dimension; i++)
        map.values[i] = i;
    return map;
}

ColumnMap column_map_move_columns(Arena *arena, const ColumnMap *map, const int *new_indices, size_t width) {
    ColumnMap moved = *map;
    moved.values = ARENA_NEW(arena, int, column_map_get_value_count(map));
    for (size_t i = 0; i < column_map_get_value_count(map); i++)
        moved.values[i] = new_indices[map->values[i]];
    moved.time = map->time < 0 ? -1 : new_indices[map->time];
    moved.trajectory = map->trajectory < 0 ? -1 : new_indices[map->trajectory];
    moved.width = width;
    return moved;
}

static const char *format_value_name(Arena *arena, const ColumnMap *map, int index) {
    int position_count = map->has_pairs && !map->is_positions_only ? map->dimension / 2 : map->dimension;
    const struct {
        ColumnRole role;
        int count;
    } blocks[] = {{map->has_pairs ? ROLE_POSITION : ROLE_COORDINATE, position_count},
                  {ROLE_MOMENTUM, map->dimension - position_count},
                  {ROLE_INPUT, map->input_count},
                  {ROLE_PARAMETER, map->parameter_count}};
    size_t block = 0;
    for (; block < 3 && index >= blocks[block].count; block++)
        index -= blocks[block].count;
    const char *name = column_role_names[blocks[block].role];
    return blocks[block].count == 1 ? name : arena_printf(arena, "%s%d", name, index + 1);
}

// Returns null if the column is skipped.
static const char *find_role_name(Arena *arena, const ColumnMap *map, int column) {
    for (size_t i = 0; i < column_map_get_value_count(map); i++)
        if (map->values[i] == column)
            return format_value_name(arena, map, (int)i);
    if (column == map->time || column == map->trajectory)
        return column_role_names[column == map->time ? ROLE_TIME : ROLE_TRAJECTORY];
    return nullptr;
}

void column_map_describe(Arena *arena, const ColumnMap *map, StringList header, Observations *observations) {
    observations->dimension = map->dimension;
    observations->input_count = map->input_count;
    observations->parameter_count = map->parameter_count;
    observations->is_positions_only = map->is_positions_only;
    StringList parts = {};
    for (size_t i = 0; i < map->width && i < MAX_DISPLAYED_COLUMNS; i++) {
        const char *role = find_role_name(arena, map, (int)i),
                   *cell = i < header.count ? header.items[i] : "";
        const char *label =
            *cell ? arena_printf(arena, "'%s'", cell_escape(cell).string) : arena_printf(arena, "%zu", i + 1);
        *ARENA_PUSH(arena, parts.items, parts.count) = !role ? arena_printf(arena, "%s skipped", label)
                                                       : string_equals(role, cell)
                                                           ? role
                                                           : arena_printf(arena, "%s as %s", label, role);
    }
    if (map->width > MAX_DISPLAYED_COLUMNS)
        *ARENA_PUSH(arena, parts.items, parts.count) = arena_printf(arena, "... (%zu in all)", map->width);
    observations_add_summary_line(
        arena, observations,
        arena_printf(arena, "columns: %s", string_join(arena, parts.items, parts.count, ", ")));
}
