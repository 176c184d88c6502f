#include "cli/output/chosen_runs.h"

#include "archive/missing_validation.h"
#include "base/string_set.h"
#include "base/strings.h"
#include "cli/command.h"
#include "cli/log.h"
#include "query/baselines.h"
#include "query/groups.h"
#include "query/short_runs.h"

static constexpr size_t MAX_LISTED_PROBLEMS = 10;
static constexpr int MAX_EXPRESSION_LENGTH = 3000;

// Returns the runs of the first `count` problems, and sets `runs` [count] to their indices in the result.
static Selection select_problem_runs(Arena *arena, Summary summary, const StringSet *problem_ids,
                                     size_t count, RunIndices *runs) {
    Selection selection = {.rows = ARENA_NEW(arena, const SummaryRow *, summary.count)};
    for (size_t i = 0; i < summary.count; i++) {
        size_t index = string_set_find(problem_ids, id_compute_problem(summary.rows[i].key_values).string);
        if (index < count && !row_is_short_run(&summary.rows[i])) {
            *ARENA_PUSH(arena, runs[index].items, runs[index].count) = selection.count;
            selection.rows[selection.count++] = &summary.rows[i];
        }
    }
    return selection;
}

// Returns `first`, and the `candidates` that distinguish `runs` further. With EMPTY_LEVELS_IGNORED, `first`
// does not hide a candidate that it determines.
static FactorList find_labels(const Grouping *grouping, RunIndices runs, Key first, FactorList candidates,
                              EmptyLevelPolicy policy) {
    Arena *arena = grouping->arena;
    FactorList leading = {&grouping->factors.items[first], 1};
    FactorList labels = group_list_extend_labels(arena, group_list_create_singletons(arena, runs),
                                                 policy == EMPTY_LEVELS_IGNORED ? (FactorList){} : leading,
                                                 factor_list_subtract(arena, candidates, leading), policy);
    return factor_list_concatenate(arena, leading, labels);
}

static FactorList find_problem_labels(const Grouping *grouping, const RunIndices *runs, size_t count) {
    Arena *arena = grouping->arena;
    RunIndices representatives = {ARENA_NEW(arena, size_t, count), 0};
    for (size_t i = 0; i < count; i++)
        if (runs[i].count)
            representatives.items[representatives.count++] = runs[i].items[0];
    FactorList all = grouping_find_label_candidates(grouping), candidates = {};
    for (size_t i = 0; i < all.count; i++)
        for (size_t k = 0; k < representatives.count; k++)
            if (key_defines_problem(all.items[i]->key,
                                    grouping->selection.rows[representatives.items[k]]->key_values))
                factor_list_add(arena, &candidates, all.items[i]);
    return find_labels(grouping, representatives, KEY_SYSTEM, candidates, EMPTY_LEVELS_COUNTED);
}

// Logs nothing for a run without an estimate of the noise.
static void log_noise(Arena *arena, const Archive *archive, const SummaryRow *row) {
    Error error;
    ArrayList arrays;
    if (!*row->key_values[KEY_SEGMENT] ||
        !archive_read_arrays(archive, arena, row, ARRAY_GROUP_RUN, &arrays, &error))
        return;
    const Array *noise = array_list_find(&arrays, NOISE_ARRAY_NAME);
    size_t n = (size_t)key_values_get_number(row->key_values, KEY_N);
    StringList parts = {};
    for (size_t i = 0; noise && i < array_get_size(noise); i++)
        *ARENA_PUSH(arena, parts.items, parts.count) =
            arena_printf(arena, "%c%zu %.3g", i < n ? 'q' : 'p', (i < n ? i : i - n) + 1, noise->values[i]);
    if (parts.count)
        log_message("  estimated noise, with the model's own error: %s",
                    string_join(arena, parts.items, parts.count, ", "));
}

static void log_expression(const char *label, const char *text) {
    bool is_long = strlen(text) > MAX_EXPRESSION_LENGTH;
    log_message("  %s: %.*s%s", label, MAX_EXPRESSION_LENGTH, text,
                is_long ? " ... ('table --per-seed --format csv' has the rest)" : "");
}

static void log_formula(const SummaryRow *row) {
    if (!*row->formula)
        return;
    if (!string_equals(row->formula, row->equations))
        log_expression("formula", row->formula);
    if (*row->equations)
        log_expression("equations", row->equations);
    const char *meaning =
        "the library does not contain this system, or the data are too few or their step too "
        "long to find it; try a higher degree, :trig or terms.NAME";
    if (string_equals(row->formula_fit, "exact"))
        meaning = "the residual is at the level of rounding errors";
    else if (string_equals(row->formula_fit, "noise"))
        meaning = "no misfit was detected in the residual";
    log_message("  formula_fit: %s (%s)", row->formula_fit, meaning);
}

// Returns null unless `row` is a run of a candidate.
static const PlannedCandidate *find_candidate(const Plan *plan, const SummaryRow *row) {
    for (size_t i = 0; i < plan->candidate_count; i++)
        for (size_t k = 0; k < plan->candidates[i].run_count; k++)
            if (string_equals(plan->runs[plan->candidates[i].run_indices[k]].id.string, row->id))
                return &plan->candidates[i];
    return nullptr;
}

// Logs the errors of the run that a search chose, and the command that trains it without the search.
static void log_candidate(Arena *arena, const Plan *plan, const char *program, const SummaryRow *row) {
    const PlannedCandidate *candidate = row ? find_candidate(plan, row) : nullptr;
    if (!candidate)
        return;
    log_message("  train_mse %.3g, test_mse %.3g, relative_mse %.3g", row->metrics[METRIC_TRAIN_MSE],
                row->metrics[METRIC_TEST_MSE], row->metrics[METRIC_RELATIVE_MSE]);
    const char *command = arena_printf(arena, "%s run", shell_quote(arena, program));
    for (size_t i = 0; i < candidate->arguments.count; i++)
        command = arena_printf(arena, "%s %s", command, shell_quote(arena, candidate->arguments.items[i]));
    log_message("  train it alone with: %s seed=%s -o chosen.h5", command, row->key_values[KEY_SEED]);
}

// Returns the chosen run, or null if no run has finished.
static const SummaryRow *log_chosen_run(const Archive *archive, const Grouping *grouping, RunIndices runs,
                                        FactorList problem_labels) {
    Arena *arena = grouping->arena;
    const char *problem = factor_list_format_label(arena, problem_labels, runs.items[0]);
    Ranking ranking = selection_rank_runs(arena, grouping->selection, runs, RANKING_DEFAULT);
    if (!ranking.runs.count) {
        log_message("no run on %s finished", problem);
        return nullptr;
    }
    size_t index = ranking.runs.items[0];
    const SummaryRow *row = grouping->selection.rows[index];
    FactorList labels = find_labels(grouping, runs, KEY_MODEL, grouping_find_varying_settings(grouping),
                                    EMPTY_LEVELS_IGNORED);
    log_message("chosen on %s: %s, seed %s, %s %.3g (id=%s)", problem,
                factor_list_format_label(arena, labels, index), row->key_values[KEY_SEED],
                metric_table[ranking.metric].name, row->metrics[ranking.metric], row->id);
    const char *comparison = row_format_baseline_comparison(arena, row);
    if (*comparison)
        log_message("  %s", comparison);
    log_noise(arena, archive, row);
    log_formula(row);
    return row;
}

void chosen_runs_log(Arena *arena, const Plan *plan, const char *program, const char *path) {
    Error error = {};
    Archive *archive = archive_open(arena, path, &error);
    if (!archive) {
        log_message("cannot list the chosen runs: %s", error.message);
        return;
    }
    StringSet problem_ids = {};
    for (size_t i = 0; i < plan->run_count; i++)
        string_set_add(arena, &problem_ids, id_compute_problem(plan->runs[i].key_values).string);
    size_t count = problem_ids.count < MAX_LISTED_PROBLEMS ? problem_ids.count : MAX_LISTED_PROBLEMS;
    RunIndices runs[MAX_LISTED_PROBLEMS] = {};
    Selection selection = select_problem_runs(arena, archive_get_summary(archive), &problem_ids, count, runs);
    if (!archive_complete_validation(archive, selection.rows, selection.count, &error)) {
        log_message("cannot list the chosen runs: %s", error.message);
        archive_close(archive);
        return;
    }
    Grouping grouping =
        grouping_create(arena, selection, column_lookup(metric_table[METRIC_VALIDATION_MSE].name, &error));
    FactorList problem_labels = find_problem_labels(&grouping, runs, count);
    for (size_t i = 0; i < count; i++)
        if (runs[i].count) // A shard may have no run of a problem.
            log_candidate(arena, plan, program, log_chosen_run(archive, &grouping, runs[i], problem_labels));
    archive_close(archive);
    if (count < problem_ids.count)
        log_message("%zu more problem%s not listed; 'table --best model' covers all",
                    problem_ids.count - count, problem_ids.count - count == 1 ? " is" : "s are");
}
