#include "cli/output/output_table.h"

#include "base/number.h"
#include "base/strings.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static constexpr size_t MAX_ESCAPE_LENGTH = 24;
static constexpr size_t MAX_PADDED_WIDTH = 200;
static constexpr size_t ASCII_CODE_COUNT = 128;

void output_table_add_cell(OutputTable *table, const char *cell) {
    *ARENA_PUSH(table->arena, table->cells, table->cell_count) = cell;
}

void output_table_add_string(OutputTable *table, const char *string) {
    output_table_add_cell(table, table->format->escape_string(table->arena, string));
}

void output_table_add_number(OutputTable *table, double value) {
    output_table_add_cell(table, table->format->format_number(table->arena, value));
}

void output_table_end_row(OutputTable *table) {
    if (!table->column_count)
        table->column_count = table->cell_count;
}

// Control characters, which would split a row or send commands to a terminal, become spaces.
static const char *replace_characters(Arena *arena, const char *string,
                                      const char *const escapes[ASCII_CODE_COUNT]) {
    size_t replacement_count = 0;
    for (const unsigned char *next = (const unsigned char *)string; *next; next++)
        replacement_count += *next < ASCII_CODE_COUNT && (escapes[*next] || iscntrl(*next));
    if (!replacement_count)
        return string;
    char *copy = ARENA_NEW(arena, char, strlen(string) + replacement_count * MAX_ESCAPE_LENGTH + 1),
         *end = copy;
    for (const unsigned char *next = (const unsigned char *)string; *next; next++) {
        if (*next < ASCII_CODE_COUNT && escapes[*next])
            end = stpcpy(end, escapes[*next]);
        else
            *end++ = (char)(iscntrl(*next) ? ' ' : *next);
    }
    return copy;
}

static const char *text_escape_string(Arena *arena, const char *string) {
    static const char *const escapes[ASCII_CODE_COUNT] = {};
    return replace_characters(arena, string, escapes);
}

static const char *markdown_escape_string(Arena *arena, const char *string) {
    static const char *const escapes[ASCII_CODE_COUNT] = {
        ['\\'] = "\\\\", ['`'] = "\\`",  ['*'] = "\\*",  ['_'] = "\\_", ['['] = "\\[",
        [']'] = "\\]",   ['|'] = "\\|",  ['~'] = "\\~",  ['$'] = "\\$", ['^'] = "\\^",
        ['<'] = "&lt;",  ['>'] = "&gt;", ['&'] = "&amp;"};
    return replace_characters(arena, string, escapes);
}

// A [ or * at the start of a row would be read as an argument of the \\ before it.
static const char *latex_escape_string(Arena *arena, const char *string) {
    static const char *const escapes[ASCII_CODE_COUNT] = {['\\'] = "\\textbackslash{}",
                                                          ['{'] = "\\{",
                                                          ['}'] = "\\}",
                                                          ['$'] = "\\$",
                                                          ['&'] = "\\&",
                                                          ['#'] = "\\#",
                                                          ['%'] = "\\%",
                                                          ['_'] = "\\_",
                                                          ['^'] = "\\textasciicircum{}",
                                                          ['~'] = "\\textasciitilde{}",
                                                          ['<'] = "\\textless{}",
                                                          ['>'] = "\\textgreater{}",
                                                          ['|'] = "\\textbar{}",
                                                          ['['] = "{[}",
                                                          ['*'] = "{*}"};
    return replace_characters(arena, string, escapes);
}

// A spreadsheet would evaluate a cell that starts like a formula, so an apostrophe is prepended.
static const char *csv_escape_string(Arena *arena, const char *string) {
    char first = string[strspn(string, " \t\r\n")];
    if (first && strchr("=+-@", first) && !number_parse(string, &(double){}))
        string = arena_printf(arena, "'%s", string);
    static const char *const escapes[ASCII_CODE_COUNT] = {['"'] = "\"\""};
    const char *escaped = replace_characters(arena, string, escapes);
    return strpbrk(escaped, ",;\"") ? arena_printf(arena, "\"%s\"", escaped) : escaped;
}

static bool is_small_integer(double value) {
    return fabs(value) < 1e9 && value == trunc(value);
}

static const char *text_format_number(Arena *arena, double value) {
    if (isnan(value))
        return "-";
    if (is_small_integer(value) || isinf(value))
        return string_format_number(arena, value);
    return arena_printf(arena, fabs(value) >= 0.1 && fabs(value) < 999 ? "%.3g" : "%.2e", value);
}

static const char *latex_format_number(Arena *arena, double value) {
    if (isnan(value))
        return "--";
    if (isinf(value))
        return value > 0 ? "$\\infty$" : "$-\\infty$";
    const char *string = text_format_number(arena, value), *exponent = strchr(string, 'e');
    if (!exponent)
        return string;
    return arena_printf(arena, "$%.*s\\times10^{%ld}$", (int)(exponent - string), string,
                        strtol(exponent + 1, nullptr, 10));
}

// Seventeen digits always round-trip, and take a third of the time of a search for the shortest form.
static const char *csv_format_number(Arena *arena, double value) {
    char string[sizeof(NumberString)];
    if (isnan(value))
        return "nan";
    return arena_copy(arena, string, (size_t)snprintf(string, sizeof string, "%.17g", value) + 1, 1);
}

static size_t compute_display_width(const char *string) {
    size_t width = 0;
    for (; *string; string++)
        width += ((unsigned char)*string & 0xC0) != 0x80; // UTF-8 continuation bytes have no width.
    return width < MAX_PADDED_WIDTH ? width : MAX_PADDED_WIDTH;
}

static size_t *compute_column_widths(const OutputTable *table) {
    size_t *widths = ARENA_NEW(table->arena, size_t, table->column_count);
    for (size_t i = 0; i < table->cell_count; i++) {
        size_t width = compute_display_width(table->cells[i]), *max_width = &widths[i % table->column_count];
        *max_width = width > *max_width ? width : *max_width;
    }
    return widths;
}

typedef struct {
    const char *start, *separator, *end;
} RowDelimiters;

// Prints the rows [`first_row`, `end_row`). If `widths` is null, the cells are not padded.
static void print_rows(const OutputTable *table, size_t first_row, size_t end_row, const size_t *widths,
                       RowDelimiters delimiters) {
    for (size_t row = first_row; row < end_row; row++) {
        for (size_t column = 0; column < table->column_count; column++) {
            const char *cell = table->cells[row * table->column_count + column];
            fputs_unlocked(column ? delimiters.separator : delimiters.start, stdout);
            fputs_unlocked(cell, stdout);
            if (widths && (column + 1 < table->column_count || *delimiters.end))
                printf("%*s", (int)(widths[column] - compute_display_width(cell)), "");
        }
        puts(delimiters.end);
    }
}

static size_t get_row_count(const OutputTable *table) {
    return table->column_count ? table->cell_count / table->column_count : 0;
}

static void text_print_table(const OutputTable *table) {
    if (table->caption)
        printf("%s\n\n", text_escape_string(table->arena, table->caption));
    print_rows(table, 0, get_row_count(table), compute_column_widths(table),
               (RowDelimiters){.start = "", .separator = "  ", .end = ""});
}

static void markdown_print_table(const OutputTable *table) {
    const size_t *widths = compute_column_widths(table);
    RowDelimiters delimiters = {.start = "| ", .separator = " | ", .end = " |"};
    print_rows(table, 0, 1, widths, delimiters);
    for (size_t column = 0; column < table->column_count; column++) {
        putchar('|');
        for (size_t i = 0; i < widths[column] + 2; i++)
            putchar('-');
    }
    puts("|");
    print_rows(table, 1, get_row_count(table), widths, delimiters);
    if (table->caption)
        printf("\n%s\n", markdown_escape_string(table->arena, table->caption));
}

static void latex_print_table(const OutputTable *table) {
    const size_t *widths = compute_column_widths(table);
    RowDelimiters delimiters = {.start = "", .separator = " & ", .end = " \\\\"};
    if (table->caption)
        printf("%% %s\n", text_escape_string(table->arena, table->caption));
    fputs("\\begin{tabular}{", stdout);
    for (size_t column = 0; column < table->column_count; column++)
        putchar('l');
    puts("}\n\\hline");
    print_rows(table, 0, 1, widths, delimiters);
    puts("\\hline");
    print_rows(table, 1, get_row_count(table), widths, delimiters);
    puts("\\hline\n\\end{tabular}");
}

static void csv_print_table(const OutputTable *table) {
    print_rows(table, 0, get_row_count(table), nullptr,
               (RowDelimiters){.start = "", .separator = ",", .end = ""});
}

const OutputFormat format_table[FORMAT_COUNT] = {
    [FORMAT_TEXT] = {.name = "text",
                     .escape_string = text_escape_string,
                     .format_number = text_format_number,
                     .print_table = text_print_table},
    [FORMAT_MARKDOWN] = {.name = "markdown",
                         .escape_string = markdown_escape_string,
                         .format_number = text_format_number,
                         .print_table = markdown_print_table},
    [FORMAT_LATEX] = {.name = "latex",
                      .escape_string = latex_escape_string,
                      .format_number = latex_format_number,
                      .print_table = latex_print_table},
    [FORMAT_CSV] = {.name = "csv",
                    .escape_string = csv_escape_string,
                    .format_number = csv_format_number,
                    .print_table = csv_print_table,
                    .is_long = true},
};
