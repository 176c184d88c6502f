#include "sweep/job_codec.h"

#include "archive/columns.h"
#include "archive/row_codec.h"
#include "backends/backend.h"
#include "base/build_info.h"
#include "base/strings.h"

#include <limits.h>
#include <unistd.h>

Bytes job_encode(Arena *arena, const Job *job, const Attachments *attachments) {
    Encoder encoder = {.arena = arena};
    encoder_write_integer(&encoder, job->is_isolated);
    encoder_write_integer(&encoder, (uint64_t)job->thread_count);
    for (ArrayGroup group = 0; group < ARRAY_GROUP_COUNT; group++)
        encoder_write_integer(&encoder, job->is_group_requested[group]);
    for (Key key = 0; key < KEY_COUNT; key++)
        encoder_write_string(&encoder, job->key_values[key]);
    encoder_write_bytes(&encoder, job->stored_arrays);
    encoder_write_real(&encoder, job->checkpoint_interval_seconds);
    encoder_write_bytes(&encoder, job->checkpoint);
    for (size_t i = 0; i < attachments->count; i++) {
        const Attachment *attachment = &attachments->items[i];
        if (string_equals(attachment->hash.string, job->key_values[KEY_DATA_HASH]) ||
            string_equals(attachment->hash.string, job->key_values[KEY_INIT_HASH]) ||
            string_equals(attachment->hash.string, job->key_values[KEY_STARTS_HASH])) {
            encoder_write_raw(&encoder, &attachment->hash, sizeof attachment->hash);
            encoder_write_bytes(&encoder, (Bytes){attachment->bytes, attachment->size});
        }
    }
    return encoder_get_bytes(&encoder);
}

bool job_is_isolated(Bytes job) {
    return decoder_read_integer(&(Decoder){.remaining = job});
}

bool job_decode(Arena *arena, Bytes bytes, Job *job, Attachments *attachments) {
    Decoder decoder = {.remaining = bytes};
    job->is_isolated = decoder_read_integer(&decoder);
    job->thread_count = (int)decoder_read_integer(&decoder);
    for (ArrayGroup group = 0; group < ARRAY_GROUP_COUNT; group++)
        job->is_group_requested[group] = decoder_read_integer(&decoder);
    const char **key_values = ARENA_NEW(arena, const char *, KEY_COUNT);
    for (Key key = 0; key < KEY_COUNT; key++)
        key_values[key] = decoder_read_string(&decoder);
    job->key_values = key_values;
    job->stored_arrays = decoder_read_bytes(&decoder);
    job->checkpoint_interval_seconds = decoder_read_real(&decoder);
    job->checkpoint = decoder_read_bytes(&decoder);
    while (decoder_has_more(&decoder)) {
        Attachment *attachment = ARENA_PUSH(arena, attachments->items, attachments->count);
        Bytes hash = decoder_read_raw(&decoder, sizeof attachment->hash);
        Bytes content = decoder_read_bytes(&decoder);
        memcpy(&attachment->hash, hash.data, hash.size);
        attachment->size = content.size;
        attachment->bytes = arena_copy(arena, content.data, content.size, 1); // The copy is aligned.
    }
    return !decoder.has_failed;
}

Bytes job_result_encode(Arena *arena, const RunResult *result,
                        const bool is_group_requested[ARRAY_GROUP_COUNT]) {
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    SummaryRow row = row_create_empty(arena); // The master has the keys, so few are sent back.
    row.status = result->status;
    row.reason = result->reason;
    row.types = result->types;
    row.formula = result->formula;
    row.formula_fit = result->formula_fit;
    row.equations = result->equations;
    row.seconds = result->seconds;
    row.cpu_seconds = result->cpu_seconds;
    if (result->rollout_orbit_count) {
        row.key_values[KEY_ROLLOUT_ORBITS] = string_format_number(arena, (double)result->rollout_orbit_count);
        row.key_values[KEY_ROLLOUT_STEPS] = string_format_number(arena, (double)result->rollout_step_count);
        row.key_values[KEY_ROLLOUT_FROM] = result->rollout_from ? result->rollout_from : "";
    }
    memcpy(row.metrics, result->metrics, sizeof row.metrics);
    row.host = host;
    row.instruction_set = backend_names[backend_get_selected()];
    row.version = build_version;
    row.commit = build_commit;
    ArrayList groups[ARRAY_GROUP_COUNT] = {
        [ARRAY_GROUP_RUN] = result->arrays,
        [ARRAY_GROUP_DATASET] = result->dataset,
        [ARRAY_GROUP_TRUE_ORBITS] = result->orbits,
    };
    for (ArrayGroup group = 0; group < ARRAY_GROUP_COUNT; group++)
        if (!is_group_requested[group])
            groups[group] = (ArrayList){};
    return row_encode_with_arrays(arena, &row, groups);
}

Bytes job_result_encode_failure(Arena *arena, const char *reason) {
    RunResult result = result_create_empty(RUN_FAILED, reason);
    return job_result_encode(arena, &result, (bool[ARRAY_GROUP_COUNT]){});
}

// The message is too short to decode as a result.
Bytes job_result_encode_stop() {
    return (Bytes){"", 1};
}

JobResult job_result_decode(Arena *arena, Bytes bytes, const char **key_values) {
    JobResult result = {};
    result.was_stopped = !row_decode_with_arrays(arena, bytes, &result.row, result.groups);
    row_set_keys(arena, &result.row, key_values);
    return result;
}
