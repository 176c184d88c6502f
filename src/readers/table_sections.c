#include "readers/table_sections.h"

#include "base/string_set.h"
#include "readers/cells.h"
#include "readers/column_names.h"
#include "readers/dialect.h"

static constexpr size_t MAX_UNIT_BYTES = 256;

static size_t get_unit_count(const ColumnMap *map) {
    return column_map_get_value_count(map) + (map->time >= 0);
}

static int get_unit_column(const ColumnMap *map, size_t index) {
    return index < column_map_get_value_count(map) ? map->values[index] : map->time;
}

static TableSection create_section(Arena *arena, const TableLayout *layout, const ColumnMap *map,
                                   StringList header, size_t header_line) {
    TableSection section = {.map = *map,
                            .header_line = header_line,
                            .units = ARENA_NEW(arena, const char *, get_unit_count(map))};
    for (size_t i = 0; i < get_unit_count(map); i++) {
        size_t index = (size_t)get_unit_column(map, i) - layout->row_name_count;
        section.units[i] = index < header.count
                               ? arena_printf(arena, "%s", column_name_parse(header.items[index]).unit)
                               : "";
    }
    return section;
}

TableSection table_section_create_first(Arena *arena, const TableLayout *layout) {
    return create_section(arena, layout, &layout->map, layout->header, layout->header_line);
}

// Returns true if `header` has the names of the layout's header, and sets `map` to follow their order.
static bool map_permuted_header(Arena *arena, const TableLayout *layout, StringList header, ColumnMap *map) {
    StringList original = layout->header;
    bool is_identical = header.count == original.count;
    for (size_t i = 0; is_identical && i < header.count; i++)
        is_identical = string_equals(header.items[i], original.items[i]);
    *map = layout->map;
    if (is_identical || header.count != original.count || header.count != map->width)
        return is_identical;
    Arena scratch = {};
    StringSet names = {};
    for (size_t i = 0; i < header.count; i++)
        string_set_add(&scratch, &names, header.items[i]);
    int *new_indices = ARENA_NEW(&scratch, int, header.count);
    bool *is_taken = ARENA_NEW(&scratch, bool, header.count), is_permutation = names.count == header.count;
    for (size_t i = 0; is_permutation && i < header.count; i++) {
        size_t index = string_set_find(&names, original.items[i]);
        is_permutation = index < names.count && !is_taken[index];
        if (is_permutation)
            is_taken[index] = true;
        new_indices[i] = (int)index;
    }
    if (is_permutation)
        *map = column_map_move_columns(arena, &layout->map, new_indices, header.count);
    arena_free(&scratch);
    return is_permutation;
}

static bool has_same_roles(const ColumnMap *a, const ColumnMap *b) {
    return a->dimension == b->dimension && a->input_count == b->input_count &&
           a->parameter_count == b->parameter_count && a->is_positions_only == b->is_positions_only &&
           (a->time < 0) == (b->time < 0) && (a->trajectory < 0) == (b->trajectory < 0);
}

// A comment is a header only if it has the roles and the width of the first, since it may be a sentence.
static HeaderStatus map_header(Arena *arena, const TableLayout *layout, const TextRow *row, StringList header,
                               ColumnMap *map, Error *error) {
    if (map_permuted_header(arena, layout, header, map))
        return HEADER_FOUND;
    if (!layout->is_mapped_by_header || column_map_score_header(header) == 0 ||
        !table_layout_map_header(arena, layout, header, map, &(Error){}))
        return HEADER_ABSENT;
    bool has_same_width = map->width == layout->map.width;
    if (has_same_roles(map, &layout->map))
        return has_same_width || !*row->marker ? HEADER_FOUND : HEADER_ABSENT;
    if (*row->marker || map->time < 0 || !has_same_width)
        return HEADER_ABSENT;
    error_set_input(error, "the headers in lines %zu and %zu name different coordinates", layout->header_line,
                    text_row_get_line(row));
    return HEADER_INVALID;
}

HeaderStatus table_section_parse_header(Arena *arena, DelimitedFile *file, const TableLayout *layout,
                                        TableSection *section, Error *error) {
    if (layout->header.count == 0)
        return HEADER_ABSENT;
    Arena scratch = {};
    StringList header = dialect_split_header(&scratch, file);
    ColumnMap map;
    HeaderStatus status = map_header(&scratch, layout, &file->row, header, &map, error);
    if (status == HEADER_FOUND) {
        map.values = arena_copy(arena, map.values, column_map_get_value_count(&map), sizeof *map.values);
        *section = create_section(arena, layout, &map, header, text_row_get_line(&file->row));
    }
    arena_free(&scratch);
    return status;
}

void table_section_add_units(Arena *arena, TableSection *section, const TextRow *row) {
    const ColumnMap *map = &section->map;
    if (row->cells.count < 2 || row->written_cell_count != map->width)
        return;
    for (size_t i = 0; i < get_unit_count(map); i++)
        if (strlen(section->units[i]) < MAX_UNIT_BYTES)
            section->units[i] = arena_printf(arena, "%s%s", section->units[i],
                                             text_row_get_cell(row, get_unit_column(map, i)));
}

bool table_section_validate_units(const TableSection *first, const TableSection *section, Error *error) {
    for (size_t i = 0; i < get_unit_count(&section->map); i++)
        if (*first->units[i] && *section->units[i] && !string_equals(first->units[i], section->units[i]))
            return error_set_input(
                error,
                "the headers in lines %zu and %zu differ in their units: column %d is in '%s' "
                "and then in '%s'; convert the parts to the same units",
                first->header_line, section->header_line, get_unit_column(&first->map, i) + 1,
                cell_escape(first->units[i]).string, cell_escape(section->units[i]).string);
    return true;
}
