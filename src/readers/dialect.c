#include "readers/dialect.h"

#include "readers/column_map.h"

// On a tie, the earlier separator is used.
static const char separators[] = "\t;| ,";
static constexpr size_t SAMPLED_ROW_COUNT = 64;
static constexpr size_t MAX_HEADER_SEARCH_ROWS = 200;
static constexpr size_t MIN_HEADER_SCORE = 3; // A header has at least two names; see column_map_score_header.
// A separator's score is multiplied by this if its rows have as many cells as the header or the key
// `columns`.
static constexpr size_t WIDTH_MATCH_FACTOR = 4;

typedef struct {
    size_t score;
    RowCounts modal_counts;
    size_t cell_count, written_cell_count; // These are from the modal row.
} SeparatorInfo;

// A row such as "#1,0.05,98.6,-55.2" may be data whose label starts with #.
static bool is_comment(const TextRow *row, RowCounts counts) {
    return *row->marker && (text_row_has_detached_marker(row) || counts.number_count < 3);
}

bool dialect_is_data_row(const TextRow *row, RowCounts modal_counts) {
    RowCounts counts = text_row_count_cells(row);
    if (is_comment(row, counts))
        return false;
    if (counts.number_count == 0)
        return counts.text_count == 0;
    return 2 * counts.number_count >= modal_counts.number_count + (modal_counts.number_count > 2) &&
           counts.text_count <= modal_counts.text_count + counts.number_count;
}

// Between blanks, a unit such as "(s)" is not a column of its own.
static bool is_detached_unit(const DelimitedFile *file, const char *cell) {
    return file->separator == ' ' && (*cell == '(' || *cell == '[');
}

static StringList copy_header(Arena *arena, const DelimitedFile *file) {
    StringList header = {};
    for (size_t i = 0; i < file->row.cells.count; i++) {
        const char *cell = file->row.cells.items[i];
        const char *colon = i == 0 && *file->row.marker ? strchr(cell, ':') : nullptr;
        if (colon) { // A comment may introduce the names, as in "# Columns: t q p".
            cell = colon + 1 + strspn(colon + 1, " ");
            if (!*cell)
                continue;
        }
        if (!is_detached_unit(file, cell))
            *ARENA_PUSH(arena, header.items, header.count) = arena_printf(arena, "%s", cell);
        else if (header.count > 0 && strlen(header.items[header.count - 1]) < 64)
            header.items[header.count - 1] =
                arena_printf(arena, "%s %s", header.items[header.count - 1], cell);
    }
    return header;
}

// The score counts the numbers, and their digits, in rows from all over the file. The digits let the columns
// outweigh the numbers in a note.
static SeparatorInfo sample_rows(DelimitedFile *file) {
    SeparatorInfo info = {};
    size_t vote_count = 0;
    file->cursor = (TextCursor){file->text, 0};
    for (size_t sample_count = 0; delimited_file_read_row(file);) {
        RowCounts counts = text_row_count_cells(&file->row);
        if (is_comment(&file->row, counts))
            continue;
        delimited_file_skip_to(file, ++sample_count * file->size / SAMPLED_ROW_COUNT);
        if (counts.number_count == 0)
            continue;
        info.score += counts.number_count + counts.digit_count;
        if (vote_count == 0) { // This is Boyer and Moore's majority vote.
            info.modal_counts = counts;
            info.cell_count = file->row.cells.count;
            info.written_cell_count = file->row.written_cell_count;
        }
        vote_count = counts.number_count == info.modal_counts.number_count ? vote_count + 1 : vote_count - 1;
        if (sample_count > 2 * SAMPLED_ROW_COUNT)
            break;
    }
    return info;
}

static bool has_width(const SeparatorInfo *info, size_t width) {
    return width >= info->cell_count && width <= info->written_cell_count &&
           2 * info->modal_counts.number_count >= info->cell_count;
}

static bool has_matching_header(DelimitedFile *file, const SeparatorInfo *info) {
    file->cursor = (TextCursor){file->text, 0};
    for (size_t i = 0; i < MAX_HEADER_SEARCH_ROWS && delimited_file_read_row(file); i++) {
        size_t width = 0;
        for (size_t k = 0; k < file->row.cells.count; k++)
            width += !is_detached_unit(file, file->row.cells.items[k]);
        if (has_width(info, width) && column_map_score_header(file->row.cells) >= MIN_HEADER_SCORE)
            return true;
    }
    return false;
}

RowCounts dialect_detect(DelimitedFile *file, size_t expected_width) {
    SeparatorInfo best = {};
    char best_separator = ',';
    for (const char *separator = separators; *separator; separator++) {
        file->separator = *separator;
        SeparatorInfo info = sample_rows(file);
        if (info.score > 0 &&
            (expected_width ? has_width(&info, expected_width) : has_matching_header(file, &info)))
            info.score *= WIDTH_MATCH_FACTOR;
        if (info.score > best.score) {
            best = info;
            best_separator = *separator;
        }
    }
    file->separator = best_separator;
    file->modal_cell_count = best.written_cell_count;
    file->cursor = (TextCursor){file->text, 0};
    return best.modal_counts;
}

static void reread_row(DelimitedFile *file, TextCursor start, char separator) {
    file->cursor = start;
    file->separator = separator;
    delimited_file_read_row(file);
}

StringList dialect_split_header(Arena *arena, DelimitedFile *file) {
    StringList best = copy_header(arena, file);
    size_t best_score = column_map_score_header(best);
    TextRow original = file->row;
    char data_separator = file->separator;
    for (const char *separator = separators; *separator; separator++) {
        reread_row(file, original.start, *separator);
        size_t score = column_map_score_header(file->row.cells);
        if (score == 0 || score + (best.count != file->modal_cell_count) <= best_score)
            continue;
        StringList header = copy_header(arena, file);
        if (header.count == file->modal_cell_count) {
            best = header;
            best_score = score;
        }
    }
    reread_row(file, original.start, data_separator);
    file->row.follows_empty_line = original.follows_empty_line;
    return best;
}
