// The detection of a text table's separator and typical row, and the splitting of a header.
#pragma once

#include "readers/delimited_text.h"

// Sets the separator and `modal_cell_count` of `file`, rewinds it, and returns the counts of a typical data
// row. `expected_width` is the number of names in the key `columns`, or 0.
RowCounts dialect_detect(DelimitedFile *file, size_t expected_width);

// Returns true if `row` resembles `modal_counts`, perhaps with a bad cell, and so is not a title or a header.
bool dialect_is_data_row(const TextRow *row, RowCounts modal_counts);

// Returns a copy of the current row as a header, which may use another separator than the data, as in
// "# t, q, p" above columns between blanks. The current row is read again.
StringList dialect_split_header(Arena *arena, DelimitedFile *file);
