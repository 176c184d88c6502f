// Tests of the expansion of keys and sweep files into runs: defaults, ids and input errors.
#include "unit/assertions.h"
#include "unit/plan/plan_fixture.h"

#include "base/strings.h"
#include "plan/plan.h"
#include "plan/sweep_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char *const *load_key_values(const char *line) {
    Plan plan = load_plan(line);
    assert_int_equal(plan.run_count, 1);
    return plan.runs[0].key_values;
}

static const char *get_input_error(const char *line) {
    Plan plan;
    Error error = {};
    if (try_load_plan(line, &plan, &error))
        fail_msg("%s was accepted", line);
    assert_int_equal(error.kind, ERROR_INPUT);
    return arena_printf(&arena, "%s", error.message);
}

static void write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static const char *repeat_string(const char *text, size_t count) {
    char *result = ARENA_NEW(&arena, char, strlen(text) * count + 1), *end = result;
    for (size_t i = 0; i < count; i++)
        end = stpcpy(end, text);
    return result;
}

TEST(test_defaults_depend_on_system_model_and_budget) {
    static const char *const cases[][2] = {
        {"system=pendulum model=QPx3", "seed=0 budget=paper adam=5000 lbfgs=500 broyden=0 learning_rate=0.01 "
                                       "final_learning_rate=0.0001 clip=10 batch=0 norm=2 task=map time=1 "
                                       "q_box=2 p_box=1.5 train=1000 test=4000 "
                                       "orbits= hidden=20x10 init=standard rollout_orbits=8 rollout_steps=60 "
                                       "rollout_step=1 n=1 depth=6 family=QP"},
        {"system=nls:6 model=TLx4 budget=long",
         "adam=20000 lbfgs=2000 train=2000 hidden=40x20 time=0.3 rollout_from=test n=6"},
        {"system=charged-particle model=FG task=stepped", "time=0.3 hidden=20x10 rollout_step=0.3"},
        {"system=pendulum model=conj:QP:T", "task=stepped time=0.5"},
        {"system=mass-spring model=hnn",
         "task=field adam=10000 lbfgs=0 learning_rate=0.001 final_learning_rate=0.001 "
         "batch=100 hidden=50 orbits=100 points=100 horizon=5 train= time= q_box="},
        {"system=allen-cahn:5 model=node learning_rate=0.02",
         "n=5 dimension=5 batch=200 final_learning_rate=0.02"},
        {"system=nls:6 model=strang:2 adam=7 hidden=9", "budget= adam= learning_rate= hidden= init="},
        {"system=polar-square model=QP", "rollout_orbits= rollout_steps="},
        {"system=tao model=QP learning_rate=1e-5", "final_learning_rate=1e-05"},
        {"hamiltonian=p^2+k*q^2 constants.k=2 constants.unused=1 model=W",
         "constants=k=2 time=0.5 q_box=1 system="},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *const *key_values = load_key_values(cases[i][0]);
        StringList expected = string_split(&arena, cases[i][1], " ");
        for (size_t j = 0; j < expected.count; j++) {
            const char *name = string_trim(&arena, expected.items[j], strcspn(expected.items[j], "="));
            assert_string_equal(
                arena_printf(&arena, "%s=%s", name, key_values[name_table_find(NAME_TABLE(key_table), name)]),
                expected.items[j]);
        }
    }
}

static bool has_same_id(Id (*compute_id)(const char *const *), const char *first, const char *second) {
    return string_equals(compute_id(load_key_values(first)).string,
                         compute_id(load_key_values(second)).string);
}

#define BASE "system=nls:4 model=QPx2"

TEST(test_equivalent_values_give_same_id) {
    static const char *const pairs[][2] = {
        {BASE, "MODEL=qpqp System=NLS:04"},
        {BASE " learning_rate=1e-3 train=1e3", BASE " learning_rate=0.00100 train=1000"},
        {BASE, BASE " seed=0 budget=Paper hidden=40X20 q_box=-1:1 noise=-0 batch=2000 orbits=3"},
        {BASE " budget=smoke", BASE " adam=200 lbfgs=20"},
        {BASE, BASE " rollout_steps=5 rollout_orbits=2 name=other"},
        {BASE " adam=0", BASE " adam=0 learning_rate=0.3 clip=1"},
        {"hamiltonian=p^2/2+q^4 model=W", "hamiltonian=(p**2)/2.0+q^4 model=w name=quartic constants.k=3"},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (!has_same_id(id_compute_run, pairs[i][0], pairs[i][1]))
            fail_msg("%s differs from %s", pairs[i][0], pairs[i][1]);
}

TEST(test_key_changes_only_ids_in_its_scope) {
    StringList data_keys = string_split(
        &arena, "seed=1 task=stepped time=0.31 q_box=0.9 p_box=0:1 train=99 test=99 noise=1e-9", " ");
    StringList training_keys =
        string_split(&arena,
                     "adam=1 lbfgs=1 broyden=1 learning_rate=0.5 final_learning_rate=0.005 "
                     "clip=0 batch=5 norm=3 hidden=40x21",
                     " ");
    StringList rollout_keys =
        string_split(&arena, "rollout_orbits=3 rollout_steps=3 rollout_from=sublevel", " ");
    const StringList kinds[] = {data_keys, training_keys, rollout_keys};
    const bool is_unchanged[][3] = {{false, false, false}, {false, true, true}, {true, true, false}};
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
        for (size_t i = 0; i < kinds[kind].count; i++) {
            const char *changed = arena_printf(&arena, BASE " %s", kinds[kind].items[i]);
            if (has_same_id(id_compute_run, BASE, changed) != is_unchanged[kind][0] ||
                has_same_id(id_compute_dataset, BASE, changed) != is_unchanged[kind][1] ||
                has_same_id(id_compute_rollout, BASE, changed) != is_unchanged[kind][2])
                fail_msg("%s", changed);
        }
    }
}

TEST(test_revision_changes_run_id) {
    for (Key key = KEY_SYSTEM_REVISION; key <= KEY_OPTIMISER_REVISION; key++) {
        const char **key_values = arena_copy(&arena, load_key_values(BASE), KEY_COUNT, sizeof *key_values);
        Id before = id_compute_run(key_values);
        assert_string_not_equal(key_values[key], "");
        key_values[key] = "99";
        assert_string_not_equal(id_compute_run(key_values).string, before.string);
    }
}

TEST(test_recording_id_depends_only_on_content) {
    const char *rows = "t,q,p\n";
    for (int i = 0; i < 60; i++)
        rows = arena_printf(&arena, "%s%g,%g,%g\n", rows, 0.1 * i, cos(0.1 * i), -sin(0.1 * i));
    write_file("a.csv", rows);
    write_file("b.csv", rows);
    assert_true(has_same_id(id_compute_run, "data=a.csv model=QP", "data=b.csv model=QP train=5"));
    assert_true(has_same_id(id_compute_dataset, "data=a.csv model=QP", "data=a.csv model=hnn seed=3"));
    assert_false(
        has_same_id(id_compute_dataset, "data=a.csv model=QP noise=1", "data=a.csv model=QP noise=1 seed=3"));
    write_file("b.csv", arena_printf(&arena, "%s6,1,0\n", rows));
    assert_false(has_same_id(id_compute_run, "data=a.csv model=QP", "data=b.csv model=QP"));
    assert_int_equal(remove("a.csv") | remove("b.csv"), 0);
}

TEST(test_lists_ranges_and_any_expand_to_runs) {
    assert_int_equal(load_plan("system=nls:6,nls:10 model=TLx4,QPx4,qpqpqpqp seed=0..4,3,10").run_count,
                     2 * 2 * 6);
    assert_int_equal(load_plan("system=pendulum,toda:3 model=conj:QPQP:any").run_count, 3 + 27);
    assert_int_equal(
        load_plan("hamiltonian=p^2+a*q^2+b*q^4 constants.a=-1..1 constants.b=1,2 model=W").run_count, 6);
    assert_contains(load_plan(BASE " seed=0..50,7,9").axes_description, "seed=0..50,7,9");
    Plan invalid_plan = load_plan("hamiltonian=p^2+log(q) model=W");
    plan_run_preflight(&arena, &invalid_plan);
    assert_contains(invalid_plan.axes_description, "will fail: the Hamiltonian is not finite at q");
    assert_contains(load_plan(BASE " orbits=5").axes_description, "none of these runs: orbits");
}

TEST(test_command_line_overrides_grid_and_top_level) {
    write_file(
        "s.yaml",
        "seed: 0..4\nbudget: paper\nmodel: [ULx4, TLx4]\ngrids:\n  - &first\n    system: [nls:6, nls:10]\n"
        "  - {system: nls:10, model: TLx4, train: [250, 2000]}\n  - <<: *first\n    model: QP\n"
        "  - hamiltonian: p^2 + k*q^2\n    constants: {k: [1, 2]}\n    invariants: {A: q, B: p}\n    model: "
        "W\n");
    assert_int_equal(load_plan("s.yaml").run_count, 5 * (4 + 1 + 2 + 2));
    assert_int_equal(load_plan("s.yaml seed=7").run_count, 4 + 1 + 2 + 2);
    assert_int_equal(load_plan("s.yaml seed=7 system=tao model=W train=9").run_count, 1);
    write_file("s.yaml",
               "grids:\n- &a {system: tao, model: W, train: 7}\n- &b {system: tao, model: QP, seed: 3}\n"
               "- <<: [*a, *b]\n");
    const char *const *merged = load_plan("s.yaml").runs[2].key_values;
    assert_string_equal(merged[KEY_MODEL], "W");
    assert_string_equal(merged[KEY_SEED], "3");
}

TEST(test_invalid_key_error_names_cause) {
    static const char *const cases[][2] = {
        {BASE " learning_rat=1", "did you mean 'learning_rate'"},
        {BASE " steps=5", "did you mean 'adam'"},
        {BASE " rate=5", "did you mean 'learning_rate'"},
        {BASE " optimizer=adam", "unknown key 'optimizer'; valid names: system, hamiltonian, "},
        {"system=lorenz model=QP", "unknown system 'lorenz'; valid names: pendulum, "},
        {BASE " noise=0,01", "noise: '0,01' has a likely decimal comma"},
        {BASE " adam=10,000", "adam: '10,000' has a likely decimal comma or thousands separator"},
        {BASE " train=1,000,000", "'1,000' has a likely"},
        {BASE " q_box=1,05", "'1,05' has a likely"},
        {"hamiltonian=p^2/2+k*q^2 constants.k=-1,05 model=QP", "'-1,05' has a likely"},
        {"hamiltonian=p^2/2+2,5*q^2 model=QP", "'p^2/2+2,5*q^2' has a likely decimal comma"},
        {"hamiltonian=p^2+q^2 where=q>0,5 model=QP", "'q>0,5' has a likely decimal comma"},
        {BASE " lr=1", "did you mean 'learning_rate'"},
        {"system=pendulm model=QP", "did you mean 'pendulum'"},
        {BASE " budget=papr", "did you mean 'paper'"},
        {BASE " train=0", "train: 0 is out of range"},
        {BASE " train=1.5", "not an integer"},
        {BASE " time=nan", "not a finite number"},
        {BASE " seed=4..0", "ascending range"},
        {BASE " seed=1,,2", "missing"},
        {BASE " rollout_steps=1 rollout_steps=2", "twice"},
        {BASE " seed=0, 1", "not KEY=VALUE"},
        {BASE " seed=0..1e15", "limit"},
        {BASE " seed=0..999 train=1..1001", "exceeds the limit of 1000000"},
        {"system=toda:5 model=conj:QP:any seed=0..9999", "exceeds the limit of 1000000"},
        // Runs are counted before any is resolved; otherwise the error would be about q_box.
        {"system=toda:5 model=conj:QP:any adam=1..9999 q_box=0", "exceeds the limit of 1000000"},
        {"system=pendulum model=TXx4", "unknown layer 'X'"},
        {BASE " hidden=20x", "layer sizes"},
        {BASE " hidden=5000", "limit"},
        {BASE " rollout_steps=1,2", "cannot be an axis"},
        {BASE " depth=3", "cannot be set"},
        {BASE " hamiltonian=p", "conflicts with system"},
        {BASE " q_box=1:0", "q_box"},
        {BASE " rollout_from=sublevl", "neither sublevel"},
        {"system=nls:3 model=O", "O on nls:3"},
        {"system=polar-square model=QP task=stepped", "not a flow"},
        {"model=QP", "no system"},
        {"missing.yaml", "missing.yaml"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(get_input_error(cases[i][0]), cases[i][1]);
}

TEST(test_invalid_sweep_file_error_names_line) {
    const char *const cases[][2] = {
        {"system: tao\nmodel: QP\nsead: 1\n", "s.yaml:3: unknown key 'sead'; did you mean 'seed'?"},
        {"system:\n  - tao\n  - tau\nmodel: QP\n", "s.yaml:3: system"},
        {"system: nls:3\nmodel:\n  - QP\n  - O\n", "s.yaml:4: model"},
        {"system: tao\nmodel: [QP\nseed: 1\n", "on line 2"},
        {"system: tao\ngrids:\n\t- model: QP\n", "s.yaml:3: invalid YAML: indent with spaces"},
        {"system: tao\nmodel: QP\nnoise: 0,1\n", "s.yaml:3: noise: '0,1' has a comma"},
        {"system: tao\nmodel: QP\nmodel: W\n", "s.yaml:3: model: given twice"},
        {"system: tao\nmodel: []\n", "s.yaml:2: model: the list is empty"},
        {"system: tao\nmodel: [[QP]]\n", "s.yaml:2: expected a single"},
        {"system: tao\nmodel: QP\n---\nseed: 1\n", "s.yaml:4: a second YAML document"},
        {"model: QP\ngrids:\n  - system: tao\n  - seed: 1\n", "s.yaml:4: no system"},
        {"system: tao\nmodel: QP\ngrids:\n  - rollout_steps: 1\n  - rollout_steps: 2\n",
         "s.yaml:5: this grid repeats"},
        {"hamiltonian: p^2 + q^2\nmodel: QP\nwhere: q >\n", "s.yaml:3: where"},
        {"# nothing\n", "no keys"},
        {"grids:\n  - &a {<<: *a}\n", "refers to itself"},
        {arena_printf(&arena, "seed: %s", repeat_string("[", 500000)), "nesting"},
        {arena_printf(&arena, "seed: [&a 1%s]", repeat_string(", *a", 2000)), "aliases"},
        {arena_printf(&arena, "seed: &a [%s1]\ngrids:\n%s", repeat_string("1,", 100000),
                      repeat_string("- seed: *a\n", 900)),
         "aliases expanded"},
        {repeat_string("#", MAX_SWEEP_FILE_BYTES + 1), "bytes"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        write_file("s.yaml", cases[i][0]);
        assert_contains(get_input_error("s.yaml"), cases[i][1]);
    }
}

TEST(test_relative_path_resolves_against_sweep_file) {
    static const char text[] = "data: [lab.csv, /abs.csv]\nrollout_from: Test\n";
    SweepFile file;
    assert_true(sweep_file_parse(&arena, "some/where/s.yaml", text, strlen(text), &file, &(Error){}));
    assert_string_equal(file.top_level.axes[0].items[0].string, "some/where/lab.csv");
    assert_string_equal(file.top_level.axes[0].items[1].string, "/abs.csv");
    assert_string_equal(file.top_level.axes[1].items[0].string, "Test");
}

TEST(test_utf16_sweep_file_is_stored_as_utf8) {
    static const char text[] = "\xff\xfe"
                               "n\0a\0m\0e\0:\0 \0\xfc\0";
    SweepFile file;
    assert_true(sweep_file_parse(&arena, "s.yaml", text, sizeof text - 1, &file, &(Error){}));
    assert_string_equal(file.text, "name: \xc3\xbc");
}

int main() {
    char directory[] = "/tmp/symsweep-plans-XXXXXX";
    if (!mkdtemp(directory) || chdir(directory) != 0)
        return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_defaults_depend_on_system_model_and_budget),
        cmocka_unit_test(test_equivalent_values_give_same_id),
        cmocka_unit_test(test_key_changes_only_ids_in_its_scope),
        cmocka_unit_test(test_revision_changes_run_id),
        cmocka_unit_test(test_recording_id_depends_only_on_content),
        cmocka_unit_test(test_lists_ranges_and_any_expand_to_runs),
        cmocka_unit_test(test_command_line_overrides_grid_and_top_level),
        cmocka_unit_test(test_invalid_key_error_names_cause),
        cmocka_unit_test(test_invalid_sweep_file_error_names_line),
        cmocka_unit_test(test_relative_path_resolves_against_sweep_file),
        cmocka_unit_test(test_utf16_sweep_file_is_stored_as_utf8),
    };
    int failure_count = cmocka_run_group_tests(tests, nullptr, nullptr);
    remove("s.yaml");
    rmdir(directory);
    arena_free(&arena);
    return failure_count;
}
