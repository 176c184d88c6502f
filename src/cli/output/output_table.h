// An output table is a grid of cells, printed as text, Markdown, LaTeX or CSV.
#pragma once

#include "base/arena.h"

typedef struct OutputTable OutputTable;

typedef struct {
    const char *name;
    // Escapes `string`, so that the format's reader does not interpret it as markup or a formula.
    const char *(*escape_string)(Arena *arena, const char *string);
    const char *(*format_number)(Arena *arena, double value);
    void (*print_table)(const OutputTable *table);
    bool is_long; // A long format has a row for each group and a column for each key.
} OutputFormat;

typedef enum { FORMAT_TEXT, FORMAT_MARKDOWN, FORMAT_LATEX, FORMAT_CSV, FORMAT_COUNT } OutputFormatId;
extern const OutputFormat format_table[FORMAT_COUNT];

struct OutputTable {
    Arena *arena;
    const OutputFormat *format;
    const char *caption; // This may be null. CSV omits it.
    size_t column_count; // The first call of output_table_end_row, which ends the header, sets this.
    const char **cells;
    size_t cell_count;
};

// Each function appends one cell. `cell` must already be escaped for the format.
void output_table_add_cell(OutputTable *table, const char *cell);
void output_table_add_string(OutputTable *table, const char *string);
void output_table_add_number(OutputTable *table, double value);
void output_table_end_row(OutputTable *table);
