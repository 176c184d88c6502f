#include "sweep/job.h"

#include "archive/array_codec.h"
#include "base/clock.h"
#include "run/run.h"
#include "sweep/job_codec.h"

typedef struct {
    Arena *arena;
    Bytes job, result;
    const JobControl *control;
    RunOptions options;
    Checkpointer checkpointer;
    ReportHeader resumed; // Zeros if the run starts from its beginning.
    double start_seconds, start_cpu_seconds;
} ExecutionContext;

// Returns the encoded header of a report, with capacity for `content_bytes`.
static Encoder begin_report(const ExecutionContext *execution, Arena *arena, ReportKind kind,
                            size_t content_bytes) {
    ReportHeader header = {
        .kind = kind,
        .progress = execution->checkpointer.progress,
        .seconds = execution->resumed.seconds + clock_get_monotonic_seconds() - execution->start_seconds,
        .cpu_seconds = execution->resumed.cpu_seconds + run_get_cpu_seconds(&execution->options) -
                       execution->start_cpu_seconds};
    Encoder encoder = {.arena = arena};
    encoder_reserve(&encoder, sizeof header + content_bytes);
    encoder_write_raw(&encoder, &header, sizeof header);
    return encoder;
}

static void send_training_report(void *context, StateTransfer *transfer, void *state) {
    const ExecutionContext *execution = context;
    StateStream measured = {};
    if (transfer)
        transfer(&measured, state);
    Arena arena = {};
    Encoder encoder =
        begin_report(execution, &arena, transfer ? REPORT_TRAINING_STATE : REPORT_PROGRESS, measured.size);
    if (transfer)
        transfer(&(StateStream){.encoder = &encoder}, state);
    execution->control->send_report(execution->control->context, arena, encoder_get_bytes(&encoder));
}

static void send_trained_arrays(const ExecutionContext *execution, ArrayList arrays) {
    Arena arena = {};
    Encoder encoder =
        begin_report(execution, &arena, REPORT_TRAINED_ARRAYS, array_list_get_encoded_bytes(arrays));
    array_list_append_encoded(&encoder, arrays);
    execution->control->send_report(execution->control->context, arena, encoder_get_bytes(&encoder));
}

// Executes the run from `state`, which may be empty. Returns false, after a checkpoint, if it was stopped.
static bool execute_run(ExecutionContext *execution, const Settings *settings, double interval_seconds,
                        Bytes state, RunResult *result) {
    ArrayList trained_arrays = {};
    execution->checkpointer = (Checkpointer){.resumed_state.remaining = state,
                                             .interval_seconds = interval_seconds,
                                             .send_report = send_training_report,
                                             .context = execution};
    checkpointer_start(&execution->checkpointer);
    RunOptions options = execution->options;
    options.checkpointer = &execution->checkpointer;
    options.trained_arrays = &trained_arrays;
    bool has_ended = run_execute(execution->arena, settings, &options, result);
    if (!has_ended && trained_arrays.count)
        send_trained_arrays(execution, trained_arrays);
    result->seconds += execution->resumed.seconds;
    result->cpu_seconds += execution->resumed.cpu_seconds;
    return has_ended;
}

static bool execute_job(void *context, Error *error) {
    ExecutionContext *execution = context;
    Arena *arena = execution->arena;
    Job job;
    Attachments attachments = {};
    ArrayList stored_arrays;
    bool is_decoded = job_decode(arena, execution->job, &job, &attachments);
    Decoder checkpoint = {.remaining = job.checkpoint};
    execution->resumed = job_report_decode_header(&checkpoint);
    bool is_trained = execution->resumed.kind == REPORT_TRAINED_ARRAYS;
    if (!is_decoded ||
        !array_list_decode(arena, is_trained ? checkpoint.remaining : job.stored_arrays, &stored_arrays))
        return error_set_failure(error, "cannot decode the job message (%zu bytes)", execution->job.size);
    Settings settings;
    if (!settings_parse(arena, job.key_values, &attachments, &settings, error))
        return false;
    execution->options = (RunOptions){
        .thread_count = job.thread_count,
        .stop = execution->control->stop,
        .stored_arrays = stored_arrays.count ? &stored_arrays : nullptr,
        .validation_id = id_compute_validation(job.key_values),
    };
    execution->start_seconds = clock_get_monotonic_seconds();
    execution->start_cpu_seconds = run_get_cpu_seconds(&execution->options);
    RunResult result;
    bool has_ended =
        execute_run(execution, &settings, job.checkpoint_interval_seconds, checkpoint.remaining, &result);
    if (execution->checkpointer.resumed_state.has_failed) // Another build has saved fields of other sizes.
        has_ended = execute_run(execution, &settings, job.checkpoint_interval_seconds, (Bytes){}, &result);
    // A failed run becomes an error, so that job_execute frees its memory before it encodes the reason.
    if (has_ended && result.status == RUN_FAILED)
        return error_set_failure(error, "%s", result.reason);
    execution->result =
        has_ended ? job_result_encode(arena, &result, job.is_group_requested) : job_result_encode_stop();
    return true;
}

Bytes job_execute(Arena *arena, Bytes job, const JobControl *control) {
    ExecutionContext execution = {.arena = arena, .job = job, .control = control};
    Error error;
    if (arena_run_guarded(execute_job, &execution, &error))
        return execution.result;
    arena_free(arena);
    return job_result_encode_failure(arena, error.message);
}
