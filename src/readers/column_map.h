// The role of each column of a table, from its header or from the key `columns`.
#pragma once

#include "data/observations.h"

// A column index counts from 0, and is -1 if the table has no such column.
typedef struct {
    int trajectory, time;
    int dimension, input_count, parameter_count;
    bool is_positions_only;
    bool has_pairs; // It is false if the coordinates are x1..xd.
    int *values;    // These are the columns of q1..qn, p1..pn, the inputs and the parameters.
    size_t width;
} ColumnMap;

static inline size_t column_map_get_value_count(const ColumnMap *map) {
    return (size_t)map->dimension + (size_t)map->input_count + (size_t)map->parameter_count;
}

// Returns how well `cells` qualify as a header: 2 for each q or p, plus 1 for a time, or 0 without q or p.
size_t column_map_score_header(StringList cells);
// Returns true if `header` would skip a column that may be part of the state, as v in "t,q,v".
bool column_map_is_header_ambiguous(Arena *arena, StringList header);
// Skips the names that have no role.
[[nodiscard]] bool column_map_create_from_header(Arena *arena, StringList header, ColumnMap *map,
                                                 Error *error);
// Parses the key `columns`.
[[nodiscard]] bool column_map_parse(Arena *arena, const char *columns, ColumnMap *map, Error *error);
// Returns the map of a table whose columns are the coordinates of a state, in order.
ColumnMap column_map_create_identity(Arena *arena, int dimension);
// Returns a map for `width` columns, in which column i of `map` has moved to `new_indices[i]`.
ColumnMap column_map_move_columns(Arena *arena, const ColumnMap *map, const int *new_indices, size_t width);

// Sets the counts of `observations`, and adds a summary line that gives each column's role. `header` may be
// empty.
void column_map_describe(Arena *arena, const ColumnMap *map, StringList header, Observations *observations);
