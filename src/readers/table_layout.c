#include "readers/table_layout.h"

#include "readers/clock_column.h"
#include "readers/dialect.h"

#include <math.h>

// This many consecutive data rows are the table. Fewer may be settings above it.
static constexpr size_t MIN_TABLE_ROW_COUNT = 5;
// A table that needs a header may have this many numeric rows above it.
static constexpr size_t MAX_NUMERIC_PREAMBLE_ROWS = 100;
static constexpr size_t SAMPLED_ROW_COUNT = 64;
static constexpr size_t COMPLETE_HEADER_SCORE = 5; // This is the score of "t q p".

// A candidate for the header, and for the start of the data.
typedef struct {
    StringList header;
    size_t header_line, score, preamble_row_count;
    TextCursor start;
    bool is_quoted;
} HeaderCandidate;

static HeaderCandidate create_candidate(Arena *arena, DelimitedFile *file, size_t row_index) {
    StringList header = dialect_split_header(arena, file);
    const char *line = file->row.start.next;
    return (HeaderCandidate){.header = header,
                             .header_line = text_row_get_line(&file->row),
                             .score = column_map_score_header(header),
                             .preamble_row_count = row_index,
                             .start = file->cursor,
                             .is_quoted = memchr(line, '"', (size_t)(file->cursor.next - line))};
}

static bool outranks_header(const DelimitedFile *file, const HeaderCandidate *candidate,
                            const HeaderCandidate *best) {
    if (candidate->score != best->score)
        return candidate->score > best->score;
    return candidate->header.count == file->modal_cell_count || best->header.count != file->modal_cell_count;
}

// Returns the last row above the data that names the most coordinates. Without one, returns the first row of
// the data's width in the last block of text above the table, or else a candidate without a header.
static HeaderCandidate find_header(Arena *arena, DelimitedFile *file, RowCounts modal_counts,
                                   bool needs_header) {
    HeaderCandidate named = {}, unnamed = {.start = file->cursor}, latest = unnamed;
    size_t data_count = 0, consecutive_count = 0;
    bool has_table = false;
    for (size_t row_index = 0; delimited_file_read_row(file); row_index++) {
        RowCounts counts = text_row_count_cells(&file->row);
        bool is_data = dialect_is_data_row(&file->row, modal_counts), is_comment = *file->row.marker;
        if (is_data && (counts.text_count == 0 || 2 * counts.number_count >= file->row.cells.count ||
                        column_map_score_header(file->row.cells) < COMPLETE_HEADER_SCORE)) {
            data_count++;
            if (++consecutive_count == MIN_TABLE_ROW_COUNT && !has_table) {
                has_table = true;
                unnamed = latest;
            }
            if (has_table && (named.score || !needs_header || data_count > MAX_NUMERIC_PREAMBLE_ROWS))
                break;
            continue;
        }
        HeaderCandidate candidate = create_candidate(arena, file, row_index);
        bool may_be_remark = data_count > 0 && is_comment && candidate.score < COMPLETE_HEADER_SCORE;
        if (candidate.score > 0 && 2 * counts.number_count < file->row.cells.count && !may_be_remark) {
            if (data_count > 0 && candidate.score <= named.score)
                break; // This is the header of a second file that was appended.
            if (outranks_header(file, &candidate, &named)) {
                named = candidate;
                data_count = 0;
            }
        } else if (!is_comment && counts.number_count == 0 &&
                   (consecutive_count > 0 || !latest.header.count)) {
            latest = candidate;
            if (candidate.header.count != file->modal_cell_count) {
                latest.header = (StringList){};
                latest.preamble_row_count++;
            }
            consecutive_count = 0;
        }
    }
    return named.score ? named : unnamed;
}

typedef struct {
    TextRow *rows; // These are copies of the first data rows.
    size_t count;
    size_t max_cell_count, min_written_count;
} RowSample;

static RowSample sample_rows(Arena *arena, DelimitedFile *file, const TableLayout *layout) {
    RowSample sample = {.min_written_count = SIZE_MAX};
    TextCursor start = file->cursor;
    while (sample.count < SAMPLED_ROW_COUNT && delimited_file_read_row(file)) {
        if (!dialect_is_data_row(&file->row, layout->modal_counts) ||
            text_row_count_cells(&file->row).number_count == 0)
            continue;
        TextRow *row = ARENA_PUSH(arena, sample.rows, sample.count);
        *row = file->row;
        row->cells.items = ARENA_NEW(arena, const char *, row->cells.count);
        for (size_t i = 0; i < row->cells.count; i++)
            row->cells.items[i] = arena_printf(arena, "%s", file->row.cells.items[i]);
        if (row->cells.count > sample.max_cell_count)
            sample.max_cell_count = row->cells.count;
        if (row->written_cell_count < sample.min_written_count)
            sample.min_written_count = row->written_cell_count;
    }
    file->cursor = start;
    return sample;
}

static double parse_sampled_number(const RowSample *sample, size_t row_index, int column) {
    double value = NAN;
    cell_parse(text_row_get_cell(&sample->rows[row_index], column), &value);
    return value;
}

typedef enum { TREND_NONE, TREND_INCREASING, TREND_UNIFORM } ColumnTrend;

// A fifth of the steps may be exceptions, for gaps and the starts of trajectories.
static ColumnTrend classify_trend(const RowSample *sample, int column) {
    size_t increasing_count = 0, uniform_count = 0;
    double first_step =
        sample->count > 1 ? parse_sampled_number(sample, 1, column) - parse_sampled_number(sample, 0, column)
                          : 0;
    for (size_t i = 1; i < sample->count; i++) {
        double step = parse_sampled_number(sample, i, column) - parse_sampled_number(sample, i - 1, column);
        increasing_count += step > 0;
        uniform_count += step > 0 && fabs(step - first_step) <= 0.4 * first_step;
    }
    if (increasing_count == 0 || 5 * increasing_count < 4 * (sample->count - 1))
        return TREND_NONE;
    return 5 * uniform_count >= 4 * (sample->count - 1) ? TREND_UNIFORM : TREND_INCREASING;
}

// Row names are text, or integers that count the rows.
static bool has_row_names_in_first_column(const RowSample *sample, bool is_header_quoted) {
    for (size_t i = 0; i < sample->count; i++) {
        double name = parse_sampled_number(sample, i, 0);
        if (isnan(name) ? !*text_row_get_cell(&sample->rows[i], 0)
                        : name != trunc(name) ||
                              (!is_header_quoted && name != parse_sampled_number(sample, 0, 0) + (double)i))
            return false;
    }
    return true;
}

// Rows with one cell more than the header start with a row name, or else end with a separator.
static bool detect_row_names(const RowSample *sample, bool is_header_quoted, TableLayout *layout,
                             Error *error) {
    const ColumnMap *map = &layout->map;
    bool is_last_cell_used = sample->max_cell_count > map->width;
    if (sample->min_written_count != map->width + 1 ||
        !has_row_names_in_first_column(sample, is_header_quoted))
        return true;
    for (size_t i = 0; i < column_map_get_value_count(map); i++)
        if ((size_t)map->values[i] + 1 >= sample->max_cell_count)
            return true;
    ColumnTrend trend = map->time < 0 ? TREND_NONE : classify_trend(sample, map->time + 1);
    layout->row_name_count =
        trend == TREND_UNIFORM || (is_header_quoted && (is_last_cell_used || trend != TREND_NONE));
    if (layout->row_name_count || is_last_cell_used || trend == TREND_NONE)
        return true;
    return error_set_input(
        error,
        "the header has %zu names and the rows %zu cells, so t is column %d if the rows end "
        "with a separator, or column %d if they start with a row name; set the key columns",
        map->width, map->width + 1, map->time + 1, map->time + 2);
}

bool table_layout_map_header(Arena *arena, const TableLayout *layout, StringList header, ColumnMap *map,
                             Error *error) {
    if (!column_map_create_from_header(arena, header, map, error))
        return false;
    int *new_indices = ARENA_NEW(arena, int, header.count);
    for (size_t i = 0; i < header.count; i++)
        new_indices[i] = (int)(i + layout->row_name_count);
    *map = column_map_move_columns(arena, map, new_indices, header.count + layout->row_name_count);
    return true;
}

static bool map_columns_by_header(Arena *arena, const DelimitedFile *file, const RowSample *sample,
                                  bool is_header_quoted, TableLayout *layout, Error *error) {
    layout->is_mapped_by_header = true;
    if (!table_layout_map_header(arena, layout, layout->header, &layout->map, error) ||
        !detect_row_names(sample, is_header_quoted, layout, error) ||
        !table_layout_map_header(arena, layout, layout->header, &layout->map, error))
        return false;
    // A sentence that happens to contain "t", "q" and "p" is not a header.
    size_t width = layout->map.width;
    return file->separator != ' ' || width == sample->rows->cells.count || width == file->modal_cell_count ||
           width == sample->max_cell_count ||
           error_set_input(error, "the header has %zu names, but line %zu has %zu cells",
                           layout->header.count, text_row_get_line(sample->rows), sample->rows->cells.count);
}

static bool uses_column_from(const ColumnMap *map, size_t first_column) {
    bool is_used = map->time >= (int)first_column || map->trajectory >= (int)first_column;
    for (size_t i = 0; i < column_map_get_value_count(map); i++)
        is_used |= map->values[i] >= (int)first_column;
    return is_used;
}

// The names of `map` stand for all columns, or else for those that are not empty in every sampled row.
static bool map_columns_by_position(Arena *arena, const RowSample *sample, const ColumnMap *map,
                                    const char *source, TableLayout *layout, Error *error) {
    layout->map = *map;
    size_t width = sample->max_cell_count, filled_count = 0;
    if (sample->rows->cells.count == map->width || width == map->width)
        return true;
    int *filled_columns = ARENA_NEW(arena, int, width);
    for (int column = 0; column < (int)width; column++) {
        bool is_filled = false;
        for (size_t i = 0; i < sample->count; i++)
            is_filled |= *text_row_get_cell(&sample->rows[i], column) != '\0';
        if (is_filled)
            filled_columns[filled_count++] = column;
    }
    if (filled_count == map->width)
        layout->map = column_map_move_columns(arena, map, filled_columns, width);
    return filled_count == map->width || (width < map->width && !uses_column_from(map, width)) ||
           error_set_input(error, "line %zu has %zu values, but %s has %zu", text_row_get_line(sample->rows),
                           filled_count, source, map->width);
}

// pandas names columns 0, 1, 2, ... by default. Such a row is a header if the time does not increase after
// it.
static bool starts_with_numbered_header(const RowSample *sample, const ColumnMap *map) {
    if (sample->count < 2 || map->time < 0)
        return false;
    int first_column = !*text_row_get_cell(sample->rows, 0);
    double first_number = parse_sampled_number(sample, 0, first_column);
    for (int column = first_column; column < (int)sample->rows->cells.count; column++)
        if (parse_sampled_number(sample, 0, column) != first_number + column - first_column)
            return false;
    return (first_number == 0 || first_number == 1) &&
           parse_sampled_number(sample, 1, map->time) <= parse_sampled_number(sample, 0, map->time);
}

bool table_layout_detect(Arena *arena, DelimitedFile *file, const ColumnMap *columns,
                         const ColumnMap *default_map, TableLayout *layout, Error *error) {
    RowCounts modal_counts = dialect_detect(file, columns ? columns->width : 0);
    HeaderCandidate header = find_header(arena, file, modal_counts, !columns && !default_map);
    *layout = (TableLayout){.modal_counts = modal_counts,
                            .header = header.header,
                            .header_line = header.header_line,
                            .is_header_recognised = header.score > 0,
                            .preamble_row_count = header.preamble_row_count};
    file->cursor = header.start;
    RowSample sample = sample_rows(arena, file, layout);
    if (sample.count == 0)
        return error_set_input(error, "the file has no rows of numbers");
    // A default with a clock is a run's key `columns`, which settles an ambiguous header.
    bool is_overridden =
        default_map && default_map->time >= 0 && column_map_is_header_ambiguous(arena, layout->header);
    if (!columns && layout->is_header_recognised && !is_overridden)
        return map_columns_by_header(arena, file, &sample, header.is_quoted, layout, error) ||
               error_add_context(error, "line %zu", layout->header_line);
    if (!columns && !default_map)
        return error_set_input(error,
                               "no header names t, q and p; give the role of each of the %zu columns, as in "
                               "columns='trajectory t q p'",
                               sample.max_cell_count);
    if (!map_columns_by_position(arena, &sample, columns ? columns : default_map,
                                 columns ? "the key columns" : "a state", layout, error))
        return false;
    if (!layout->header.count && starts_with_numbered_header(&sample, &layout->map)) {
        file->cursor = sample.rows[1].start;
        layout->preamble_row_count++;
    }
    return true;
}
