#include "query/best_run.h"

#include "base/statistics.h"
#include "base/strings.h"
#include "settings/constants.h"

#include <math.h>
#include <stdlib.h>

// Noise in a pair's first state lets the linear fit beat the true model, but by less than this factor.
static constexpr double MAX_RATIO_TO_LINEAR = 10;

typedef struct {
    Id setting; // This is the run's id without its seed.
    // These describe the setting: its median, its lowest value, and the position of the run with that value.
    double median, min_value;
    size_t min_position;
    double value;    // This is NaN if the run lacks the metric.
    size_t position; // The position in the input breaks ties.
} RankEntry;

// NaN follows every number.
static int compare_values(double a, double b) {
    return isnan(a) || isnan(b) ? (int)(bool)isnan(a) - (int)(bool)isnan(b) : (a > b) - (a < b);
}

static int compare_positions(size_t a, size_t b) {
    return (a > b) - (a < b);
}

static int compare_by_value(const void *left, const void *right) {
    const RankEntry *a = left, *b = right;
    int order = compare_values(a->value, b->value);
    return order ? order : compare_positions(a->position, b->position);
}

static int compare_by_setting(const void *left, const void *right) {
    int order = strcmp(((const RankEntry *)left)->setting.string, ((const RankEntry *)right)->setting.string);
    return order ? order : compare_by_value(left, right);
}

static int compare_by_median(const void *left, const void *right) {
    const RankEntry *a = left, *b = right;
    int order = compare_values(a->median, b->median);
    order = order ? order : compare_values(a->min_value, b->min_value);
    order = order ? order : compare_positions(a->min_position, b->min_position);
    return order ? order : compare_by_value(left, right);
}

RunIndices run_indices_create_range(Arena *arena, size_t count) {
    RunIndices runs = {ARENA_NEW(arena, size_t, count), count};
    for (size_t i = 0; i < count; i++)
        runs.items[i] = i;
    return runs;
}

static bool has_metric(const SummaryRow *row, Metric metric) {
    return row->status == RUN_FINISHED && !isnan(row->metrics[metric]);
}

static size_t count_runs_with_metric(Selection selection, RunIndices runs, Metric metric) {
    size_t count = 0;
    for (size_t i = 0; i < runs.count; i++)
        count += has_metric(selection.rows[runs.items[i]], metric);
    return count;
}

static Metric choose_default_metric(Selection selection, RunIndices runs) {
    size_t finished_count = 0;
    for (size_t i = 0; i < runs.count; i++)
        finished_count += selection.rows[runs.items[i]]->status == RUN_FINISHED;
    if (finished_count && count_runs_with_metric(selection, runs, METRIC_WINDOW_ERROR) == finished_count)
        return METRIC_WINDOW_ERROR;
    size_t validated_count = count_runs_with_metric(selection, runs, METRIC_VALIDATION_MSE);
    if (!validated_count && count_runs_with_metric(selection, runs, METRIC_TRAIN_MSE))
        return METRIC_TRAIN_MSE;
    return METRIC_VALIDATION_MSE;
}

// Returns the lowest `validation_mse` of the model `linear` in `runs`, or infinity.
static double find_linear_error(Selection selection, RunIndices runs) {
    double error = INFINITY;
    for (size_t i = 0; i < runs.count; i++) {
        const SummaryRow *row = selection.rows[runs.items[i]];
        if (string_equals(row->key_values[KEY_MODEL], "linear") && has_metric(row, METRIC_VALIDATION_MSE))
            error = fmin(error, row->metrics[METRIC_VALIDATION_MSE]);
    }
    return error;
}

// `window_error` has fitted initial states, so it can be low for a model that fails from a recorded one. It
// is therefore multiplied by the factor by which `validation_mse` exceeds `max_validation_mse`.
static double compute_rank_value(const SummaryRow *row, Metric metric, double max_validation_mse) {
    if (row->status == RUN_DIVERGED)
        return INFINITY;
    double excess = row->metrics[METRIC_VALIDATION_MSE] / max_validation_mse;
    return metric == METRIC_WINDOW_ERROR && excess > 1 ? excess * row->metrics[metric] : row->metrics[metric];
}

static void sort_by_median(Arena *arena, RankEntry *entries, size_t count) {
    qsort(entries, count, sizeof *entries, compare_by_setting);
    double *values = ARENA_NEW(arena, double, count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        size_t value_count = 0;
        for (; end < count && string_equals(entries[end].setting.string, entries[first].setting.string);
             end++)
            if (!isnan(entries[end].value))
                values[value_count++] = entries[end].value;
        double median = value_count ? statistics_compute_median(values, value_count) : NAN;
        for (size_t i = first; i < end; i++) {
            entries[i].median = median;
            entries[i].min_value = entries[first].value;
            entries[i].min_position = entries[first].position;
        }
    }
    qsort(entries, count, sizeof *entries, compare_by_median);
}

Ranking selection_rank_runs(Arena *arena, Selection selection, RunIndices runs, Metric best_by) {
    bool is_default = best_by == RANKING_DEFAULT;
    Metric metric = is_default ? choose_default_metric(selection, runs) : best_by;
    double max_validation_mse =
        is_default ? MAX_RATIO_TO_LINEAR * find_linear_error(selection, runs) : INFINITY;
    RankEntry *entries = ARENA_NEW(arena, RankEntry, runs.count);
    size_t count = 0;
    for (size_t i = 0; i < runs.count; i++) {
        const SummaryRow *row = selection.rows[runs.items[i]];
        if (is_default ? row->status != RUN_FAILED : has_metric(row, metric))
            entries[count++] =
                (RankEntry){.setting = is_default ? id_compute_setting(row->key_values) : (Id){},
                            .value = compute_rank_value(row, metric, max_validation_mse),
                            .position = i};
    }
    if (is_default)
        sort_by_median(arena, entries, count);
    else
        qsort(entries, count, sizeof *entries, compare_by_value);
    Ranking ranking = {.runs = {ARENA_NEW(arena, size_t, count), 0}, .metric = metric};
    for (size_t i = 0; i < count; i++)
        if (selection.rows[runs.items[entries[i].position]]->status == RUN_FINISHED)
            ranking.runs.items[ranking.runs.count++] = runs.items[entries[i].position];
    return ranking;
}

bool key_defines_problem(Key key, const char *const *key_values) {
    if (key == KEY_SEED || key == KEY_TRAIN || key == KEY_TEST || key == KEY_ORBITS)
        return false;
    // On a recording, every task is measured by its error in the next state of the same pairs.
    if (*key_values[KEY_DATA_HASH] && (key == KEY_TASK || key == KEY_TIME))
        return false;
    return key_table[key].scope & IN_DATASET_ID;
}

Id id_compute_problem(const char *const *key_values) {
    const char *hashed_values[KEY_COUNT];
    for (Key key = 0; key < KEY_COUNT; key++)
        hashed_values[key] = key_defines_problem(key, key_values) ? key_values[key] : "";
    return id_compute_run(hashed_values);
}

static bool report_difference_error(const char *name, const char *first, const char *second, Error *error) {
    const char *example = *first ? first : second;
    const char *quote = example[strcspn(example, " ()*<>;")] ? "'" : "";
    return error_set_input(error,
                           "the matching runs differ in %s ('%.100s' and '%.100s'), so their errors are not "
                           "comparable; choose one with a filter such as %s%s=%.100s%s",
                           name, first, second, quote, name, example, quote);
}

static bool validate_equal_constants(Arena *arena, const char *first, const char *second, Error *error) {
    StringSet names = {};
    constants_add_names(arena, first, &names);
    constants_add_names(arena, second, &names);
    for (size_t i = 0; i < names.count; i++) {
        const char *a = constants_get_value(arena, first, names.strings[i]),
                   *b = constants_get_value(arena, second, names.strings[i]);
        if (!string_equals(a, b))
            return report_difference_error(arena_printf(arena, "constants.%s", names.strings[i]), a, b,
                                           error);
    }
    return true;
}

static const char *get_effective_value(const SummaryRow *row, Key key) {
    const char *value = row->key_values[key];
    return *value || !key_table[key].omitted_value ? value : key_table[key].omitted_value;
}

static bool validate_equal_key(Arena *arena, const SummaryRow *a, const SummaryRow *b, Key key,
                               Error *error) {
    if (string_equals(get_effective_value(a, key), get_effective_value(b, key)))
        return true;
    if (key == KEY_CONSTANTS)
        return validate_equal_constants(arena, a->key_values[key], b->key_values[key], error);
    // The message prefers a key that the user typed.
    if (key == KEY_DATA_HASH && !string_equals(a->key_values[KEY_DATA], b->key_values[KEY_DATA]))
        key = KEY_DATA;
    if (key == KEY_HAMILTONIAN && !string_equals(row_get_system_label(a), row_get_system_label(b)))
        key = KEY_SYSTEM;
    return report_difference_error(key_table[key].name, row_get_displayed_value(a, key),
                                   row_get_displayed_value(b, key), error);
}

bool selection_validate_comparable(Arena *arena, Selection selection, RunIndices runs, Error *error) {
    static const Key source_keys[] = {KEY_SYSTEM, KEY_HAMILTONIAN, KEY_CONSTANTS, KEY_DATA_HASH};
    Metric metric = choose_default_metric(selection, runs);
    const SummaryRow *reference = nullptr;
    for (size_t i = 0; i < runs.count; i++) {
        const SummaryRow *row = selection.rows[runs.items[i]];
        for (size_t k = 0; k < COUNT_OF(source_keys); k++)
            if (!validate_equal_key(arena, selection.rows[runs.items[0]], row, source_keys[k], error))
                return false;
        if (!has_metric(row, metric)) // Its error is compared with no other.
            continue;
        reference = reference ? reference : row;
        for (Key key = 0; key < KEY_COUNT; key++)
            if (key_defines_problem(key, row->key_values) &&
                !validate_equal_key(arena, reference, row, key, error))
                return false;
    }
    return true;
}

bool selection_find_best_runs(Arena *arena, Selection selection, Metric best_by, Ranking *ranking,
                              Error *error) {
    RunIndices runs = run_indices_create_range(arena, selection.count);
    if (!selection_validate_comparable(arena, selection, runs, error))
        return false;
    *ranking = selection_rank_runs(arena, selection, runs, best_by);
    if (ranking->runs.count)
        return true;
    return error_set_input(error, "none of the %zu matching runs finished%s%s", selection.count,
                           best_by == RANKING_DEFAULT ? "" : " with a value of ",
                           best_by == RANKING_DEFAULT ? "" : metric_table[best_by].name);
}

bool ranking_parse_metric(const char *name, Metric *best_by, Error *error) {
    int index =
        name ? name_table_lookup(NAME_TABLE(metric_table), name, "metric", error) : (int)RANKING_DEFAULT;
    *best_by = index < 0 ? RANKING_DEFAULT : (Metric)index;
    return index >= 0;
}
