#include "search/halving.h"

#include "base/strings.h"

#include <math.h>

// Deep models start slowly. After round k, an error is multiplied by (d / depth)^DEPTH_EXPONENTS[k], where d
// is the geometric mean of the depths in the candidate's family.
static constexpr double DEPTH_EXPONENTS[FINAL_ROUND] = {1.5, 0.5};

// The candidates of each round may have these shares of the grid's cost. Divided by the rounds' divisors,
// they sum to 0.28, which leaves a margin below one third for the fixed cost of each run.
static constexpr double COST_SHARES[ROUND_COUNT] = {1, 0.4, 0.165};

static double get_log_depth(const Candidate *candidate) {
    return log(fmax(key_values_get_number(candidate->runs[0]->key_values, KEY_DEPTH), 1));
}

static const double *compute_depth_factors(Arena *arena, CandidateList candidates, double exponent) {
    StringSet families = {};
    size_t *family_indices = ARENA_NEW(arena, size_t, candidates.count);
    double *sums = ARENA_NEW(arena, double, candidates.count),
           *counts = ARENA_NEW(arena, double, candidates.count);
    for (size_t i = 0; i < candidates.count; i++) {
        family_indices[i] =
            string_set_add(arena, &families, candidate_get_value(candidates.items[i], KEY_FAMILY));
        sums[family_indices[i]] += get_log_depth(candidates.items[i]);
        counts[family_indices[i]]++;
    }
    double *factors = ARENA_NEW(arena, double, candidates.count);
    for (size_t i = 0; i < candidates.count; i++) {
        double mean = sums[family_indices[i]] / counts[family_indices[i]];
        factors[i] = exp(exponent * (mean - get_log_depth(candidates.items[i])));
    }
    return factors;
}

// Returns the candidates that go on after `round`: the best, then each further one that fits the limits. If
// no run has finished, it is the first candidate, so that the search always ends with a full run.
static CandidateList promote_candidates(SearchPass *pass, CandidateList candidates, int round,
                                        const HalvingLimits *limits) {
    const double *factors = compute_depth_factors(pass->scratch, candidates, DEPTH_EXPONENTS[round]);
    CandidateList ranked = search_pass_rank_candidates(pass, candidates, round, factors), promoted = {};
    double cost = 0;
    for (size_t i = 0; i < ranked.count && promoted.count < limits->max_counts[round + 1]; i++) {
        if (promoted.count && cost + candidate_get_cost(ranked.items[i]) > limits->max_costs[round + 1])
            continue;
        cost += candidate_get_cost(ranked.items[i]);
        candidate_list_add(pass->scratch, &promoted, ranked.items[i]);
    }
    return promoted.count ? promoted : (CandidateList){candidates.items, 1};
}

bool halving_run_rounds(SearchPass *pass, CandidateList candidates, const HalvingLimits *limits,
                        CandidateList *finalists) {
    for (int round = 0; round < FINAL_ROUND && candidates.count > 1; round++) {
        if (!search_pass_request_runs(pass, candidates, round))
            return false;
        candidates = promote_candidates(pass, candidates, round, limits);
    }
    *finalists = candidates;
    return search_pass_request_runs(pass, candidates, FINAL_ROUND);
}

const char *halving_format_rounds(Arena *arena, size_t candidate_count, const HalvingLimits *limits) {
    if (candidate_count < 2)
        return candidate_count ? "  the only candidate has the whole budget\n" : "";
    const char *text = "";
    for (int round = 0; round < ROUND_COUNT; round++) {
        if (round && limits->max_counts[round] < candidate_count)
            candidate_count = limits->max_counts[round];
        text = arena_printf(arena, "%s  round %d: %s%zu candidates with %s budget\n", text, round + 1,
                            round ? "at most " : "", candidate_count,
                            round == FINAL_ROUND ? "the whole"
                                                 : arena_printf(arena, "1/%d of the", round_divisors[round]));
    }
    return text;
}

// In a small grid a share would admit one candidate alone, so it rises to a number of average candidates.
static HalvingLimits compute_limits(CandidateList candidates) {
    static constexpr double MIN_COUNTS[ROUND_COUNT] = {0, 4, 2};
    double count = (double)candidates.count, cost = candidate_list_compute_cost(candidates);
    HalvingLimits limits = {.max_counts = {candidates.count, (size_t)fmax(ceil(count / 2), MIN_COUNTS[1]),
                                           (size_t)ceil(sqrt(count))}};
    for (int round = 0; round < ROUND_COUNT && candidates.count; round++)
        limits.max_costs[round] =
            cost * fmin(fmax(COST_SHARES[round], 1.001 * MIN_COUNTS[round] / count), 1.001);
    return limits;
}

void halving_search_run(SearchPass *pass, CandidateList candidates) {
    CandidateList trained = candidate_list_select_with_key(pass->scratch, candidates, KEY_BUDGET), finalists;
    HalvingLimits limits = compute_limits(trained);
    (void)halving_run_rounds(pass, trained, &limits, &finalists);
    search_pass_request_runs(pass, candidate_list_select_without_key(pass->scratch, candidates, KEY_BUDGET),
                             FINAL_ROUND);
}

const char *halving_search_format_rounds(Arena *arena, CandidateList candidates) {
    CandidateList trained = candidate_list_select_with_key(arena, candidates, KEY_BUDGET);
    HalvingLimits limits = compute_limits(trained);
    const char *text = halving_format_rounds(arena, trained.count, &limits);
    size_t other_count = candidates.count - trained.count;
    return other_count ? arena_printf(arena, "%s  fitted once, having no budget: %zu candidate%s\n", text,
                                      other_count, string_get_plural_suffix(other_count))
                       : text;
}

double halving_search_estimate_cost(Arena *arena, CandidateList candidates) {
    HalvingLimits limits = compute_limits(candidate_list_select_with_key(arena, candidates, KEY_BUDGET));
    double cost =
        candidate_list_compute_cost(candidate_list_select_without_key(arena, candidates, KEY_BUDGET));
    for (int round = 0; round < ROUND_COUNT; round++)
        cost += limits.max_costs[round] / round_divisors[round];
    return cost;
}
