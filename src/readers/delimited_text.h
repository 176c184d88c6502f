// The rows and cells of a text file, for a given separator. libcsv does the quoting of RFC 4180.
#pragma once

#include "base/strings.h"

#include <csv.h>

typedef struct {
    const char *next;
    size_t line; // This is the number of lines before `next`.
} TextCursor;

// The strings are valid until the next row is read.
typedef struct {
    StringList cells;          // Empty cells at the end are omitted.
    size_t written_cell_count; // This includes them.
    TextCursor start;
    bool follows_empty_line;
    // In a row that starts with #, % or //, this is that prefix with any blanks after it, and `cells` are the
    // rest. Otherwise it is "".
    char marker[16];
} TextRow;

typedef struct {
    const char *text;
    size_t size;
    char separator;          // A blank stands for any sequence of blanks and tabs.
    size_t modal_cell_count; // This is that of a typical data row, or 0 if it is not known yet.
    TextCursor cursor;
    TextRow row;

    struct csv_parser parser;
    char *record, *cell_text, *cell_end;
} DelimitedFile;

// The path "-" is standard input. If this succeeds, the caller calls delimited_file_close.
[[nodiscard]] bool delimited_file_open(Arena *arena, const char *path, DelimitedFile *file, Error *error);
void delimited_file_close(DelimitedFile *file);

// Reads the next row that has a cell, without any trailing comment. Returns false at the end of the file.
bool delimited_file_read_row(DelimitedFile *file);
// Moves the cursor to the first line that starts after `offset`, unless it is past that. It counts no lines.
void delimited_file_skip_to(DelimitedFile *file, size_t offset);

static inline const char *text_row_get_cell(const TextRow *row, int column) {
    return (size_t)column < row->cells.count ? row->cells.items[column] : "";
}

static inline size_t text_row_get_line(const TextRow *row) {
    return row->start.line + 1;
}

// Returns true if the row is a comment for certain. A marker that touches its cell may be part of that cell.
static inline bool text_row_has_detached_marker(const TextRow *row) {
    return strchr(row->marker, ' ');
}

typedef struct {
    size_t number_count, text_count; // A time or a date counts as a number, and a missing value as neither.
    size_t digit_count;              // This is the total over the numbers.
} RowCounts;

RowCounts text_row_count_cells(const TextRow *row);
