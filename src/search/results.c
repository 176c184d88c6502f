#include "search/results.h"

#include "base/strings.h"
#include "query/best_run.h"

#include <math.h>

const int round_divisors[ROUND_COUNT] = {64, 4, 1};

// A short run is judged on the validation set, so it needs neither rollouts nor a large test set.
static constexpr int MAX_SHORT_TEST_COUNT = 200;

size_t result_table_request_run(ResultTable *table, const PlannedRun *run) {
    size_t count = table->ids.count, index = string_set_add(table->arena, &table->ids, run->id.string);
    if (index == count)
        *ARENA_PUSH(table->arena, table->requests, count) = (RunRequest){.run = run};
    return index;
}

// A fit to noisy pairs can leave only noise although it is biased, so only a fit to trajectories counts.
static ResidualKind classify_residual(const SummaryRow *row) {
    if (string_equals(row->formula_fit, "exact"))
        return RESIDUAL_ROUNDING;
    bool is_trajectory_fit = *row->key_values[KEY_ITERATIONS];
    return is_trajectory_fit && string_equals(row->formula_fit, "noise") ? RESIDUAL_NOISE : RESIDUAL_MISFIT;
}

void result_table_add_result(ResultTable *table, const SummaryRow *row) {
    size_t index = string_set_find(&table->ids, row->id);
    if (index < table->ids.count)
        table->requests[index] = (RunRequest){.run = table->requests[index].run,
                                              .has_result = true,
                                              .residual_kind = classify_residual(row),
                                              .status = row->status,
                                              .validation_mse = row->metrics[METRIC_VALIDATION_MSE],
                                              .window_error = row->metrics[METRIC_WINDOW_ERROR]};
}

// No step count becomes 0, so the same keys apply as in `run`.
static const PlannedRun *create_short_run(Arena *arena, const Candidate *candidate, const PlannedRun *run,
                                          int round) {
    static constexpr Key step_keys[] = {KEY_ADAM, KEY_LBFGS, KEY_BROYDEN, KEY_ITERATIONS};
    const char **key_values = arena_copy(arena, run->key_values, KEY_COUNT, sizeof *key_values);
    for (size_t i = 0; i < COUNT_OF(step_keys); i++)
        if (*key_values[step_keys[i]])
            key_values[step_keys[i]] = string_format_number(
                arena, ceil(key_values_get_number(key_values, step_keys[i]) / round_divisors[round]));
    if (key_values_get_number(key_values, KEY_TEST) > MAX_SHORT_TEST_COUNT)
        key_values[KEY_TEST] = string_format_number(arena, MAX_SHORT_TEST_COUNT);
    if (*key_values[KEY_ROLLOUT_ORBITS])
        key_values[KEY_ROLLOUT_ORBITS] = "0";
    key_values[KEY_ROLLOUT_STEPS] = key_values[KEY_ROLLOUT_STEP] = "";
    key_values[KEY_ROLLOUT_FROM] = key_values[KEY_STARTS_HASH] = "";
    key_values[KEY_ROUND] = string_format_number(arena, round + 1);
    key_values[KEY_CANDIDATE] = candidate->id.string;
    PlannedRun short_run = {.id = id_compute_run(key_values), .key_values = key_values};
    return arena_copy(arena, &short_run, 1, sizeof short_run);
}

// Returns the index of the request for run `run_index` of `candidate` in `round`, which it adds if it is new.
static size_t request_run(SearchPass *pass, const Candidate *candidate, size_t run_index, int round) {
    ResultTable *table = pass->table;
    const PlannedRun *run = candidate->runs[run_index];
    if (round == FINAL_ROUND)
        return result_table_request_run(table, run);
    size_t index =
        string_set_find(&table->ids, create_short_run(pass->scratch, candidate, run, round)->id.string);
    return index < table->ids.count
               ? index
               : result_table_request_run(table, create_short_run(table->arena, candidate, run, round));
}

static RunRequest get_request(SearchPass *pass, const Candidate *candidate, size_t run_index, int round) {
    size_t index = request_run(pass, candidate, run_index, round);
    return pass->table->requests[index];
}

bool search_pass_request_runs(SearchPass *pass, CandidateList candidates, int round) {
    for (size_t i = 0; i < candidates.count; i++) {
        for (size_t run_index = 0; run_index < candidates.items[i]->run_count; run_index++) {
            size_t index = request_run(pass, candidates.items[i], run_index, round);
            if (!pass->table->requests[index].has_result)
                *ARENA_PUSH(pass->scratch, pass->missing_indices, pass->missing_count) = index;
        }
    }
    return !pass->missing_count;
}

// Every other metric is NaN, so no decision can depend on a test set.
static const SummaryRow *create_row(Arena *arena, RunRequest request, double factor) {
    SummaryRow *row = ARENA_NEW(arena, SummaryRow, 1);
    *row = (SummaryRow){.key_values = request.run->key_values, .status = request.status};
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        row->metrics[metric] = NAN;
    row->metrics[METRIC_VALIDATION_MSE] = factor * request.validation_mse;
    row->metrics[METRIC_WINDOW_ERROR] = factor * request.window_error;
    return row;
}

CandidateList search_pass_rank_candidates(SearchPass *pass, CandidateList candidates, int round,
                                          const double *factors) {
    Arena *arena = pass->scratch;
    Selection selection = {};
    size_t *candidate_indices = nullptr, row_count = 0;
    for (size_t i = 0; i < candidates.count; i++) {
        for (size_t run_index = 0; run_index < candidates.items[i]->run_count; run_index++) {
            RunRequest request = get_request(pass, candidates.items[i], run_index, round);
            *ARENA_PUSH(arena, selection.rows, selection.count) =
                create_row(arena, request, factors ? factors[i] : 1);
            *ARENA_PUSH(arena, candidate_indices, row_count) = i;
        }
    }
    RunIndices runs =
        selection_rank_runs(arena, selection, run_indices_create_range(arena, row_count), RANKING_DEFAULT)
            .runs;
    CandidateList ranked = {};
    bool *is_ranked = ARENA_NEW(arena, bool, candidates.count);
    for (size_t i = 0; candidate_indices && i < runs.count; i++) {
        size_t index = candidate_indices[runs.items[i]];
        if (!is_ranked[index])
            candidate_list_add(arena, &ranked, candidates.items[index]);
        is_ranked[index] = true;
    }
    return ranked;
}

bool search_pass_is_better(SearchPass *pass, const Candidate *candidate, double factor,
                           const Candidate *other) {
    CandidateList pair = {(const Candidate *[]){other, candidate}, 2};
    CandidateList ranked = search_pass_rank_candidates(pass, pair, FINAL_ROUND, (double[]){1, factor});
    return ranked.count && ranked.items[0] == candidate;
}

ResidualKind search_pass_get_residual_kind(SearchPass *pass, const Candidate *candidate) {
    ResidualKind lowest_kind = RESIDUAL_ROUNDING;
    for (size_t i = 0; i < candidate->run_count; i++) {
        ResidualKind kind = get_request(pass, candidate, i, FINAL_ROUND).residual_kind;
        lowest_kind = kind < lowest_kind ? kind : lowest_kind;
    }
    return lowest_kind;
}
