// Decides when a run reports its progress and when it saves its state.
#pragma once

#include "base/state_stream.h"

#include <stdatomic.h>

typedef struct {
    char phase[16];
    uint64_t step_index, step_count; // The steps that the phase has taken, and their limit or 0 if unknown.
    uint64_t total_step_count;       // The steps of all phases so far.
    double loss;                     // The latest training loss, or NaN.
} RunProgress;

typedef struct {
    Decoder resumed_state; // It is empty if the run starts from its beginning.
    double interval_seconds;
    // Delivers the field `progress` and, unless `transfer` is null, the `state` that it lists.
    void (*send_report)(void *context, StateTransfer *transfer, void *state);
    void *context;

    // checkpointer_start and checkpointer_update set these.
    double next_save_seconds, next_report_seconds;
    RunProgress progress;
    bool has_reported;
} Checkpointer;

void checkpointer_start(Checkpointer *checkpointer);
// Starts a `phase` that reports no steps, and counts it as one. `checkpointer` may be null.
void checkpointer_enter_phase(Checkpointer *checkpointer, const char *phase);

// A computation calls this between steps, where `state` determines the rest of it. It saves the state if the
// interval has elapsed or `*stop` is set, and returns false in the latter case. `checkpointer` and `stop` may
// be null.
bool checkpointer_update(Checkpointer *checkpointer, const atomic_bool *stop, const RunProgress *progress,
                         StateTransfer *transfer, void *state);
