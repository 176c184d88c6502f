// Reads the summary's columns, and interprets their values.
#include "archive/columns.h"

#include "base/number.h"
#include "library/api_guard.h"
#include "library/archive_handle.h"
#include "query/factors.h"
#include "settings/axis.h"
#include "settings/constants.h"
#include "systems/builtins.h"

#include <math.h>
#include <stdlib.h>

static_assert((KeyType)SYMSWEEP_TEXT == KEY_TYPE_STRING && (KeyType)SYMSWEEP_INTEGER == KEY_TYPE_INTEGER &&
                  (KeyType)SYMSWEEP_REAL == KEY_TYPE_REAL,
              "symsweep_type is cast from KeyType");
static_assert(SYMSWEEP_NUMBER_BYTES == sizeof(NumberString), "a NumberString is copied to the caller");

const char *symsweep_column(size_t column, symsweep_type *type) {
    if (column >= COLUMN_COUNT)
        return nullptr;
    Column info = column_get_info((int)column);
    if (type)
        *type = (symsweep_type)info.type;
    return info.name;
}

const char *symsweep_get_constant_column(const symsweep_archive *archive, size_t index) {
    return index < archive->constant_columns.count ? archive->constant_columns.items[index] : nullptr;
}

typedef struct {
    Arena arena;
    const symsweep_archive *archive;
    const char *column_name;
    size_t first_index, count;
    const char **strings; // The output is one of these two.
    double *numbers;
} ColumnContext;

static bool copy_strings(void *argument, Error *error) {
    const ColumnContext *context = argument;
    bool is_system_label = string_equals(context->column_name, "system_label");
    int column = column_lookup(is_system_label ? "system" : context->column_name, error);
    if (column < 0 ||
        !archive_handle_validate_range(context->archive, context->first_index, context->count, error))
        return false;
    if (context->count && column_get_info(column).is_measure)
        return error_set_input(error, "the column %s holds numbers", column_get_info(column).name);
    for (size_t i = 0; i < context->count; i++) {
        const SummaryRow *row = &context->archive->summary.rows[context->first_index + i];
        context->strings[i] = is_system_label ? row_get_system_label(row) : row_get_string(row, column);
    }
    return true;
}

static void copy_constant(ColumnContext *context, const char *name) {
    for (size_t i = 0; i < context->count; i++) {
        const SummaryRow *row = &context->archive->summary.rows[context->first_index + i];
        const char *value = constants_get_value(&context->arena, row->key_values[KEY_CONSTANTS], name);
        context->numbers[i] = *value ? strtod(value, nullptr) : NAN;
    }
}

static bool copy_numbers(void *argument, Error *error) {
    ColumnContext *context = argument;
    if (!archive_handle_validate_range(context->archive, context->first_index, context->count, error))
        return false;
    StringList constant_columns = context->archive->constant_columns;
    for (size_t i = 0; i < constant_columns.count; i++) {
        if (string_equals(context->column_name, constant_columns.items[i])) {
            copy_constant(context, context->column_name + strlen(CONSTANT_FACTOR_PREFIX));
            return true;
        }
    }
    int column = column_lookup(context->column_name, error);
    if (column < 0)
        return false;
    Column info = column_get_info(column);
    if (context->count && info.type == KEY_TYPE_STRING)
        return error_set_input(error, "the column %s holds text", info.name);
    Summary range = {.rows = context->archive->summary.rows + context->first_index, .count = context->count};
    if (string_equals(info.name, metric_table[METRIC_VALIDATION_MSE].name) &&
        !archive_handle_complete_validation(context->archive, selection_create(&context->arena, range),
                                            error))
        return false;
    for (size_t i = 0; i < context->count; i++) {
        const SummaryRow *row = &context->archive->summary.rows[context->first_index + i];
        context->numbers[i] =
            info.is_measure || *row_get_string(row, column) ? row_get_number(row, column) : NAN;
    }
    return true;
}

bool symsweep_texts(const symsweep_archive *archive, const char *column, size_t first, size_t count,
                    const char **texts, symsweep_error *error) {
    ColumnContext context = {
        .archive = archive, .column_name = column, .first_index = first, .count = count, .strings = texts};
    return api_guard_call(copy_strings, &context, error);
}

bool symsweep_numbers(const symsweep_archive *archive, const char *column, size_t first, size_t count,
                      double *numbers, symsweep_error *error) {
    ColumnContext context = {
        .archive = archive, .column_name = column, .first_index = first, .count = count, .numbers = numbers};
    bool ok = api_guard_call(copy_numbers, &context, error);
    arena_free(&context.arena);
    return ok;
}

typedef struct {
    double value;
    char *string;
} FormatContext;

static bool format_number(void *argument, Error *) {
    const FormatContext *context = argument;
    memcpy(context->string, number_format(context->value).string, SYMSWEEP_NUMBER_BYTES);
    return true;
}

bool symsweep_format_number(double value, char *string, symsweep_error *error) {
    return api_guard_call(format_number, &(FormatContext){value, string}, error);
}

typedef struct {
    Arena arena;
    const char *name;
    symsweep_system_traits *traits;
} DescribeContext;

static bool describe_system(void *argument, Error *) {
    DescribeContext *context = argument;
    const Builtin *builtin = builtin_parse(&context->arena, context->name, &(int){}, &(Error){});
    *context->traits = builtin ? (symsweep_system_traits){.has_velocities = builtin->has_velocities,
                                                          .is_dissipative = builtin->is_dissipative,
                                                          .is_map = builtin->dynamics == DYNAMICS_MAP}
                               : (symsweep_system_traits){};
    return true;
}

bool symsweep_describe_system(const char *system, symsweep_system_traits *traits, symsweep_error *error) {
    DescribeContext context = {.name = system, .traits = traits};
    bool ok = api_guard_call(describe_system, &context, error);
    arena_free(&context.arena);
    return ok;
}
