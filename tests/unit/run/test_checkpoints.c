// A run that resumes from any of its checkpoints ends with the bits of an uninterrupted one.
#include "base/strings.h"
#include "plan/plan.h"
#include "run/run.h"
#include "sweep/job.h"
#include "sweep/job_codec.h"
#include "unit/assertions.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static constexpr size_t MAX_RESUMED_RUNS = 40;

// One call of run_execute that saves after every step.
typedef struct {
    Arena *arena;
    Checkpointer checkpointer;
    Bytes *states;
    size_t state_count;
    size_t stop_count; // The stop flag is set once this many states are saved.
    atomic_bool stop;
    RunResult result;
    bool has_ended;
} Attempt;

static void collect_state(void *context, StateTransfer *transfer, void *state) {
    Attempt *attempt = context;
    if (!transfer)
        return;
    Encoder encoder = {.arena = attempt->arena};
    transfer(&(StateStream){.encoder = &encoder}, state);
    *ARENA_PUSH(attempt->arena, attempt->states, attempt->state_count) = encoder_get_bytes(&encoder);
    if (attempt->state_count == attempt->stop_count)
        attempt->stop = true;
}

static Attempt *execute_attempt(Arena *arena, const Settings *settings, Bytes state, size_t stop_count) {
    Attempt *attempt = ARENA_NEW(arena, Attempt, 1);
    attempt->arena = arena;
    attempt->stop_count = stop_count;
    attempt->checkpointer =
        (Checkpointer){.resumed_state.remaining = state, .send_report = collect_state, .context = attempt};
    checkpointer_start(&attempt->checkpointer);
    RunOptions options = {.thread_count = 1, .stop = &attempt->stop, .checkpointer = &attempt->checkpointer};
    attempt->has_ended = run_execute(arena, settings, &options, &attempt->result);
    return attempt;
}

static Plan load_plan(Arena *arena, const char *command_line) {
    StringList arguments = string_split(arena, command_line, " ");
    Plan plan = {};
    Error error = {};
    if (!plan_load(arena, arguments.items, arguments.count, &plan, &error))
        fail_msg("%s", error.message);
    return plan;
}

static Settings parse_settings(Arena *arena, const char *command_line) {
    Plan plan = load_plan(arena, command_line);
    Settings settings = {};
    Error error = {};
    if (!settings_parse(arena, plan.runs[0].key_values, &plan.attachments, &settings, &error))
        fail_msg("%s", error.message);
    return settings;
}

static void assert_same_result(const RunResult *actual, const RunResult *expected) {
    assert_int_equal(actual->status, RUN_FINISHED);
    assert_memory_equal(actual->metrics, expected->metrics, sizeof actual->metrics);
    assert_int_equal(actual->arrays.count, expected->arrays.count);
    for (size_t i = 0; i < actual->arrays.count; i++) {
        const Array *a = &actual->arrays.items[i], *b = &expected->arrays.items[i];
        assert_int_equal(array_get_size(a), array_get_size(b));
        if (array_get_size(a))
            assert_memory_equal(a->values, b->values, array_get_size(a) * sizeof(double));
        if (a->attribute_value)
            assert_string_equal(a->attribute_value, b->attribute_value);
    }
}

// Resumes from at most `max_count` evenly spaced checkpoints, and from one that a stop has saved.
static void assert_resumes_to_same_bits(const char *command_line, size_t max_count) {
    Arena arena = {};
    Settings settings = parse_settings(&arena, command_line);
    RunResult expected;
    assert_true(run_execute(&arena, &settings, &(RunOptions){.thread_count = 1}, &expected));
    const Attempt *complete = execute_attempt(&arena, &settings, (Bytes){}, 0);
    assert_same_result(&complete->result, &expected);
    size_t count = complete->state_count;
    assert_true(count >= 4);
    for (size_t k = 0; k < count; k += (count + max_count - 1) / max_count) {
        Arena scratch = {};
        const Attempt *resumed = execute_attempt(&scratch, &settings, complete->states[k], 0);
        assert_same_result(&resumed->result, &expected);
        assert_true(resumed->state_count <= count - k); // It has not repeated the earlier steps.
        arena_free(&scratch);
    }
    const Attempt *stopped = execute_attempt(&arena, &settings, (Bytes){}, count / 2);
    assert_false(stopped->has_ended);
    Bytes last_state = stopped->states[stopped->state_count - 1];
    assert_same_result(&execute_attempt(&arena, &settings, last_state, 0)->result, &expected);
    arena_free(&arena);
}

TEST(test_every_phase_resumes_to_same_bits) {
    assert_resumes_to_same_bits("system=pendulum model=QP hidden=4x3 train=50 test=8 rollout_orbits=0 adam=6 "
                                "batch=16 lbfgs=4 broyden=30",
                                MAX_RESUMED_RUNS);
}

// Of 360 iterations, 324 are on growing subsets. Among the checkpoints are those at the ends of the windows.
TEST(test_growing_subsets_resume_to_same_bits) {
    assert_resumes_to_same_bits(
        "system=pendulum model=QP hidden=4x3 train=130 test=8 rollout_orbits=0 adam=1 lbfgs=0 broyden=360",
        19);
}

// The model soon overfits this noise, so the final fit starts from early parameters with another
// optimiser.
TEST(test_rewound_final_fit_resumes_to_same_bits) {
    assert_resumes_to_same_bits("system=nls:4 model=QPx2 hidden=8x4 train=40 test=8 noise=0.3 "
                                "rollout_orbits=0 adam=0 lbfgs=0 broyden=200",
                                25);
}

// Above 4000 parameters, the last phase is L-BFGS with pairs in float.
TEST(test_long_history_resumes_to_same_bits) {
    assert_resumes_to_same_bits(
        "system=henon-heiles model=Q hidden=64x64 train=20 test=8 rollout_orbits=0 adam=0 lbfgs=0 broyden=12",
        4);
}

TEST(test_wrapped_lbfgs_history_resumes_to_same_bits) {
    assert_resumes_to_same_bits(
        "system=pendulum model=Z hidden=4x3 train=20 test=8 rollout_orbits=0 adam=230 lbfgs=70", 12);
}

TEST(test_other_architectures_resume_to_same_bits) {
    static const char *const models[] = {"FG", "W", "T", "hnn task=field orbits=4 points=10 batch=16"};
    Arena arena = {};
    for (size_t i = 0; i < sizeof models / sizeof *models; i++)
        assert_resumes_to_same_bits(arena_printf(&arena,
                                                 "system=pendulum hidden=4x3 train=400 test=8 "
                                                 "rollout_orbits=0 adam=3 lbfgs=3 broyden=3 model=%s",
                                                 models[i]),
                                    4);
    arena_free(&arena);
}

// With this many samples, the lattice layers evaluate their potentials through fitted series.
TEST(test_lattice_model_resumes_to_same_bits) {
    assert_resumes_to_same_bits(
        "system=fput:5 model=BVK hidden=4x3 train=1000 test=8 rollout_orbits=0 adam=3 lbfgs=4", 3);
}

static void assert_recording_resumes(const char *arguments, size_t max_count) {
    char path[] = "/tmp/symsweep-recording-XXXXXX";
    int descriptor = mkstemp(path);
    if (descriptor < 0)
        abort();
    dprintf(descriptor, "t,q,p\n");
    for (int row = 0; row < 120; row++)
        dprintf(descriptor, "%g,%g,%g\n", 0.2 * row, cos(0.2 * row) + 0.02 * sin(row * row), -sin(0.2 * row));
    close(descriptor);
    Arena arena = {};
    assert_resumes_to_same_bits(arena_printf(&arena, "data=%s rollout_orbits=0 %s", path, arguments),
                                max_count);
    arena_free(&arena);
    unlink(path);
}

TEST(test_best_validation_parameters_are_resumed) {
    assert_recording_resumes("model=QP hidden=4x3 adam=25 learning_rate=0.5 lbfgs=15 broyden=20", 20);
}

TEST(test_fit_to_trajectories_resumes_to_same_bits) {
    assert_recording_resumes("model=hnn:mechanical iterations=4 segment=16", 6);
}

TEST(test_formula_fit_to_recording_resumes_to_same_bits) {
    assert_recording_resumes("model=formula:3", 6);
}

TEST(test_state_of_other_model_is_rejected) {
    Arena arena = {};
    Settings small = parse_settings(&arena, "system=pendulum model=Q train=8 test=8 adam=2 lbfgs=0"),
             large = parse_settings(&arena, "system=pendulum model=QP train=8 test=8 adam=2 lbfgs=0");
    Bytes saved = execute_attempt(&arena, &small, (Bytes){}, 0)->states[1];
    const Attempt *resumed = execute_attempt(&arena, &large, saved, 0);
    assert_true(resumed->checkpointer.resumed_state.has_failed);
    assert_int_equal(resumed->state_count, 0);
    arena_free(&arena);
}

typedef struct {
    Arena *arena;
    atomic_bool stop;
    Bytes last_report;
} ReportContext;

static void stop_at_evaluation(void *context, Arena arena, Bytes report) {
    ReportContext *reports = context;
    reports->last_report = (Bytes){arena_copy(reports->arena, report.data, report.size, 1), report.size};
    ReportHeader header = job_report_decode_header(&(Decoder){.remaining = report});
    reports->stop = string_equals(header.progress.phase, "evaluation");
    arena_free(&arena);
}

static void discard_report(void *, Arena arena, Bytes) {
    arena_free(&arena);
}

static JobResult execute_job(Arena *arena, const Plan *plan, Bytes checkpoint, const JobControl *control) {
    Job job = {.thread_count = 1,
               .is_group_requested[ARRAY_GROUP_RUN] = true,
               .key_values = plan->runs[0].key_values,
               .checkpoint = checkpoint};
    Bytes result = job_execute(arena, job_encode(arena, &job, &plan->attachments), control);
    return job_result_decode(arena, result, plan->runs[0].key_values);
}

TEST(test_job_stopped_in_evaluation_keeps_its_training_and_its_time) {
    Arena arena = {};
    Plan plan = load_plan(&arena, "system=pendulum model=QP train=8 test=8 adam=3 lbfgs=2 rollout_steps=4");
    ReportContext reports = {.arena = &arena};
    JobControl stopping = {.stop = &reports.stop, .send_report = stop_at_evaluation, .context = &reports},
               passive = {.send_report = discard_report};
    assert_true(execute_job(&arena, &plan, (Bytes){}, &stopping).was_stopped);
    ReportHeader header = job_report_decode_header(&(Decoder){.remaining = reports.last_report});
    assert_int_equal(header.kind, REPORT_TRAINED_ARRAYS);
    header.seconds = header.cpu_seconds = 1e6;
    memcpy((char *)reports.last_report.data, &header, sizeof header);

    JobResult actual = execute_job(&arena, &plan, reports.last_report, &passive),
              expected = execute_job(&arena, &plan, (Bytes){}, &passive);
    Bytes arrays = expected.groups[ARRAY_GROUP_RUN];
    assert_int_equal(actual.groups[ARRAY_GROUP_RUN].size, arrays.size);
    assert_memory_equal(actual.groups[ARRAY_GROUP_RUN].data, arrays.data, arrays.size);
    assert_true(actual.row.seconds >= 1e6 && actual.row.cpu_seconds >= 1e6);
    arena_free(&arena);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_phase_resumes_to_same_bits),
        cmocka_unit_test(test_growing_subsets_resume_to_same_bits),
        cmocka_unit_test(test_rewound_final_fit_resumes_to_same_bits),
        cmocka_unit_test(test_long_history_resumes_to_same_bits),
        cmocka_unit_test(test_wrapped_lbfgs_history_resumes_to_same_bits),
        cmocka_unit_test(test_other_architectures_resume_to_same_bits),
        cmocka_unit_test(test_lattice_model_resumes_to_same_bits),
        cmocka_unit_test(test_best_validation_parameters_are_resumed),
        cmocka_unit_test(test_fit_to_trajectories_resumes_to_same_bits),
        cmocka_unit_test(test_formula_fit_to_recording_resumes_to_same_bits),
        cmocka_unit_test(test_state_of_other_model_is_rejected),
        cmocka_unit_test(test_job_stopped_in_evaluation_keeps_its_training_and_its_time),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
