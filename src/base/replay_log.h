// Checkpoints for a deterministic computation whose cost lies in a sequence of iterative calls. The log has
// the latest state of each call. A resumed computation starts from its beginning, and each call restores its
// state from the log instead of iterating, so the code between the calls needs no state of its own.
#pragma once

#include "base/checkpointer.h"

typedef struct {
    Checkpointer *checkpointer;
    const atomic_bool *stop;
    Encoder records;
    size_t call_offset; // In `records`, the start of the current call's record.
    RunProgress progress;
    bool has_unsaved_record;
} ReplayLog;

// Returns null if `checkpointer` is null. The other functions accept null, and then do nothing.
ReplayLog *replay_log_create(Arena *arena, Checkpointer *checkpointer, const atomic_bool *stop);
// Starts a call, and restores its `state` if the log has it. Returns false if the computation must stop.
bool replay_log_begin_call(ReplayLog *log, StateTransfer *transfer, void *state);
// Replaces the current call's record. No operation that produced `state` may have been stopped.
void replay_log_record_state(ReplayLog *log, const RunProgress *progress, StateTransfer *transfer,
                             void *state);
// Returns false, after saving any new record, if the computation must stop.
bool replay_log_poll_stop(ReplayLog *log);
