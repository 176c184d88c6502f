#include "readers/text_reader.h"

#include "base/limits.h"
#include "base/name_table.h"
#include "base/string_set.h"
#include "readers/clock_column.h"
#include "readers/dialect.h"
#include "readers/table_sections.h"

#include <ctype.h>
#include <math.h>

// The first cells of the rows that have no comment marker.
typedef struct {
    bool is_scanned;
    bool is_row_identifier; // There are some, and they are all numbers or all different.
    StringSet strings;
} FirstCells;

typedef struct {
    char mark;              // This is the first decimal mark in the file, or 0.
    bool has_decimal_comma; // Some comma cannot be a thousands separator.
    size_t first_line;
} DecimalMarks;

typedef struct {
    Arena *arena;
    bool is_state_table;   // Each row must be a complete state, and other columns are ignored.
    bool needs_parameters; // They are not ignored in a state table.
    DelimitedFile file;
    TableLayout layout;
    TableSection first_section, section;
    bool has_section_data;
    bool is_interrupted; // An empty line, a comment or a header lies above the current row.
    ClockColumn clock;
    DecimalMarks decimal_marks;
    FirstCells first_cells;
    // This describes the first row of text below the last data row. Such text is a footer, unless more data
    // follow without a header.
    Error deferred_error;
    size_t text_row_count, comment_count, interruption_count;
    Observations observations;
    Error *error;
} TextReader;

typedef struct {
    TimeCell time;
    CellKind time_kind;
    double *values;
    size_t number_count, text_count; // These count the values.
    int first_invalid_column;        // This is the first used column without a number, or -1.
    int first_text_column;
} ParsedRow;

static size_t count_used_values(const TextReader *reader) {
    const ColumnMap *map = &reader->section.map;
    return reader->is_state_table && !reader->needs_parameters ? (size_t)map->dimension
                                                               : column_map_get_value_count(map);
}

static void parse_row(const TextReader *reader, ParsedRow *parsed) {
    const ColumnMap *map = &reader->section.map;
    const TextRow *row = &reader->file.row;
    *parsed = (ParsedRow){.values = parsed->values, .first_invalid_column = -1, .first_text_column = -1};
    if (map->time >= 0 && !reader->is_state_table)
        parsed->time_kind = time_cell_parse(text_row_get_cell(row, map->time), &parsed->time);
    size_t value_count = count_used_values(reader);
    for (size_t i = value_count; i-- > 0;) {
        CellKind kind = cell_parse(text_row_get_cell(row, map->values[i]), &parsed->values[i]);
        parsed->number_count += kind == CELL_NUMBER;
        parsed->text_count += kind == CELL_TEXT;
        if (kind != CELL_NUMBER)
            parsed->first_invalid_column = map->values[i];
        if (kind == CELL_TEXT)
            parsed->first_text_column = map->values[i];
    }
    if (parsed->time_kind != CELL_NUMBER)
        parsed->first_invalid_column = map->time;
    if (parsed->time_kind == CELL_TEXT)
        parsed->first_text_column = map->time;
}

// A data row may have missing or invalid cells. Any other row is a title, a header, units or a footer.
static bool is_data_row(const TextReader *reader, const ParsedRow *parsed) {
    const ColumnMap *map = &reader->section.map;
    const TextRow *row = &reader->file.row;
    bool is_first_row = reader->observations.count == 0;
    if (is_first_row && !reader->layout.is_header_recognised && !*row->marker &&
        !dialect_is_data_row(row, reader->layout.modal_counts))
        return false;
    if (reader->is_state_table)
        return parsed->number_count > 0 || parsed->text_count == 0;
    if (map->time < 0)
        return parsed->first_text_column != map->values[0];
    bool has_all_values = parsed->number_count == column_map_get_value_count(map);
    // Between a header and its data, a complete state is a row with a bad time. Below the data it may be a
    // total.
    if (has_all_values && !reader->has_section_data && reader->layout.is_header_recognised)
        return true;
    if (parsed->time_kind == CELL_MISSING)
        return !has_all_values && parsed->text_count == 0 && row->written_cell_count > 1;
    return parsed->time_kind == CELL_NUMBER ||
           (has_all_values && isdigit((unsigned char)*text_row_get_cell(row, map->time)));
}

static bool report_cell_error(const TextRow *row, int column, Error *error) {
    const char *cell = text_row_get_cell(row, column);
    if (*cell)
        error_set_input(error, "'%s' is not a finite number", cell_escape(cell).string);
    else
        error_set_input(error, "no value; fill it in, or delete the row");
    return error_add_context(error, "line %zu, column %d", text_row_get_line(row), column + 1);
}

static void scan_first_cells(TextReader *reader) {
    DelimitedFile *file = &reader->file;
    FirstCells *cells = &reader->first_cells;
    TextCursor current = file->row.start;
    size_t row_count = 0, number_count = 0;
    for (file->cursor = (TextCursor){file->text, 0}; delimited_file_read_row(file);) {
        if (*file->row.marker || file->row.start.line < reader->layout.header_line ||
            !dialect_is_data_row(&file->row, reader->layout.modal_counts))
            continue;
        row_count++;
        number_count += time_cell_parse(*file->row.cells.items, &(TimeCell){}) == CELL_NUMBER;
        string_set_add(reader->arena, &cells->strings, *file->row.cells.items);
    }
    cells->is_scanned = true;
    cells->is_row_identifier =
        row_count > 0 && (number_count == row_count || cells->strings.count == row_count);
    file->cursor = current;
    delimited_file_read_row(file);
}

// Returns true if the current row's comment marker is part of a label or a note. It is not if, without the
// marker, the first cell is like those of other rows: then the row has been commented out.
static bool is_marker_in_cell(TextReader *reader, const ParsedRow *parsed) {
    const ColumnMap *map = &reader->section.map;
    const TextRow *row = &reader->file.row;
    bool is_first_column_numeric = map->time == 0;
    for (size_t i = 0; i < column_map_get_value_count(map); i++)
        is_first_column_numeric |= map->values[i] == 0;
    if (is_first_column_numeric || parsed->time_kind != CELL_NUMBER || parsed->text_count > 0 ||
        row->cells.count > map->width || row->written_cell_count < map->width ||
        (parsed->number_count == 0 && map->time < 0) ||
        (text_row_has_detached_marker(row) && (reader->file.separator == ' ' || map->trajectory == 0)))
        return false;
    if (!reader->first_cells.is_scanned)
        scan_first_cells(reader);
    const StringSet *strings = &reader->first_cells.strings;
    return !reader->first_cells.is_row_identifier &&
           string_set_find(strings, *row->cells.items) == strings->count;
}

// Returns true for the comma in 1,234 but not for those in 0,234 or 1,23.
static bool may_be_thousands_separator(const char *cell, const char *comma) {
    cell += *cell == '-' || *cell == '+';
    return *cell != '0' && comma > cell && comma - cell <= 3 && strspn(comma + 1, "0123456789") == 3 &&
           !comma[4];
}

static bool validate_decimal_mark(TextReader *reader, int column) {
    DecimalMarks *marks = &reader->decimal_marks;
    const char *cell = text_row_get_cell(&reader->file.row, column), *mark = strpbrk(cell, ".,");
    size_t line = text_row_get_line(&reader->file.row);
    if (!mark)
        return true;
    if (!marks->mark)
        *marks = (DecimalMarks){.mark = *mark, .first_line = line};
    marks->has_decimal_comma |=
        *mark == ',' && (reader->file.separator == ';' || !may_be_thousands_separator(cell, mark));
    return marks->mark == *mark ||
           error_set_input(
               reader->error,
               "line %zu, column %d: '%s' has '%c' where earlier numbers have '%c'; use one decimal "
               "mark, and no thousands separator",
               line, column + 1, cell_escape(cell).string, *mark, marks->mark);
}

static bool validate_row(TextReader *reader, const ParsedRow *parsed) {
    const ColumnMap *map = &reader->section.map;
    const TextRow *row = &reader->file.row;
    bool needs_all_cells = reader->is_state_table || parsed->number_count == column_map_get_value_count(map);
    int invalid_column = needs_all_cells ? parsed->first_invalid_column : parsed->first_text_column;
    if (row->cells.count > map->width)
        return error_set_input(reader->error, "line %zu, column %zu: '%s' is beyond the table's %zu columns",
                               text_row_get_line(row), row->cells.count,
                               cell_escape(row->cells.items[row->cells.count - 1]).string, map->width);
    if (invalid_column >= 0)
        return report_cell_error(row, invalid_column, reader->error);
    if (map->time >= 0 && !reader->is_state_table && parsed->time.format == TIME_NUMBER &&
        !validate_decimal_mark(reader, map->time))
        return false;
    for (size_t i = 0; i < count_used_values(reader); i++)
        if (!validate_decimal_mark(reader, map->values[i]))
            return false;
    return reader->observations.count < MAX_SAMPLES ||
           error_set_input(reader->error, "the file exceeds the limit of %d rows", MAX_SAMPLES);
}

// An empty label continues the trajectory above it, as under a spreadsheet's merged cell. Without a clock or
// labels, each interruption of the rows starts a trajectory.
static const char *get_label(TextReader *reader) {
    const ColumnMap *map = &reader->section.map;
    const Observations *observations = &reader->observations;
    const char *previous = observations->count ? observations->items[observations->count - 1].label : "";
    if (map->trajectory < 0 && map->time >= 0)
        return nullptr;
    if (map->trajectory < 0)
        return reader->is_interrupted && observations->count
                   ? arena_printf(reader->arena, "%zu", ++reader->interruption_count)
                   : previous;
    const char *marker = map->trajectory == 0 ? reader->file.row.marker : "";
    const char *cell = text_row_get_cell(&reader->file.row, map->trajectory);
    size_t marker_length = strlen(marker);
    if ((!*cell && !*marker) ||
        (strncmp(previous, marker, marker_length) == 0 && string_equals(previous + marker_length, cell)))
        return previous;
    return arena_printf(reader->arena, "%s%s", marker, cell);
}

static bool append_observation(TextReader *reader, ParsedRow *parsed) {
    const ColumnMap *map = &reader->section.map;
    if (reader->deferred_error.kind != ERROR_NONE) {
        *reader->error = reader->deferred_error;
        return false;
    }
    if (reader->observations.count == 0)
        reader->first_section = reader->section;
    if ((!reader->has_section_data &&
         !table_section_validate_units(&reader->first_section, &reader->section, reader->error)) ||
        !validate_row(reader, parsed))
        return false;
    Observation observation = {.label = get_label(reader),
                               .time = parsed->time_kind == CELL_NUMBER ? 0 : NAN,
                               .values = parsed->values,
                               .line = text_row_get_line(&reader->file.row)};
    if (map->time >= 0 && !reader->is_state_table && parsed->time_kind == CELL_NUMBER &&
        !clock_column_append(reader->arena, &reader->clock, text_row_get_cell(&reader->file.row, map->time),
                             &parsed->time, &observation.time, reader->error))
        return error_add_context(reader->error, "line %zu, column %d", observation.line, map->time + 1);
    *ARENA_PUSH(reader->arena, reader->observations.items, reader->observations.count) = observation;
    parsed->values = ARENA_NEW(reader->arena, double, column_map_get_value_count(map));
    reader->has_section_data = true;
    reader->is_interrupted = false;
    return true;
}

static bool skip_text_row(TextReader *reader, const ParsedRow *parsed) {
    const TextRow *row = &reader->file.row;
    reader->is_interrupted = true;
    if (parsed->number_count == 0 || !*row->marker) {
        HeaderStatus status = table_section_parse_header(reader->arena, &reader->file, &reader->layout,
                                                         &reader->section, reader->error);
        if (status != HEADER_ABSENT) {
            reader->deferred_error.kind = ERROR_NONE;
            reader->has_section_data = false;
            return status == HEADER_FOUND;
        }
    }
    if (*row->marker) {
        reader->comment_count++;
        return true;
    }
    reader->text_row_count++;
    if (!reader->has_section_data)
        table_section_add_units(reader->arena, &reader->section, row);
    else if (reader->deferred_error.kind == ERROR_NONE)
        report_cell_error(
            row, parsed->first_text_column >= 0 ? parsed->first_text_column : parsed->first_invalid_column,
            &reader->deferred_error);
    return true;
}

static bool read_rows(TextReader *reader) {
    reader->section = table_section_create_first(reader->arena, &reader->layout);
    ParsedRow parsed = {
        .values = ARENA_NEW(reader->arena, double, column_map_get_value_count(&reader->section.map))};
    while (delimited_file_read_row(&reader->file)) {
        reader->is_interrupted |= reader->file.row.follows_empty_line;
        parse_row(reader, &parsed);
        bool is_data =
            (!*reader->file.row.marker || is_marker_in_cell(reader, &parsed)) && is_data_row(reader, &parsed);
        if (!(is_data ? append_observation(reader, &parsed) : skip_text_row(reader, &parsed)))
            return false;
    }
    if (reader->observations.count == 0)
        return error_set_input(reader->error, "the file has no rows of numbers in the columns of t, q and p");
    return reader->decimal_marks.mark != ',' || reader->decimal_marks.has_decimal_comma ||
           error_set_input(
               reader->error,
               "line %zu: the commas may mark decimals or thousands; write decimal points, and no "
               "thousands separator",
               reader->decimal_marks.first_line);
}

// A last row such as "Mean,1.9,0.3,0.2" looks like data if the first column holds the labels.
static bool ends_with_statistic(const Observations *observations) {
    static const char *const statistics[] = {"total",  "sum", "count", "mean", "average", "avg",
                                             "median", "std", "stdev", "sd",   "min",     "max"};
    const Observation *last = &observations->items[observations->count - 1];
    if (observations->count < 2 || !last->label || name_table_find(NAME_TABLE(statistics), last->label) < 0)
        return false;
    for (const Observation *other = observations->items; other < last; other++)
        if (string_equals(other->label, last->label))
            return false;
    return true;
}

static void add_summary(TextReader *reader, const ReaderSpec *spec) {
    Arena *arena = reader->arena;
    Observations *observations = &reader->observations;
    const TableLayout *layout = &reader->layout;
    StringList header = {};
    for (size_t i = 0; i < layout->header.count + layout->row_name_count; i++)
        *ARENA_PUSH(arena, header.items, header.count) =
            i < layout->row_name_count ? "" : layout->header.items[i - layout->row_name_count];
    column_map_describe(arena, &layout->map, header.count == layout->map.width ? header : (StringList){},
                        observations);
    clock_column_finish(arena, &reader->clock, observations);
    if (layout->map.time < 0)
        observations_add_summary_line(
            arena, observations,
            arena_printf(arena, "clock: none; the key time sets the step to %g", spec->step));
    size_t text_count = layout->preamble_row_count + reader->text_row_count,
           comment_count = reader->comment_count;
    if (text_count)
        observations_add_summary_line(arena, observations,
                                      arena_printf(arena, "skipped: %zu line%s around the table", text_count,
                                                   string_get_plural_suffix(text_count)));
    if (comment_count)
        observations_add_summary_line(arena, observations,
                                      arena_printf(arena, "skipped: %zu comment line%s", comment_count,
                                                   string_get_plural_suffix(comment_count)));
}

static bool read_recording(TextReader *reader, const ReaderSpec *spec, const ColumnMap *columns) {
    Observations *observations = &reader->observations;
    if (!table_layout_detect(reader->arena, &reader->file, spec->is_header_preferred ? nullptr : columns,
                             spec->is_header_preferred ? columns : nullptr, &reader->layout, reader->error))
        return false;
    if (reader->layout.map.time < 0 && spec->step <= 0)
        return error_set_input(
            reader->error, "no column is t; name it in the header or in the key columns, or set the key time "
                           "to the step between rows");
    if (!read_rows(reader))
        return false;
    for (; ends_with_statistic(observations); observations->count--)
        reader->text_row_count++;
    observations->location_name = "line";
    observations->fixed_step = reader->layout.map.time < 0 ? spec->step : 0;
    // Empty lines between most rows are double spacing, and do not separate trajectories.
    for (size_t i = 0; 2 * reader->interruption_count > observations->count && i < observations->count; i++)
        observations->items[i].label = nullptr;
    add_summary(reader, spec);
    return true;
}

bool text_reader_read_observations(Arena *arena, const ReaderSpec *spec, Observations *observations,
                                   Error *error) {
    TextReader reader = {.arena = arena, .error = error};
    ColumnMap columns;
    bool has_columns = reader_spec_has_columns(spec);
    if ((has_columns && !column_map_parse(arena, spec->columns, &columns, error)) ||
        !delimited_file_open(arena, spec->path, &reader.file, error))
        return false;
    bool ok = read_recording(&reader, spec, has_columns ? &columns : nullptr);
    delimited_file_close(&reader.file);
    *observations = reader.observations;
    return ok;
}

static bool read_states(TextReader *reader, const char *path, int dimension, int parameter_count) {
    if (!delimited_file_open(reader->arena, path, &reader->file, reader->error))
        return false;
    ColumnMap default_map = column_map_create_identity(reader->arena, dimension + parameter_count);
    default_map.dimension = dimension;
    default_map.has_pairs = dimension % 2 == 0;
    default_map.parameter_count = parameter_count;
    const TableLayout *layout = &reader->layout;
    bool ok = table_layout_detect(reader->arena, &reader->file, nullptr, &default_map, &reader->layout,
                                  reader->error) &&
              (layout->map.dimension == dimension ||
               error_set_input(reader->error, "line %zu names %d coordinates, but a state has %d",
                               layout->header_line, layout->map.dimension, dimension)) &&
              (parameter_count == 0 || layout->map.parameter_count == parameter_count ||
               error_set_input(reader->error, "line %zu names %d parameter columns, but the run has %d",
                               layout->header_line, layout->map.parameter_count, parameter_count)) &&
              read_rows(reader);
    delimited_file_close(&reader->file);
    return ok;
}

bool states_read(Arena *arena, const char *path, int dimension, double **states, size_t *state_count,
                 Error *error) {
    double *parameters = nullptr;
    return states_read_with_parameters(arena, path, dimension, 0, states, &parameters, state_count, error);
}

bool states_read_with_parameters(Arena *arena, const char *path, int dimension, int parameter_count,
                                 double **states, double **parameters, size_t *state_count, Error *error) {
    Arena scratch = {};
    TextReader reader = {
        .arena = &scratch, .is_state_table = true, .needs_parameters = parameter_count > 0, .error = error};
    bool ok = read_states(&reader, path, dimension, parameter_count);
    size_t width = (size_t)dimension;
    *state_count = ok ? reader.observations.count : 0;
    *states = arena_allocate(arena, *state_count * width, sizeof(double));
    *parameters = arena_allocate(arena, *state_count * (size_t)parameter_count, sizeof(double));
    for (size_t i = 0; i < *state_count; i++) {
        const double *values = reader.observations.items[i].values;
        memcpy(*states + i * width, values, width * sizeof(double));
        memcpy(*parameters + i * (size_t)parameter_count, values + width + reader.layout.map.input_count,
               (size_t)parameter_count * sizeof(double));
    }
    arena_free(&scratch);
    return ok || error_add_context(error, "%s", path);
}
