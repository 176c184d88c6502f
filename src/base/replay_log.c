#include "base/replay_log.h"

#include "base/task_control.h"

ReplayLog *replay_log_create(Arena *arena, Checkpointer *checkpointer, const atomic_bool *stop) {
    if (!checkpointer)
        return nullptr;
    ReplayLog *log = ARENA_NEW(arena, ReplayLog, 1);
    *log = (ReplayLog){.checkpointer = checkpointer, .stop = stop, .records.arena = arena};
    Bytes resumed = checkpointer->resumed_state.remaining;
    encoder_write_raw(&log->records, resumed.data, resumed.size);
    return log;
}

// The records are already encoded, and are restored one call at a time.
static void save_records(StateStream *stream, void *context) {
    ReplayLog *log = context;
    stream->size += log->records.size;
    if (stream->encoder)
        encoder_write_raw(stream->encoder, log->records.data, log->records.size);
    log->has_unsaved_record = false;
}

bool replay_log_poll_stop(ReplayLog *log) {
    if (!log)
        return true;
    if (log->has_unsaved_record)
        return checkpointer_update(log->checkpointer, log->stop, &log->progress, save_records, log);
    return !is_stopped(log->stop) && !log->checkpointer->resumed_state.has_failed;
}

bool replay_log_begin_call(ReplayLog *log, StateTransfer *transfer, void *state) {
    if (!log || !replay_log_poll_stop(log))
        return !log;
    Decoder *decoder = &log->checkpointer->resumed_state;
    log->call_offset = log->records.size - decoder->remaining.size;
    if (decoder_has_more(decoder))
        transfer(&(StateStream){.decoder = decoder}, state);
    return !decoder->has_failed;
}

void replay_log_record_state(ReplayLog *log, const RunProgress *progress, StateTransfer *transfer,
                             void *state) {
    if (!log)
        return;
    log->records.size = log->call_offset;
    transfer(&(StateStream){.encoder = &log->records}, state);
    log->progress = *progress;
    log->has_unsaved_record = true;
    replay_log_poll_stop(log);
}
