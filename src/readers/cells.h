// The content of one cell of a text table.
#pragma once

#include <stddef.h>

typedef enum { CELL_NUMBER, CELL_MISSING, CELL_TEXT } CellKind;

// Sets `value` to the cell's finite number, or else to NaN. A number may have a decimal point or comma, and
// Fortran's exponent letter D. A missing value is empty, or a marker such as NaN, NA or #N/A.
CellKind cell_parse(const char *cell, double *value);
// Returns true if `text` starts with one of a spreadsheet's error values.
bool cell_has_error_prefix(const char *text);

typedef struct {
    char string[176];
} EscapedCell;

// Returns about the first 40 bytes of `cell` for a message. Control characters and bytes that are not UTF-8
// are written as \xNN, so that they cannot act on a terminal.
EscapedCell cell_escape(const char *cell);
