#include "archive/columns.h"

#include "base/name_table.h"
#include "settings/ids.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *const run_status_names[RUN_STATUS_COUNT] = {
    [RUN_FINISHED] = "finished",
    [RUN_DIVERGED] = "diverged",
    [RUN_FAILED] = "failed",
};

static constexpr int COLUMN_ID = 0;
static constexpr int COLUMN_FIRST_KEY = COLUMN_ID + 1;
static constexpr int COLUMN_STATUS = COLUMN_FIRST_KEY + KEY_COUNT;
static constexpr int COLUMN_FIRST_METRIC = COLUMN_STATUS + 1;
static constexpr int COLUMN_SECONDS = COLUMN_FIRST_METRIC + METRIC_COUNT;
static constexpr int COLUMN_CPU_SECONDS = COLUMN_SECONDS + 1;
static constexpr int COLUMN_FIRST_ANNOTATION = COLUMN_CPU_SECONDS + 1;

// Archives store these names, so they must not change when a field is renamed.
static const struct {
    const char *name;
    size_t offset;
} annotations[] = {
    {"reason", offsetof(SummaryRow, reason)},
    {"types", offsetof(SummaryRow, types)},
    {"dataset", offsetof(SummaryRow, dataset)},
    {"true_orbits", offsetof(SummaryRow, true_orbits)},
    {"host", offsetof(SummaryRow, host)},
    {"instruction_set", offsetof(SummaryRow, instruction_set)},
    {"version", offsetof(SummaryRow, version)},
    {"commit", offsetof(SummaryRow, commit)},
    {"formula", offsetof(SummaryRow, formula)},
    {"formula_fit", offsetof(SummaryRow, formula_fit)},
    {"equations", offsetof(SummaryRow, equations)},
};
static_assert(COUNT_OF(annotations) == ANNOTATION_COUNT);

Column column_get_info(int column) {
    if (column == COLUMN_ID)
        return (Column){.name = "id", .type = KEY_TYPE_STRING};
    if (column < COLUMN_STATUS)
        return (Column){.name = key_table[column - COLUMN_FIRST_KEY].name,
                        .type = key_table[column - COLUMN_FIRST_KEY].type};
    if (column == COLUMN_STATUS)
        return (Column){.name = "status", .type = KEY_TYPE_STRING};
    if (column < COLUMN_SECONDS)
        return (Column){.name = metric_table[column - COLUMN_FIRST_METRIC].name,
                        .type = KEY_TYPE_REAL,
                        .is_measure = true};
    if (column < COLUMN_FIRST_ANNOTATION)
        return (Column){.name = column == COLUMN_SECONDS ? "seconds" : "cpu_seconds",
                        .type = KEY_TYPE_REAL,
                        .is_measure = true};
    return (Column){.name = annotations[column - COLUMN_FIRST_ANNOTATION].name, .type = KEY_TYPE_STRING};
}

StringSet column_create_name_set(Arena *arena) {
    StringSet names = {};
    for (int column = 0; column < COLUMN_COUNT; column++)
        string_set_add(arena, &names, column_get_info(column).name);
    return names;
}

// Like strchr, these two drop the const qualifier; the caller decides whether `row` may be modified.
static const char **get_string_field(const SummaryRow *row, int column) {
    if (column == COLUMN_ID)
        return (const char **)&row->id;
    if (column < COLUMN_STATUS)
        return &row->key_values[column - COLUMN_FIRST_KEY];
    return (const char **)((char *)row + annotations[column - COLUMN_FIRST_ANNOTATION].offset);
}

static double *get_measure_field(const SummaryRow *row, int column) {
    if (column < COLUMN_SECONDS)
        return (double *)&row->metrics[column - COLUMN_FIRST_METRIC];
    return (double *)(column == COLUMN_SECONDS ? &row->seconds : &row->cpu_seconds);
}

SummaryRow row_create_empty(Arena *arena) {
    SummaryRow row = {.key_values = ARENA_NEW(arena, const char *, KEY_COUNT), .status = RUN_FAILED};
    for (int column = 0; column < COLUMN_COUNT; column++) {
        if (column_get_info(column).is_measure)
            *get_measure_field(&row, column) = NAN;
        else if (column != COLUMN_STATUS)
            *get_string_field(&row, column) = "";
    }
    return row;
}

void row_set_keys(Arena *arena, SummaryRow *row, const char **key_values) {
    static constexpr Key rollout_keys[] = {KEY_ROLLOUT_ORBITS, KEY_ROLLOUT_STEPS, KEY_ROLLOUT_FROM};
    const char **previous_values = row->key_values;
    row->key_values = arena_copy(arena, key_values, KEY_COUNT, sizeof *key_values);
    for (size_t i = 0; previous_values && i < COUNT_OF(rollout_keys); i++) {
        Key key = rollout_keys[i];
        bool is_path = key == KEY_ROLLOUT_FROM && *key_values[KEY_STARTS_HASH];
        if (*previous_values[key] && !is_path)
            row->key_values[key] = previous_values[key];
    }
    row->id = arena_printf(arena, "%s", id_compute_run(key_values).string);
    row->dataset = arena_printf(arena, "%s", id_compute_dataset(key_values).string);
    row->true_orbits = arena_printf(arena, "%s", id_compute_rollout(key_values).string);
}

int row_compare_ids(const void *a, const void *b) {
    return strcmp(((const SummaryRow *)a)->id, ((const SummaryRow *)b)->id);
}

const char *row_get_string(const SummaryRow *row, int column) {
    return column == COLUMN_STATUS ? run_status_names[row->status] : *get_string_field(row, column);
}

bool row_set_string(SummaryRow *row, int column, const char *string) {
    if (column != COLUMN_STATUS) {
        *get_string_field(row, column) = string;
        return true;
    }
    int status = name_table_find(NAME_TABLE(run_status_names), string);
    row->status = status < 0 ? RUN_FAILED : (RunStatus)status;
    return status >= 0;
}

double row_get_number(const SummaryRow *row, int column) {
    Column info = column_get_info(column);
    if (info.is_measure)
        return *get_measure_field(row, column);
    const char *string = row_get_string(row, column);
    if (info.type == KEY_TYPE_REAL)
        return *string ? strtod(string, nullptr) : NAN;
    return *string ? fmin(fmax(strtod(string, nullptr), -1), 0x1p53) : -1;
}

void row_set_measure(SummaryRow *row, int column, double value) {
    *get_measure_field(row, column) = value;
}

static bool is_valid_id(const char *string) {
    return strspn(string, "0123456789abcdef") == ID_LENGTH && !string[ID_LENGTH];
}

bool row_is_valid(const SummaryRow *row) {
    return is_valid_id(row->id) && is_valid_id(row->dataset) && is_valid_id(row->true_orbits);
}
