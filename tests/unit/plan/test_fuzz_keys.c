// Fuzz tests of model strings, keys and sweep files. Valid input must be a fixed point of canonicalisation,
// and any other must give an input error. FUZZ_ROUNDS sets the number of iterations.
#include "unit/assertions.h"

#include "base/random.h"
#include "base/strings.h"
#include "plan/plan.h"
#include "plan/sweep_file.h"
#include "run/run.h"

#include <stdlib.h>

// clang-format off
static const char *const fragments[] = {
    "0", "1", "9", "-", ".", "..", ",", ":", "x", "X", "e", "=", " ", "\n", "\t", "[", "]", "{", "}", "(",
    ")", "&a ", "*a", "<<: ", "- ", "'", "\"", "\\0", "#", "\xff", "%s", "any", "EHP", "O", "M", "L",
    "conj:", "1e308", "1e-320", "nan", "1000", "2147483648", "99999999999999999999", "constants.", "grids:",
};
// clang-format on

static size_t get_round_count() {
    const char *text = getenv("FUZZ_ROUNDS");
    return text ? strtoul(text, nullptr, 10) : 3000;
}

static const char *mutate_string(Arena *arena, Random *random, const char *text) {
    for (size_t edit_count = 1 + random_draw_index(random, 3); edit_count > 0; edit_count--) {
        size_t length = strlen(text), offset = random_draw_index(random, length + 1),
               deleted_count = random_draw_index(random, 3);
        const char *inserted =
            random_draw_index(random, 4) ? fragments[random_draw_index(random, COUNT_OF(fragments))] : "";
        text = arena_printf(arena, "%.*s%s%s", (int)offset, text, inserted,
                            text + (offset + deleted_count < length ? offset + deleted_count : length));
    }
    return text;
}

static void assert_input_error(const Error *error) {
    assert_int_equal(error->kind, ERROR_INPUT);
    assert_string_not_equal(error->message, "");
}

// Loading a run's resolved keys must reproduce its id.
static void assert_round_trip(Arena *arena, const PlannedRun *run) {
    StringList arguments = {};
    for (Key key = 0; key < KEY_FIRST_DERIVED; key++) {
        StringList parts = string_split(arena, run->key_values[key], key == KEY_CONSTANTS ? " " : "");
        for (size_t i = 0; i < parts.count && *run->key_values[key]; i++)
            *ARENA_PUSH(arena, arguments.items, arguments.count) = arena_printf(
                arena, "%s%c%s", key_table[key].name, key == KEY_CONSTANTS ? '.' : '=', parts.items[i]);
    }
    Plan reloaded;
    Settings settings;
    Error error = {};
    if (!plan_load(arena, arguments.items, arguments.count, &reloaded, &error) ||
        !settings_parse(arena, run->key_values, nullptr, &settings, &error))
        fail_msg("%s: %s", string_join(arena, arguments.items, arguments.count, " "), error.message);
    assert_int_equal(reloaded.run_count, 1);
    assert_string_equal(reloaded.runs[0].id.string, run->id.string);
    assert_true(isfinite(run_estimate_cost(&settings).flops));
}

// Returns whether the plan is valid.
static bool try_arguments(Arena *arena, StringList arguments) {
    Plan plan;
    Error error = {};
    if (!plan_load(arena, arguments.items, arguments.count, &plan, &error)) {
        assert_input_error(&error);
        return false;
    }
    assert_round_trip(arena, &plan.runs[plan.run_count - 1]);
    return true;
}

// Mutates one argument of each line: the first if `should_mutate_first`, else a random one.
static void fuzz_command_lines(const char *const *lines, size_t count, bool should_mutate_first) {
    Random random = random_create_stream(should_mutate_first, STREAM_TEST);
    size_t accepted_count = 0;
    for (size_t round = 0; round < get_round_count(); round++) {
        Arena arena = {};
        StringList arguments = string_split(&arena, lines[round % count], " ");
        const char **argument =
            &arguments.items[should_mutate_first ? 0 : random_draw_index(&random, arguments.count)];
        size_t prefix_length = random_draw_index(&random, 8) ? strcspn(*argument, "=") + 1 : 0;
        *argument = arena_printf(&arena, "%.*s%s", (int)prefix_length, *argument,
                                 mutate_string(&arena, &random, *argument + prefix_length));
        accepted_count += try_arguments(&arena, arguments);
        arena_free(&arena);
    }
    assert_in_range(accepted_count, get_round_count() / 100, get_round_count() - get_round_count() / 100);
}

TEST(test_mutated_model_string_round_trips_or_is_rejected) {
    static const char *const lines[] = {"model=PQWPQ system=tao",
                                        "model=TLx4,FGMx2 system=nls:4",
                                        "model=conj:QPx2:any system=toda:2",
                                        "model=conj:QPL:EH system=saddle-center",
                                        "model=g-sympnet:20:50 system=tao",
                                        "model=la-sympnet:3:4 system=tao",
                                        "model=henonnet:2:5,tz:2:5 system=fput:3",
                                        "model=strang:2 system=nls:3",
                                        "model=hnn:damped,latent system=tao"};
    fuzz_command_lines(lines, COUNT_OF(lines), true);
}

TEST(test_mutated_key_round_trips_or_is_rejected) {
    static const char *const lines[] = {
        "system=nls:4 model=QP seed=0..2 hidden=20x10 learning_rate=1e-3,3e-3 batch=10 time=0.2 q_box=0:1 "
        "task=stepped",
        "system=allen-cahn:3 model=node orbits=4 points=5 horizon=2 norm=3 rollout_step=0.1 budget=precise",
        "hamiltonian=p^2+k*q^2 constants.k=-1..1 where=q>0 invariants.L=q*p name=mine model=W "
        "init=near-parabolic"};
    fuzz_command_lines(lines, COUNT_OF(lines), false);
}

TEST(test_mutated_sweep_file_parses_or_reports_its_line) {
    static const char sample[] = "seed: 0..4\ngrids:\n  - &a\n    system: [nls:6, \"tao\"]\n    model: QP\n"
                                 "  - <<: *a\n    constants: {k: [1, 2]}\n    data: x.csv\n";
    Random random = random_create_stream(2, STREAM_TEST);
    size_t accepted_count = 0;
    for (size_t round = 0; round < get_round_count(); round++) {
        Arena arena = {};
        const char *text = mutate_string(&arena, &random, sample);
        SweepFile file;
        Error error = {};
        if (sweep_file_parse(&arena, "a/s.yaml", text, strlen(text), &file, &error)) {
            accepted_count++;
        } else {
            assert_input_error(&error);
            assert_contains(error.message, "a/s.yaml:");
        }
        arena_free(&arena);
    }
    assert_in_range(accepted_count, get_round_count() / 100, get_round_count() - get_round_count() / 100);
}

int main() {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_mutated_model_string_round_trips_or_is_rejected),
                                       cmocka_unit_test(test_mutated_key_round_trips_or_is_rejected),
                                       cmocka_unit_test(test_mutated_sweep_file_parses_or_reports_its_line)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
