// The structure of a text table: its header, where its data start, and the role of each column.
#pragma once

#include "readers/column_map.h"
#include "readers/delimited_text.h"

typedef struct {
    RowCounts modal_counts; // These are the counts of a typical data row.
    StringList header;      // It is empty if there is none.
    size_t header_line;
    bool is_header_recognised; // The header names a coordinate.
    bool is_mapped_by_header;
    size_t row_name_count; // It is 1 if each row starts with a name that the header omits, as R writes it.
    size_t preamble_row_count; // This counts the rows above the data's start, except for the header.
    ColumnMap map;
} TableLayout;

// Detects the layout, and leaves the cursor of `file` below the header. Rows of text may still precede the
// data. The roles come from `columns` if it is not null, else from the header, else from `default_map` if it
// is not null.
[[nodiscard]] bool table_layout_detect(Arena *arena, DelimitedFile *file, const ColumnMap *columns,
                                       const ColumnMap *default_map, TableLayout *layout, Error *error);

// Returns the map of the data below `header`, which is the layout's header or a repetition of it.
[[nodiscard]] bool table_layout_map_header(Arena *arena, const TableLayout *layout, StringList header,
                                           ColumnMap *map, Error *error);
