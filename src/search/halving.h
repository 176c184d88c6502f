// Successive halving: candidates train for a growing share of the budget, and each round stops the worst.
#pragma once

#include "search/results.h"

// Limits on the candidates that enter each round after the first.
typedef struct {
    size_t max_counts[ROUND_COUNT];
    double max_costs[ROUND_COUNT]; // The flops that those candidates would take with the whole budget.
} HalvingLimits;

// Trains `candidates`, which must all have a budget, and sets `finalists` to those of the final round.
// Returns false if a result is missing.
[[nodiscard]] bool halving_run_rounds(SearchPass *pass, CandidateList candidates, const HalvingLimits *limits,
                                      CandidateList *finalists);
// Returns a line for each round.
const char *halving_format_rounds(Arena *arena, size_t candidate_count, const HalvingLimits *limits);

// These implement search=halving. A candidate without a budget, such as a formula, is simply trained.
void halving_search_run(SearchPass *pass, CandidateList candidates);
const char *halving_search_format_rounds(Arena *arena, CandidateList candidates);
double halving_search_estimate_cost(Arena *arena, CandidateList candidates);
