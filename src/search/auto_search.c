#include "search/auto_search.h"

#include "base/strings.h"
#include "search/halving.h"

#include <math.h>

// These limits are multiples of the estimated cost of the reference candidates.
static constexpr double MAX_TOTAL_COST = 3.2;
static constexpr double MAX_FORMULA_COST = 0.75;
static constexpr double MAX_ROUND_COSTS[ROUND_COUNT] = {0, 2, 1};
// Formulas are worth this many flops even if the networks have a small budget.
static constexpr double MIN_FORMULA_FLOPS = 2e10;

// On a recording, formulas may cost this multiple of the other fits to trajectories.
static constexpr double MAX_FORMULA_TO_FIT_RATIO = 2;
// These are shares of the search's limit: for the direct fits but formulas, and for all direct fits.
static constexpr double MAX_OTHER_FIT_SHARE = 0.6;
static constexpr double MAX_FIT_SHARE = 0.75;

// A formula whose library lacks the system needs more substeps than its estimate assumes.
static constexpr double FORMULA_COST_WEIGHT = 4.0 / 3;

static constexpr size_t MAX_ROUND_COUNTS[ROUND_COUNT] = {0, 6, 3};
// A deeper variant counts as an improvement if it divides the validation error by more than this.
static constexpr double MIN_IMPROVEMENT_FACTOR = 1.1;
// A network is not deepened if another candidate is more accurate by this factor.
static constexpr double MAX_RECOVERABLE_RATIO = 30;

typedef struct {
    CandidateList fits;     // These are solved directly, with no use of Adam: linear, formulas and shooting.
    CandidateList networks; // These enter the rounds.
    double reference_cost, max_formula_cost;
} AutoPlan;

static bool is_formula(const Candidate *candidate) {
    return string_equals(candidate_get_value(candidate, KEY_FAMILY), "formula");
}

// Appends to `selected` the formulas of `fits`, or the others, that cost at most `max_cost`, while their
// total stays within `max_total_cost`. Returns that total.
static double select_fits(Arena *arena, CandidateList fits, bool selects_formulas, double max_cost,
                          double max_total_cost, CandidateList *selected) {
    double total_cost = 0;
    for (size_t i = 0; i < fits.count; i++) {
        double cost = candidate_get_cost(fits.items[i]);
        bool is_affordable = cost <= max_cost && total_cost + cost <= max_total_cost;
        if (is_formula(fits.items[i]) != selects_formulas || !is_affordable)
            continue;
        total_cost += cost;
        candidate_list_add(arena, selected, fits.items[i]);
    }
    return total_cost;
}

static AutoPlan create_plan(Arena *arena, CandidateList candidates) {
    AutoPlan plan = {};
    double seed_count = (double)candidates.items[0]->run_count;
    double limit = candidates.items[0]->max_search_flops * seed_count;
    CandidateList networks = candidate_list_select_with_key(arena, candidates, KEY_ADAM);
    for (size_t i = 0; i < networks.count; i++)
        if (networks.items[i]->is_reference)
            plan.reference_cost += candidate_get_cost(networks.items[i]);

    CandidateList fits = candidate_list_select_without_key(arena, candidates, KEY_ADAM);
    double other_fit_cost =
        select_fits(arena, fits, false, INFINITY, MAX_OTHER_FIT_SHARE * limit, &plan.fits);
    double formula_limit = MAX_FIT_SHARE * limit - other_fit_cost;
    double useful_cost =
        fmax(fmax(MAX_FORMULA_COST * plan.reference_cost, MAX_FORMULA_TO_FIT_RATIO * other_fit_cost),
             MIN_FORMULA_FLOPS * seed_count);
    select_fits(arena, fits, true, useful_cost / 2, formula_limit, &plan.fits);
    plan.max_formula_cost = fmin(useful_cost, formula_limit);

    // The best network always reaches the last round, so none may cost more than half of their limit.
    double network_limit =
        limit - fmax(other_fit_cost + plan.max_formula_cost, candidate_list_compute_cost(plan.fits));
    plan.reference_cost = fmin(plan.reference_cost, network_limit / MAX_TOTAL_COST);
    for (size_t i = 0; i < networks.count; i++)
        if (candidate_get_cost(networks.items[i]) <= network_limit / 2)
            candidate_list_add(arena, &plan.networks, networks.items[i]);
    if (!plan.fits.count && !plan.networks.count) // A search always trains something.
        candidate_list_add(arena, networks.count ? &plan.networks : &plan.fits,
                           networks.count ? networks.items[0] : fits.items[0]);
    return plan;
}

static HalvingLimits compute_limits(const AutoPlan *plan) {
    HalvingLimits limits;
    for (int round = 0; round < ROUND_COUNT; round++) {
        limits.max_counts[round] = MAX_ROUND_COUNTS[round];
        limits.max_costs[round] = MAX_ROUND_COSTS[round] * plan->reference_cost;
    }
    return limits;
}

// A formula can mistake a fast oscillation for noise. Another candidate with a clearly lower error shows
// that.
static bool has_conclusive_fit(SearchPass *pass, CandidateList trained) {
    CandidateList ranked = search_pass_rank_candidates(pass, trained, FINAL_ROUND, nullptr);
    for (size_t i = 0; i < ranked.count; i++) {
        ResidualKind kind = search_pass_get_residual_kind(pass, ranked.items[i]);
        bool is_near_best =
            i == 0 || !search_pass_is_better(pass, ranked.items[0], MIN_IMPROVEMENT_FACTOR, ranked.items[i]);
        if (kind == RESIDUAL_ROUNDING || (kind == RESIDUAL_NOISE && is_near_best))
            return true;
    }
    return false;
}

// Trains the deeper variants of `candidates`, each while its validation error falls and `*remaining_cost`
// allows, and appends them to `trained`. Returns false if a result is missing.
static bool deepen_candidates(SearchPass *pass, CandidateList candidates, double *remaining_cost,
                              CandidateList *trained) {
    Arena *arena = pass->scratch;
    while (candidates.count && !has_conclusive_fit(pass, *trained)) {
        CandidateList parents = {}, variants = {};
        for (size_t i = 0; i < candidates.count; i++) {
            const Candidate *variant = candidates.items[i]->deeper_variant;
            if (!variant || candidate_get_cost(variant) > *remaining_cost)
                continue;
            *remaining_cost -= candidate_get_cost(variant);
            candidate_list_add(arena, &parents, candidates.items[i]);
            candidate_list_add(arena, &variants, variant);
            candidate_list_add(arena, trained, variant);
        }
        if (!search_pass_request_runs(pass, variants, FINAL_ROUND))
            return false;
        candidates = (CandidateList){};
        for (size_t i = 0; i < variants.count; i++)
            if (search_pass_is_better(pass, variants.items[i], MIN_IMPROVEMENT_FACTOR, parents.items[i]))
                candidate_list_add(arena, &candidates, variants.items[i]);
        candidates = search_pass_rank_candidates(pass, candidates, FINAL_ROUND, nullptr);
    }
    return true;
}

// Sets `fits` to the direct fits that were made, best first, and `cost` to their share of the total. Returns
// false if a result is missing.
static bool run_direct_fits(SearchPass *pass, const AutoPlan *plan, double *cost, CandidateList *fits) {
    if (!search_pass_request_runs(pass, plan->fits, FINAL_ROUND))
        return false;
    *fits = search_pass_rank_candidates(pass, plan->fits, FINAL_ROUND, nullptr);
    double remaining_cost = plan->max_formula_cost;
    for (size_t i = 0; i < plan->fits.count; i++)
        remaining_cost -= is_formula(plan->fits.items[i]) ? candidate_get_cost(plan->fits.items[i]) : 0;
    if (!deepen_candidates(pass, *fits, &remaining_cost, fits))
        return false;
    *cost = FORMULA_COST_WEIGHT *
            fmin(plan->max_formula_cost - remaining_cost, MAX_FORMULA_COST * plan->reference_cost);
    *fits = search_pass_rank_candidates(pass, *fits, FINAL_ROUND, nullptr);
    return true;
}

void auto_search_run(SearchPass *pass, CandidateList candidates) {
    AutoPlan plan = create_plan(pass->scratch, candidates);
    HalvingLimits limits = compute_limits(&plan);
    CandidateList fits, finalists;
    double cost = 0;
    if (!run_direct_fits(pass, &plan, &cost, &fits) || has_conclusive_fit(pass, fits) ||
        !halving_run_rounds(pass, plan.networks, &limits, &finalists))
        return;
    cost += candidate_list_compute_cost(plan.networks) / round_divisors[0] +
            limits.max_costs[1] / round_divisors[1] + candidate_list_compute_cost(finalists);
    CandidateList ranked = search_pass_rank_candidates(pass, finalists, FINAL_ROUND, nullptr);
    double remaining_cost = MAX_TOTAL_COST * plan.reference_cost - cost;
    CandidateList trained = fits; // A finalist is compared with these, and with those before it.
    for (size_t i = 0; i < ranked.count; i++) {
        trained = search_pass_rank_candidates(pass, trained, FINAL_ROUND, nullptr);
        if (trained.count &&
            search_pass_is_better(pass, trained.items[0], MAX_RECOVERABLE_RATIO, ranked.items[i]))
            return;
        candidate_list_add(pass->scratch, &trained, ranked.items[i]);
        if (!deepen_candidates(pass, (CandidateList){&ranked.items[i], 1}, &remaining_cost, &trained))
            return;
    }
}

static const char *format_models(Arena *arena, CandidateList candidates) {
    StringSet models = {};
    for (size_t i = 0; i < candidates.count; i++)
        string_set_add(arena, &models, candidate_get_value(candidates.items[i], KEY_MODEL));
    return string_join(arena, models.strings, models.count, ", ");
}

const char *auto_search_format_rounds(Arena *arena, CandidateList candidates) {
    AutoPlan plan = create_plan(arena, candidates);
    HalvingLimits limits = compute_limits(&plan);
    const char *text = arena_printf(arena, "  direct fits: %s\n", format_models(arena, plan.fits));
    if (!plan.networks.count)
        return text;
    return arena_printf(arena,
                        "%s  networks, unless a formula leaves no misfit: %s\n%s"
                        "  then their deeper variants, while the validation error falls\n",
                        text, format_models(arena, plan.networks),
                        halving_format_rounds(arena, plan.networks.count, &limits));
}

double auto_search_estimate_cost(Arena *arena, CandidateList candidates) {
    AutoPlan plan = create_plan(arena, candidates);
    return MAX_TOTAL_COST * plan.reference_cost + candidate_list_compute_cost(plan.fits);
}
