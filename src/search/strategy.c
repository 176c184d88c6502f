#include "search/strategy.h"

#include "base/strings.h"
#include "search/auto_search.h"
#include "search/halving.h"

static constexpr size_t MAX_DESCRIBED_SEARCHES = 10;

typedef struct {
    const char *name;
    void (*run)(SearchPass *pass, CandidateList candidates);
    const char *(*format_rounds)(Arena *arena, CandidateList candidates);
    double (*estimate_cost)(Arena *arena, CandidateList candidates);
} SearchOps;

static const SearchOps search_table[] = {
    [SEARCH_HALVING] = {"search=halving", halving_search_run, halving_search_format_rounds,
                        halving_search_estimate_cost},
    [SEARCH_AUTO] = {"model=auto", auto_search_run, auto_search_format_rounds, auto_search_estimate_cost},
};

typedef struct {
    size_t *missing_indices, missing_count; // The requests that the search waits for.
    bool has_ended;
} SearchState;

struct Strategy {
    Arena *arena;
    SearchList searches;
    SearchState *states; // [searches.count]
    ResultTable table;
    size_t taken_count; // The requests before this index have been returned by strategy_take_run.
    bool should_advance;
};

Strategy *strategy_create(Arena *arena, const Plan *plan, Shard shard, Error *error) {
    Strategy *strategy = ARENA_NEW(arena, Strategy, 1);
    *strategy = (Strategy){.arena = arena, .table.arena = arena, .should_advance = true};
    if (!search_list_create(arena, plan, shard, &strategy->searches, error))
        return nullptr;
    strategy->states = ARENA_NEW(arena, SearchState, strategy->searches.count);
    for (const PlannedRun *run = plan->runs; run < plan->runs + plan->run_count; run++)
        if (run->is_required && shard_has_id(shard, run->id))
            result_table_request_run(&strategy->table, run);
    return strategy;
}

// Repeats the search from its first round, so its only state is the table of results.
static void advance_search(Strategy *strategy, const Search *search, SearchState *state) {
    while (state->missing_count &&
           strategy->table.requests[state->missing_indices[state->missing_count - 1]].has_result)
        state->missing_count--;
    if (state->has_ended || state->missing_count)
        return;
    Arena scratch = {};
    SearchPass pass = {.scratch = &scratch, .table = &strategy->table};
    search_table[search->kind].run(&pass, search->candidates);
    state->has_ended = !pass.missing_count;
    state->missing_count = pass.missing_count;
    if (pass.missing_count)
        state->missing_indices =
            arena_copy(strategy->arena, pass.missing_indices, pass.missing_count, sizeof(size_t));
    arena_free(&scratch);
}

const PlannedRun *strategy_take_run(Strategy *strategy) {
    ResultTable *table = &strategy->table;
    if (strategy->taken_count == table->ids.count && strategy->should_advance) {
        strategy->should_advance = false;
        for (size_t i = 0; i < strategy->searches.count; i++)
            advance_search(strategy, &strategy->searches.items[i], &strategy->states[i]);
    }
    return strategy->taken_count < table->ids.count ? table->requests[strategy->taken_count++].run : nullptr;
}

void strategy_report_result(Strategy *strategy, const SummaryRow *row) {
    result_table_add_result(&strategy->table, row);
    strategy->should_advance = true;
}

const char *strategy_format_rounds(const Strategy *strategy) {
    Arena *arena = strategy->arena;
    SearchList searches = strategy->searches;
    const char *text = "";
    for (size_t i = 0; i < searches.count && i < MAX_DESCRIBED_SEARCHES; i++) {
        const Search *search = &searches.items[i];
        const char *const *key_values = search->candidates.items[0]->runs[0]->key_values;
        text = arena_printf(arena, "%s%s on %.100s%s%.100s:\n%s", text, search_table[search->kind].name,
                            key_values_get_system_label(key_values),
                            *key_values[KEY_CONSTANTS] ? " with " : "", key_values[KEY_CONSTANTS],
                            search_table[search->kind].format_rounds(arena, search->candidates));
    }
    if (searches.count > MAX_DESCRIBED_SEARCHES)
        text = arena_printf(arena, "%s... and %zu more\n", text, searches.count - MAX_DESCRIBED_SEARCHES);
    return text;
}

double strategy_estimate_search_flops(const Strategy *strategy) {
    Arena scratch = {};
    double flops = 0;
    for (size_t i = 0; i < strategy->searches.count; i++) {
        const Search *search = &strategy->searches.items[i];
        flops += search_table[search->kind].estimate_cost(&scratch, search->candidates);
    }
    arena_free(&scratch);
    return flops;
}
