// The runs that a sweep has requested, and the part of their results on which a search decides.
#pragma once

#include "archive/summary.h"
#include "base/string_set.h"
#include "search/candidates.h"

// Round k trains for 1 / round_divisors[k] of the budget. Short runs store k + 1 in the key `round`.
constexpr int ROUND_COUNT = 3;
constexpr int FINAL_ROUND = ROUND_COUNT - 1;
extern const int round_divisors[ROUND_COUNT];

// What a formula's residual consists of. Every other run counts as a misfit.
typedef enum { RESIDUAL_MISFIT, RESIDUAL_NOISE, RESIDUAL_ROUNDING } ResidualKind;

typedef struct {
    const PlannedRun *run;
    bool has_result;
    ResidualKind residual_kind;
    RunStatus status;
    double validation_mse, window_error; // The ranking uses one of these.
} RunRequest;

// `ResultTable table = {.arena = arena}` is an empty one.
typedef struct {
    Arena *arena;
    StringSet ids;
    RunRequest *requests; // They are in the order of request, and have the indices of `ids`.
} ResultTable;

// Returns the index of the request for `run`, which it adds if the id is new. The table keeps `run`.
size_t result_table_request_run(ResultTable *table, const PlannedRun *run);
// Ignores a run that was not requested.
void result_table_add_result(ResultTable *table, const SummaryRow *row);

// One evaluation of a search, from its first round on. It ends at the first round that lacks a result.
typedef struct {
    Arena *scratch;
    ResultTable *table;
    size_t *missing_indices, missing_count; // The requests that have no result.
} SearchPass;

// Requests the runs of `candidates` in `round`. Returns true if no request of `pass` lacks its result.
bool search_pass_request_runs(SearchPass *pass, CandidateList candidates, int round);

// The following functions need the results of their candidates in `round`.

// Returns whether `candidate` ranks above `other` in the final round, after its errors are multiplied by
// `factor`.
bool search_pass_is_better(SearchPass *pass, const Candidate *candidate, double factor,
                           const Candidate *other);
// Returns `candidates` in the order of selection_rank_runs, without those of which no run has finished. If
// `factors` [candidates.count] is not null, each candidate's errors are first multiplied by its factor.
CandidateList search_pass_rank_candidates(SearchPass *pass, CandidateList candidates, int round,
                                          const double *factors);
// Returns the lowest kind among the runs of `candidate` in the final round.
ResidualKind search_pass_get_residual_kind(SearchPass *pass, const Candidate *candidate);
