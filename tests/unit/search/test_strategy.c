// Tests of the searches' decisions, with synthetic results in place of training.
#include "unit/assertions.h"

#include "archive/columns.h"
#include "base/random.h"
#include "search/strategy.h"

#include <stdlib.h>

static Arena arena;

// Returns a run's validation error, which is infinite if it diverges.
typedef double ErrorModel(const char *const *key_values);

typedef struct {
    const PlannedRun **runs;
    size_t count;
} RunList;

static Strategy *create_strategy(const char *line, Shard shard) {
    StringList arguments = string_split(&arena, line, " ");
    Plan *plan = ARENA_NEW(&arena, Plan, 1);
    Error error = {};
    Strategy *strategy = plan_load(&arena, arguments.items, arguments.count, plan, &error)
                             ? strategy_create(&arena, plan, shard, &error)
                             : nullptr;
    if (!strategy)
        fail_msg("%s: %s", line, error.message);
    return strategy;
}

static void report_result(Strategy *strategy, const PlannedRun *run, ErrorModel *compute_error) {
    SummaryRow row = row_create_empty(&arena);
    row_set_keys(&arena, &row, run->key_values);
    row.metrics[METRIC_VALIDATION_MSE] = compute_error(run->key_values);
    row.metrics[METRIC_TEST_MSE] = 1 / row.metrics[METRIC_VALIDATION_MSE]; // It must have no influence.
    row.status = isinf(row.metrics[METRIC_VALIDATION_MSE]) ? RUN_DIVERGED : RUN_FINISHED;
    row.formula_fit = row.metrics[METRIC_VALIDATION_MSE] == 0 ? "exact" : "";
    strategy_report_result(strategy, &row);
}

static int compare_runs(const void *a, const void *b) {
    return strcmp((*(const PlannedRun *const *)a)->id.string, (*(const PlannedRun *const *)b)->id.string);
}

// Returns the runs of `strategy`, sorted by id. The runs in flight end in a random order.
static RunList simulate_ranks(Strategy *strategy, ErrorModel *compute_error, size_t rank_count) {
    Random random = random_create_stream(rank_count, STREAM_TEST);
    RunList ended = {}, in_flight = {ARENA_NEW(&arena, const PlannedRun *, rank_count), 0};
    while (true) {
        while (in_flight.count < rank_count &&
               (in_flight.runs[in_flight.count] = strategy_take_run(strategy)))
            in_flight.count++;
        if (!in_flight.count)
            break;
        const PlannedRun **run = &in_flight.runs[random_draw_index(&random, in_flight.count)];
        report_result(strategy, *run, compute_error);
        *ARENA_PUSH(&arena, ended.runs, ended.count) = *run;
        *run = in_flight.runs[--in_flight.count];
    }
    if (ended.count)
        qsort(ended.runs, ended.count, sizeof *ended.runs, compare_runs);
    return ended;
}

static RunList simulate_sweep(const char *line, ErrorModel *compute_error) {
    return simulate_ranks(create_strategy(line, (Shard){0, 1}), compute_error, 1);
}

static size_t count_runs(RunList list, const char *round, Key key, const char *value) {
    size_t count = 0;
    for (size_t i = 0; i < list.count; i++)
        count += string_equals(list.runs[i]->key_values[KEY_ROUND], round) &&
                 string_equals(list.runs[i]->key_values[key], value);
    return count;
}

static double compute_hashed_error(const char *const *key_values) {
    return 1 + (double)strtoull(id_compute_run(key_values).string, nullptr, 16);
}

TEST(test_runs_do_not_depend_on_completion_order_or_shards) {
    static const char line[] =
        "system=tao,pendulum,saddle,nls:3 model=auto,{QP,Z,W}x{1,2,4} seed=0,1 search=halving";
    RunList expected = simulate_sweep(line, compute_hashed_error);
    for (size_t rank_count = 2; rank_count < 300; rank_count *= 5) {
        RunList actual =
            simulate_ranks(create_strategy(line, (Shard){0, 1}), compute_hashed_error, rank_count);
        assert_int_equal(actual.count, expected.count);
        for (size_t i = 0; i < actual.count; i++)
            assert_string_equal(actual.runs[i]->id.string, expected.runs[i]->id.string);
    }
    size_t sharded_count = 0;
    for (unsigned index = 0; index < 3; index++)
        sharded_count +=
            simulate_ranks(create_strategy(line, (Shard){index, 3}), compute_hashed_error, 2).count;
    assert_int_equal(sharded_count, expected.count);
}

TEST(test_problem_advances_while_another_waits) {
    Strategy *strategy =
        create_strategy("system=tao,pendulum model=QP clip=1..8 search=halving", (Shard){0, 1});
    size_t full_count = 0;
    for (const PlannedRun *run; (run = strategy_take_run(strategy));) {
        full_count += !*run->key_values[KEY_ROUND];
        if (string_equals(run->key_values[KEY_SYSTEM], "tao"))
            assert_string_equal(run->key_values[KEY_ROUND], "1");
        else
            report_result(strategy, run, compute_hashed_error);
    }
    assert_int_equal(full_count, 2);
}

// The error is `clip`, except at seed 0, where the order is reversed. Every seed of clip=1 diverges.
static double compute_clip_error(const char *const *key_values) {
    double clip = key_values_get_number(key_values, KEY_CLIP);
    return clip == 1 ? INFINITY : string_equals(key_values[KEY_SEED], "0") ? 1 / clip : clip;
}

TEST(test_halving_promotes_lowest_median_within_a_third_of_the_steps) {
    RunList list =
        simulate_sweep("system=tao model=QP clip=1..40 seed=0..2 search=halving", compute_clip_error);
    assert_int_equal(count_runs(list, "1", KEY_MODEL, "QP"), 120);
    assert_int_equal(count_runs(list, "", KEY_CLIP, "2"), 3);
    assert_int_equal(count_runs(list, "2", KEY_CLIP, "1") + count_runs(list, "2", KEY_CLIP, "40"), 0);
    double step_count = 0;
    for (size_t i = 0; i < list.count; i++)
        step_count += key_values_get_number(list.runs[i]->key_values, KEY_ADAM);
    assert_less_equal(step_count, 120 * 5000 / 3.0);
}

static double compute_infinite_error(const char *const *) {
    return INFINITY;
}

TEST(test_halving_ends_with_a_full_run_if_all_diverge) {
    RunList list = simulate_sweep("system=tao model=QP clip=1..9 search=halving", compute_infinite_error);
    assert_int_equal(count_runs(list, "", KEY_MODEL, "QP"), 1);
}

// Deep models are slightly worse in short runs.
static double compute_slow_start_error(const char *const *key_values) {
    return pow(key_values_get_number(key_values, KEY_DEPTH), 0.3);
}

TEST(test_halving_keeps_deep_model_that_starts_slowly) {
    RunList list = simulate_sweep("system=tao model=Wx{1..12} search=halving", compute_slow_start_error);
    assert_int_equal(count_runs(list, "", KEY_MODEL, "Wx12"), 1);
}

static double compute_exact_formula_error(const char *const *key_values) {
    return string_equals(key_values[KEY_MODEL], "formula:6") ? 0 : 1;
}

TEST(test_auto_stops_at_exact_formula) {
    RunList list = simulate_sweep("system=pendulum", compute_exact_formula_error);
    assert_int_equal(count_runs(list, "", KEY_MODEL, "formula:6"), 1);
    assert_int_equal(count_runs(list, "", KEY_MODEL, "formula:8"), 0);
    assert_int_equal(count_runs(list, "", KEY_ADAM, ""), list.count);
}

static double compute_error_falling_with_depth(const char *const *key_values) {
    return string_equals(key_values[KEY_FAMILY], "R") ? 1 / key_values_get_number(key_values, KEY_DEPTH) : 1;
}

static double compute_error_rising_with_depth(const char *const *key_values) {
    return string_equals(key_values[KEY_FAMILY], "R") ? 1e-3 * key_values_get_number(key_values, KEY_DEPTH)
                                                      : 1;
}

TEST(test_auto_deepens_only_while_error_falls) {
    RunList falling = simulate_sweep("system=pendulum", compute_error_falling_with_depth);
    RunList rising = simulate_sweep("system=pendulum", compute_error_rising_with_depth);
    assert_int_equal(count_runs(falling, "", KEY_FAMILY, "R"), 3);
    assert_int_equal(count_runs(rising, "", KEY_FAMILY, "R"), 2);
}

static double estimate_search_flops(const char *model) {
    const char *line = arena_printf(&arena, "system=tao search=halving model=%s", model);
    return strategy_estimate_search_flops(create_strategy(line, (Shard){0, 1}));
}

// After merging, the 20 passes of order 6 apply 21 and 61 layers. Order 1 merges none.
TEST(test_estimate_omits_merged_layers_of_splitting) {
    static const char *const pairs[][2] = {{"split:QP:6:1", "split:QP:1:10"},
                                           {"split:QPx2:6:1", "split:QPx2:1:15"}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        assert_less_equal(fabs(estimate_search_flops(pairs[i][0]) / estimate_search_flops(pairs[i][1]) - 1),
                          0.1);
}

// The splitting leads every round, and QPx4 is second.
static double compute_leading_splitting_error(const char *const *key_values) {
    const char *family = key_values[KEY_FAMILY];
    return string_equals(family, "split") ? 1 : string_equals(family, "QP") ? 2 : 3;
}

TEST(test_auto_promotes_second_finalist_beside_splitting) {
    RunList list = simulate_sweep("hamiltonian=p1^2+p2^2+atan(q1*q2)", compute_leading_splitting_error);
    assert_int_equal(count_runs(list, "", KEY_MODEL, "split:QP:6:1"), 1);
    assert_int_equal(count_runs(list, "", KEY_MODEL, "QPx4"), 1);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_runs_do_not_depend_on_completion_order_or_shards),
        cmocka_unit_test(test_problem_advances_while_another_waits),
        cmocka_unit_test(test_halving_promotes_lowest_median_within_a_third_of_the_steps),
        cmocka_unit_test(test_halving_ends_with_a_full_run_if_all_diverge),
        cmocka_unit_test(test_halving_keeps_deep_model_that_starts_slowly),
        cmocka_unit_test(test_auto_stops_at_exact_formula),
        cmocka_unit_test(test_auto_deepens_only_while_error_falls),
        cmocka_unit_test(test_estimate_omits_merged_layers_of_splitting),
        cmocka_unit_test(test_auto_promotes_second_finalist_beside_splitting),
    };
    int failure_count = cmocka_run_group_tests(tests, nullptr, nullptr);
    arena_free(&arena);
    return failure_count;
}
