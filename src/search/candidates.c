#include "search/candidates.h"

#include "base/string_set.h"
#include "query/best_run.h"
#include "run/run.h"

#include <math.h>
#include <stdio.h>

typedef struct {
    Arena *arena;
    const Plan *plan;
    SearchList *searches;
    StringSet search_names, candidate_names, run_names;
    Candidate **candidates; // They have the indices of `candidate_names`.
} SearchBuilder;

// Sets `index` to that of `id` in `names`, where each kind of search has its own ids. Returns true if it is
// new.
static bool add_name(Arena *arena, StringSet *names, SearchKind kind, Id id, size_t *index) {
    char name[ID_LENGTH + 2];
    snprintf(name, sizeof name, "%c%s", '0' + kind, id.string);
    size_t previous_count = names->count;
    *index = string_set_add(arena, names, name);
    return *index == previous_count;
}

static bool estimate_flops(const Plan *plan, const PlannedRun *run, double *flops, Error *error) {
    Arena scratch = {};
    Settings settings;
    bool ok = settings_parse(&scratch, run->key_values, &plan->attachments, &settings, error);
    *flops = ok ? run_estimate_cost(&settings).flops : 0;
    arena_free(&scratch);
    return ok;
}

// Merges `planned` with any earlier candidate of the same settings. Returns null on an error.
static Candidate *add_candidate(SearchBuilder *builder, const PlannedCandidate *planned, Id problem_id,
                                Error *error) {
    Arena *arena = builder->arena;
    const PlannedRun *runs = builder->plan->runs, *first_run = &runs[planned->run_indices[0]];
    SearchList *searches = builder->searches;
    size_t search_index = 0, index = 0;
    if (add_name(arena, &builder->search_names, planned->search, problem_id, &search_index))
        *ARENA_PUSH(arena, searches->items, searches->count) = (Search){.kind = planned->search};
    Id id = id_compute_setting(first_run->key_values);
    if (add_name(arena, &builder->candidate_names, planned->search, id, &index)) {
        builder->candidates[index] = arena_copy(arena, &(Candidate){.id = id}, 1, sizeof(Candidate));
        candidate_list_add(arena, &searches->items[search_index].candidates, builder->candidates[index]);
        if (!estimate_flops(builder->plan, first_run, &builder->candidates[index]->run_flops, error))
            return nullptr;
    }
    Candidate *candidate = builder->candidates[index];
    candidate->is_initial |= !planned->is_deeper_variant;
    candidate->max_search_flops = fmax(candidate->max_search_flops, planned->max_search_flops);
    candidate->is_reference |= planned->is_reference;
    for (size_t i = 0; i < planned->run_count; i++) {
        const PlannedRun *run = &runs[planned->run_indices[i]];
        if (add_name(arena, &builder->run_names, planned->search, run->id, &(size_t){}))
            *ARENA_PUSH(arena, candidate->runs, candidate->run_count) = run;
    }
    return candidate;
}

bool search_list_create(Arena *arena, const Plan *plan, Shard shard, SearchList *searches, Error *error) {
    *searches = (SearchList){};
    SearchBuilder builder = {.arena = arena,
                             .plan = plan,
                             .searches = searches,
                             .candidates = ARENA_NEW(arena, Candidate *, plan->candidate_count)};
    Candidate *previous = nullptr;
    for (size_t i = 0; i < plan->candidate_count; i++) {
        const PlannedCandidate *planned = &plan->candidates[i];
        Id problem_id = id_compute_problem(plan->runs[planned->run_indices[0]].key_values);
        if (!shard_has_id(shard, problem_id))
            continue;
        Candidate *candidate = add_candidate(&builder, planned, problem_id, error);
        if (!candidate)
            return false;
        if (previous && planned->is_deeper_variant)
            previous->deeper_variant = candidate;
        previous = candidate;
    }
    return true;
}

void candidate_list_add(Arena *arena, CandidateList *list, const Candidate *candidate) {
    *ARENA_PUSH(arena, list->items, list->count) = candidate;
}

double candidate_list_compute_cost(CandidateList list) {
    double cost = 0;
    for (size_t i = 0; i < list.count; i++)
        cost += candidate_get_cost(list.items[i]);
    return cost;
}

static CandidateList select_by_key(Arena *arena, CandidateList list, Key key, bool should_apply) {
    CandidateList selected = {};
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i]->is_initial && (bool)*candidate_get_value(list.items[i], key) == should_apply)
            candidate_list_add(arena, &selected, list.items[i]);
    return selected;
}

CandidateList candidate_list_select_with_key(Arena *arena, CandidateList list, Key key) {
    return select_by_key(arena, list, key, true);
}

CandidateList candidate_list_select_without_key(Arena *arena, CandidateList list, Key key) {
    return select_by_key(arena, list, key, false);
}
