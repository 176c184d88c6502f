#include "readers/delimited_text.h"

#include "readers/clock_column.h"
#include "readers/reader_spec.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

static constexpr size_t MAX_FILE_BYTES = (size_t)2 << 30;
static constexpr size_t MAX_RECORD_BYTES = 1 << 20;
static constexpr size_t MAX_RECORD_LINES = 1000;
static constexpr size_t READ_BYTES = 1 << 16;

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define DOS_END_OF_FILE '\x1a'

static bool starts_with(const char *text, const char *prefix) {
    return *text == *prefix && strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool read_stream(Arena *arena, FILE *stream, DelimitedFile *file, Error *error) {
    struct stat status = {};
    fstat(fileno(stream), &status);
    for (size_t capacity = (size_t)status.st_size + READ_BYTES; !feof(stream); capacity *= 2) {
        if (capacity > MAX_FILE_BYTES)
            return error_set_input(error,
                                   "the file exceeds the limit of 2 GB of text; save the data as HDF5");
        char *bytes = memcpy(ARENA_NEW(arena, char, capacity + 1), file->text, file->size);
        file->size += fread(bytes + file->size, 1, capacity - file->size, stream);
        file->text = bytes;
        if (ferror(stream))
            return error_set_input(error, "cannot read the file: %s", strerror(errno));
        if (memchr(bytes, '\0', file->size))
            return error_set_input(
                error, "the file has zero bytes, so it is binary or UTF-16; save it as CSV in UTF-8");
    }
    return true;
}

static bool read_file(Arena *arena, const char *path, DelimitedFile *file, Error *error) {
    if (string_equals(path, "-"))
        return read_stream(arena, stdin, file, error);
    FILE *stream = fopen(reader_expand_path(arena, path), "rb");
    if (!stream)
        return error_set_input(error, "cannot open the file: %s", strerror(errno));
    bool ok = read_stream(arena, stream, file, error);
    fclose(stream);
    return ok;
}

// Moves `cursor` past a line, and returns the end of that line's text.
static const char *skip_line(TextCursor *cursor) {
    const char *end = cursor->next + strcspn(cursor->next, "\r\n");
    cursor->next = end + (strncmp(end, "\r\n", 2) == 0 ? 2 : strnlen(end, 1));
    cursor->line++;
    return end;
}

bool delimited_file_open(Arena *arena, const char *path, DelimitedFile *file, Error *error) {
    *file = (DelimitedFile){.text = "", .separator = ','};
    if (!read_file(arena, path, file, error))
        return false;
    file->cursor = (TextCursor){file->text, 0};
    for (TextCursor cursor = file->cursor; cursor.next < file->text + file->size;) {
        const char *start = cursor.next;
        if ((size_t)(skip_line(&cursor) - start) > MAX_RECORD_BYTES)
            return error_set_input(error, "line %zu exceeds the limit of 1 MB", cursor.line);
    }
    size_t capacity = 1 + (file->size < MAX_RECORD_BYTES ? file->size : MAX_RECORD_BYTES);
    file->record = ARENA_NEW(arena, char, capacity);
    file->cell_text = ARENA_NEW(arena, char, capacity);
    file->row.cells.items = ARENA_NEW(arena, const char *, capacity);
    csv_init(&file->parser, 0);
    return true;
}

void delimited_file_close(DelimitedFile *file) {
    csv_free(&file->parser);
}

void delimited_file_skip_to(DelimitedFile *file, size_t offset) {
    if (offset < file->size && file->text + offset > file->cursor.next) {
        file->cursor.next = file->text + offset;
        skip_line(&file->cursor);
    }
}

static void set_flag(int, void *flag) {
    *(bool *)flag = true;
}

// Moves the cursor, which is after the line [`start`, `line_end`), past any further lines of its quoted
// cells, and returns the record's end. If the quoting is malformed, the record is that line, so that a stray
// quote cannot consume the rows below it. A quote that is a whole cell at the line's end is a ditto mark.
static const char *skip_continuation_lines(DelimitedFile *file, const char *start, const char *line_end) {
    if (!memchr(start, '"', (size_t)(line_end - start)) ||
        (line_end - start > 1 && line_end[-1] == '"' && line_end[-2] == file->separator))
        return line_end;
    csv_set_opts(&file->parser, CSV_STRICT);
    TextCursor cursor = file->cursor;
    const char *end = line_end;
    bool is_complete = false;
    for (const char *line = start; (size_t)(end - start) <= MAX_RECORD_BYTES;) {
        size_t length = (size_t)(end - line);
        if (csv_parse(&file->parser, line, length, nullptr, nullptr, nullptr) != length ||
            csv_parse(&file->parser, "\n", 1, nullptr, set_flag, &is_complete) != 1 || is_complete ||
            !*cursor.next || cursor.line - file->cursor.line == MAX_RECORD_LINES)
            break;
        line = cursor.next;
        end = skip_line(&cursor);
    }
    csv_set_opts(&file->parser, 0);
    csv_fini(&file->parser, nullptr, nullptr, nullptr);
    if (!is_complete)
        return line_end;
    file->cursor = cursor;
    return end;
}

// Copies [`start`, `end`) to `file->record`, with ASCII for the typographic minus and the no-break space.
// Returns the length of the copy.
static size_t copy_record(const DelimitedFile *file, const char *start, const char *end) {
    char *target = file->record, tab = file->separator == ' ' ? ' ' : '\t';
    for (; start < end; start++) {
        if (starts_with(start, "\xe2\x88\x92")) {
            *target++ = '-';
            start += 2;
        } else if (starts_with(start, "\xc2\xa0")) {
            *target++ = ' ';
            start++;
        } else if (*start != DOS_END_OF_FILE) {
            *target++ = (char)(*start == '\t' ? tab : *start);
        }
    }
    *target = '\0';
    return (size_t)(target - file->record);
}

// Copies any comment marker at `line` to the row, and returns the text after it.
static const char *parse_marker(DelimitedFile *file, const char *line) {
    const char *start = line + strspn(line, file->separator == ' ' ? " \t" : " ");
    bool has_marker = (*start == '#' && !cell_has_error_prefix(start)) || *start == '%' ||
                      starts_with(start, "//") || starts_with(start, "```");
    *file->row.marker = '\0';
    if (!has_marker)
        return line;
    size_t length = strspn(start, "#%/`");
    bool is_detached = start[length] == ' ' || (start[length] == '\t' && file->separator == ' ');
    snprintf(file->row.marker, sizeof file->row.marker, "%.*s%s", length < 8 ? (int)length : 8, start,
             is_detached ? " " : "");
    return start + length;
}

static void append_cell(void *text, size_t length, void *context) {
    DelimitedFile *file = context;
    const char *cell = text;
    for (; length && *cell == ' '; length--)
        cell++;
    while (length && cell[length - 1] == ' ')
        length--;
    if (length == 0 && file->separator == ' ')
        return;
    file->row.cells.items[file->row.cells.count++] = file->cell_end;
    if (length > 0)
        file->cell_end = mempcpy(file->cell_end, cell, length);
    *file->cell_end++ = '\0';
}

static bool is_number(const char *cell) {
    return time_cell_parse(cell, &(TimeCell){}) == CELL_NUMBER;
}

// A # between blanks starts a comment, unless it is part of a label or a note such as "Trial # 1".
static void remove_trailing_comment(DelimitedFile *file) {
    StringList *cells = &file->row.cells;
    size_t last_number_end = cells->count; // This is one past the index of the last number.
    while (last_number_end > 0 && !is_number(cells->items[last_number_end - 1]))
        last_number_end--;
    for (size_t i = 0; i < cells->count; i++) {
        char *cell = file->cell_text + (cells->items[i] - file->cell_text);
        char *comment = starts_with(cell, "# ") || string_equals(cell, "#") ? cell : strstr(cell, " # ");
        if (!comment || (comment == cell && i == 0))
            continue;
        bool is_numbering = comment != cell && isdigit((unsigned char)comment[3]);
        while (comment > cell && comment[-1] == ' ')
            comment--;
        char replaced = *comment;
        *comment = '\0';
        // Numbers after the cell are data if the row has the typical width. Until that is known, two cells
        // decide.
        bool has_later_data =
            i + 1 < last_number_end &&
            (file->modal_cell_count ? cells->count == file->modal_cell_count : i + 2 < last_number_end);
        bool is_comment =
            !has_later_data && (is_number(cell) || !*cell || (i + 1 >= last_number_end && !is_numbering));
        if (is_comment || (file->separator == ' ' && !*cell)) {
            cells->count = i + (*cell != '\0');
            return;
        }
        *comment = replaced;
    }
}

bool delimited_file_read_row(DelimitedFile *file) {
    TextRow *row = &file->row;
    size_t previous_line = file->cursor.line;
    csv_set_delim(&file->parser, (unsigned char)file->separator);
    for (row->cells.count = 0; row->cells.count == 0 && *file->cursor.next;) {
        row->start = file->cursor;
        const char *start = file->cursor.next, *end = skip_line(&file->cursor);
        // A file that was concatenated from several has these characters where each part starts.
        start += *start == DOS_END_OF_FILE;
        start += starts_with(start, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
        start = parse_marker(file, start);
        if (!text_row_has_detached_marker(row))
            end = skip_continuation_lines(file, start, end);
        size_t length = copy_record(file, start, end);
        file->cell_end = file->cell_text;
        csv_parse(&file->parser, file->record, length, append_cell, nullptr, file);
        csv_fini(&file->parser, append_cell, nullptr, file);
        if (memchr(file->record, '#', length))
            remove_trailing_comment(file);
        row->written_cell_count = row->cells.count;
        while (row->cells.count > 0 && !*row->cells.items[row->cells.count - 1])
            row->cells.count--;
    }
    row->follows_empty_line = row->start.line > previous_line;
    return row->cells.count > 0;
}

RowCounts text_row_count_cells(const TextRow *row) {
    RowCounts counts = {};
    for (size_t i = 0; i < row->cells.count; i++) {
        CellKind kind = time_cell_parse(row->cells.items[i], &(TimeCell){});
        counts.number_count += kind == CELL_NUMBER;
        counts.text_count += kind == CELL_TEXT;
        for (const char *next = row->cells.items[i]; kind == CELL_NUMBER && *next; next++)
            counts.digit_count += isdigit((unsigned char)*next) != 0;
    }
    return counts;
}
