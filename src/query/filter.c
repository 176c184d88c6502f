#include "query/filter.h"

#include "archive/columns.h"
#include "archive/publishing.h"
#include "base/number.h"
#include "base/string_set.h"
#include "base/strings.h"
#include "data/box.h"
#include "data/source.h"
#include "evaluate/metrics.h"
#include "query/short_runs.h"
#include "settings/axis.h"
#include "settings/constants.h"

#include <strings.h>

static constexpr size_t MAX_SUGGESTED_VALUES = 8;

typedef struct {
    Arena *arena;
    Axis axis;
    int column; // The filter applies to this column, or to the key of `axis` if it is -1.
    StringSet requested_values;
} Filter;

int column_lookup(const char *name, Error *error) {
    const char *names[COLUMN_COUNT];
    for (int column = 0; column < COLUMN_COUNT; column++)
        names[column] = column_get_info(column).name;
    return name_table_lookup(NAME_TABLE(names), name, "column", error);
}

int column_lookup_metric(const char *name, Error *error) {
    const char *names[COLUMN_COUNT];
    int columns[COLUMN_COUNT];
    size_t count = 0;
    for (int column = 0; column < COLUMN_COUNT; column++) {
        if (column_get_info(column).is_measure) {
            names[count] = column_get_info(column).name;
            columns[count++] = column;
        }
    }
    NameTable metric_names = {.rows = names, .count = count, .stride = sizeof *names};
    int index = name_table_lookup(metric_names, name, "metric", error);
    return index < 0 ? -1 : columns[index];
}

bool column_is_rollout_metric(int column) {
    return name_table_find(NAME_TABLE(metric_table), column_get_info(column).name) >=
           METRIC_FIRST_OF_ROLLOUTS;
}

static const char *get_filtered_value(const Filter *filter, const SummaryRow *row) {
    if (filter->column >= 0)
        return row_get_string(row, filter->column);
    const char *value = row_get_displayed_value(row, filter->axis.key);
    return filter->axis.key == KEY_CONSTANTS && *filter->axis.member
               ? constants_get_value(filter->arena, value, filter->axis.member)
               : value;
}

// The pattern `nls` matches every nls:n, conj:QPx2:any matches every assignment of types, and a file name
// without a directory matches that name in any directory.
static bool matches_pattern(Key key, const char *pattern, const char *value) {
    size_t length = strlen(pattern), prefix_length = length - strlen("any");
    if (key == KEY_SYSTEM)
        return strncasecmp(pattern, value, length) == 0 && (!value[length] || value[length] == ':');
    if (key == KEY_MODEL && length > strlen(":any") && string_equals(pattern + prefix_length - 1, ":any"))
        return strncmp(pattern, value, prefix_length) == 0 &&
               !value[prefix_length + strspn(value + prefix_length, "EHP")];
    if (key == KEY_DATA)
        return string_equals(basename(pattern), basename(value)) &&
               (!strchr(pattern, '/') || !strchr(value, '/'));
    return key == KEY_FAMILY && strcasecmp(pattern, value) == 0;
}

// Returns the canonical form of a box or an expression, or null if `value` is neither. That of an expression
// depends on the other keys of `row`.
static const char *canonicalise_for_run(Arena *arena, const SummaryRow *row, Key key, const char *value) {
    // A box is parsed at its own size, since runs of several sizes can share it.
    if (key == KEY_Q_BOX || key == KEY_P_BOX)
        return box_canonicalise(arena, value, (int)box_split_ranges(arena, value).count, &(Error){});
    SourceSpec spec = {.system = {.hamiltonian = key == KEY_WHERE ? row->key_values[KEY_HAMILTONIAN] : value,
                                  .constants = row->key_values[KEY_CONSTANTS],
                                  .where = key == KEY_WHERE ? value : nullptr}};
    SourceInfo info;
    if ((key != KEY_SYSTEM && key != KEY_HAMILTONIAN && key != KEY_WHERE) ||
        !*row->key_values[KEY_HAMILTONIAN] || !source_describe(arena, &spec, &info, &(Error){}))
        return nullptr;
    return key == KEY_WHERE ? info.canonical.system.where : info.canonical.system.hamiltonian;
}

static bool matches_filter(const Filter *filter, const SummaryRow *row, const char *value) {
    const StringSet *requested = &filter->requested_values;
    if (string_set_find(requested, value) < requested->count)
        return true;
    Key key = filter->axis.key;
    for (size_t i = 0; filter->column >= 0 && i < requested->count; i++)
        if (strcasecmp(requested->strings[i], value) == 0)
            return true;
    if (filter->column >= 0 || key == KEY_CONSTANTS || key_table[key].type != KEY_TYPE_STRING || !*value)
        return false;
    for (size_t i = 0; i < requested->count; i++) {
        const char *canonical_form = canonicalise_for_run(filter->arena, row, key, requested->strings[i]);
        if (matches_pattern(key, requested->strings[i], value) ||
            (canonical_form && string_equals(canonical_form, value)))
            return true;
    }
    return false;
}

static bool parse_filter(Filter *filter, const char *argument, Error *error) {
    static const char *const column_names[] = {"id", "status", "types"};
    Arena *arena = filter->arena;
    Axis *axis = &filter->axis;
    int name_index =
        argument_is_assignment(argument)
            ? name_table_find(NAME_TABLE(column_names), string_trim(arena, argument, strcspn(argument, "=")))
            : -1;
    filter->column = name_index < 0 ? -1 : column_lookup(column_names[name_index], error);
    if (filter->column >= 0) {
        StringList values = string_split(arena, strchr(argument, '=') + 1, ",");
        for (size_t i = 0; i < values.count; i++)
            string_set_add(arena, &filter->requested_values, values.items[i]);
        return true;
    }
    if (!axis_parse_argument(arena, argument, axis, error))
        return false;
    if (!(axis->key == KEY_SYSTEM ? axis_expand_braces : axis_canonicalise)(arena, axis, error))
        return false;
    if (axis->key == KEY_SYSTEM) // The name of a user's system may contain commas.
        string_set_add(arena, &filter->requested_values, strchr(argument, '=') + 1);
    for (size_t i = 0; i < axis->count; i++) {
        const char *value = axis->items[i].string;
        const char *builtin_name =
            axis->key == KEY_SYSTEM ? key_parse(arena, &key_table[KEY_SYSTEM], value, &(Error){}) : nullptr;
        string_set_add(arena, &filter->requested_values, builtin_name ? builtin_name : value);
        string_set_add(arena, &filter->requested_values, publishing_shorten_path(arena, value));
    }
    return true;
}

static bool report_no_match_error(Arena *arena, const char *argument, StringSet *values, Error *error) {
    size_t count = values->count < MAX_SUGGESTED_VALUES ? values->count : MAX_SUGGESTED_VALUES;
    for (size_t i = 0; i < count; i++)
        values->strings[i] = *values->strings[i] ? values->strings[i] : "(none)";
    return error_set_input(error, "no run matches %.200s; available values: %s%s", argument,
                           string_join(arena, values->strings, count, ", "),
                           count < values->count ? ", ..." : "");
}

static bool apply_filter(Arena *arena, const char *argument, Selection *selection, Error *error) {
    Filter filter = {.arena = arena};
    if (!parse_filter(&filter, argument, error))
        return false;
    StringSet distinct_values = {};
    bool *is_match = ARENA_NEW(arena, bool, selection->count); // Each distinct value is tested once.
    size_t match_count = 0;
    for (size_t i = 0; i < selection->count; i++) {
        const SummaryRow *row = selection->rows[i];
        const char *value = get_filtered_value(&filter, row);
        size_t previous_count = distinct_values.count;
        size_t value_index = string_set_add(arena, &distinct_values, value);
        if (value_index == previous_count)
            is_match[value_index] = matches_filter(&filter, row, value);
        if (is_match[value_index])
            selection->rows[match_count++] = row;
    }
    selection->count = match_count;
    return match_count || !distinct_values.count ||
           report_no_match_error(arena, argument, &distinct_values, error);
}

Selection selection_create(Arena *arena, Summary summary) {
    Selection selection = {.rows = ARENA_NEW(arena, const SummaryRow *, summary.count),
                           .count = summary.count};
    for (size_t i = 0; i < summary.count; i++)
        selection.rows[i] = &summary.rows[i];
    return selection;
}

static bool is_stopped_filter(const char *argument) {
    return strcasecmp(argument, "status=stopped") == 0;
}

bool filter_match_runs(Arena *arena, Summary summary, const char *const *filters, size_t filter_count,
                       Selection *selection, Error *error) {
    *selection = selection_create(arena, summary);
    for (size_t i = 0; i < filter_count; i++) {
        if (is_stopped_filter(filters[i]))
            *selection = selection_find_stopped_runs(arena, summary, *selection);
        else if (!apply_filter(arena, filters[i], selection, error))
            return false;
    }
    return true;
}

static bool requests_short_runs(Arena *arena, const char *const *filters, size_t filter_count) {
    static const char *const names[] = {"id", "round", "candidate"};
    for (size_t i = 0; i < filter_count; i++)
        if (is_stopped_filter(filters[i]) ||
            name_table_find(NAME_TABLE(names), string_trim(arena, filters[i], strcspn(filters[i], "="))) >= 0)
            return true;
    return false;
}

bool filter_select_runs(Arena *arena, Summary summary, const char *const *filters, size_t filter_count,
                        Selection *selection, Error *error) {
    if (!filter_match_runs(arena, summary, filters, filter_count, selection, error))
        return false;
    if (!selection->count || requests_short_runs(arena, filters, filter_count))
        return true;
    selection_remove_short_runs(selection);
    return selection->count || !filter_count ||
           error_set_input(error, "only short runs of a search match; add status=stopped to select them, or "
                                  "train these settings without a search");
}

bool selection_apply_condition(Arena *arena, Selection *selection, const char *condition, Error *error) {
    const char *relation = condition + strcspn(condition, "<>");
    bool is_inclusive = *relation && relation[1] == '=';
    const char *operand = *relation ? relation + 1 + is_inclusive : "";
    double bound = 0;
    if (!number_parse(string_trim(arena, operand, strlen(operand)), &bound))
        return error_set_input(error, "'%.100s' is not a condition such as 'train_mse<1e-4'", condition);
    int column = column_lookup_metric(string_trim(arena, condition, (size_t)(relation - condition)), error);
    if (column < 0)
        return false;
    size_t match_count = 0;
    for (size_t i = 0; i < selection->count; i++) {
        double value = row_get_number(selection->rows[i], column);
        if ((*relation == '<' ? value < bound : value > bound) || (is_inclusive && value == bound))
            selection->rows[match_count++] = selection->rows[i];
    }
    selection->count = match_count;
    return true;
}

size_t selection_remove_failed_runs(Selection *selection) {
    size_t original_count = selection->count;
    selection->count = 0;
    for (size_t i = 0; i < original_count; i++)
        if (selection->rows[i]->status != RUN_FAILED)
            selection->rows[selection->count++] = selection->rows[i];
    return original_count - selection->count;
}
