// Text files that were concatenated: each section repeats the header, perhaps with its columns in another
// order.
#pragma once

#include "readers/table_layout.h"

typedef struct {
    ColumnMap map;
    size_t header_line;
    // This is the unit of each value, then of the time, from the header and any rows of units; "" if unknown.
    const char **units;
} TableSection;

TableSection table_section_create_first(Arena *arena, const TableLayout *layout);

typedef enum { HEADER_ABSENT, HEADER_FOUND, HEADER_INVALID } HeaderStatus;

// If the current row of `file` repeats the header of `layout`, replaces `section`. HEADER_INVALID fills
// `error`.
[[nodiscard]] HeaderStatus table_section_parse_header(Arena *arena, DelimitedFile *file,
                                                      const TableLayout *layout, TableSection *section,
                                                      Error *error);
// Takes `row`, a row of text between the section's header and its data, as units if it is wide enough.
void table_section_add_units(Arena *arena, TableSection *section, const TextRow *row);
[[nodiscard]] bool table_section_validate_units(const TableSection *first, const TableSection *section,
                                                Error *error);
