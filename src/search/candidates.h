// The searches of a plan: for each problem, the candidates that compete on it.
#pragma once

#include "plan/plan.h"
#include "search/shard.h"

// One setting of the keys, with a run for each seed.
typedef struct Candidate {
    Id id;                   // The result of id_compute_setting.
    const PlannedRun **runs; // These have the whole budget.
    size_t run_count;
    double run_flops;        // The estimate for one of `runs`.
    double max_search_flops; // For one seed; see auto_get_max_flops.
    const struct Candidate *deeper_variant;
    bool is_initial; // If false, it is trained only as the `deeper_variant` of another.
    bool is_reference;
} Candidate;

typedef struct {
    const Candidate **items;
    size_t count;
} CandidateList;

typedef struct {
    SearchKind kind;
    CandidateList candidates; // They are in the plan's order.
} Search;

typedef struct {
    Search *items;
    size_t count;
} SearchList;

[[nodiscard]] bool search_list_create(Arena *arena, const Plan *plan, Shard shard, SearchList *searches,
                                      Error *error);

static inline const char *candidate_get_value(const Candidate *candidate, Key key) {
    return candidate->runs[0]->key_values[key];
}

// Returns the estimated flops of all its runs.
static inline double candidate_get_cost(const Candidate *candidate) {
    return candidate->run_flops * (double)candidate->run_count;
}

void candidate_list_add(Arena *arena, CandidateList *list, const Candidate *candidate);
double candidate_list_compute_cost(CandidateList list);
// Returns the initial candidates to which `key` applies, or those to which it does not.
CandidateList candidate_list_select_with_key(Arena *arena, CandidateList list, Key key);
CandidateList candidate_list_select_without_key(Arena *arena, CandidateList list, Key key);
