// Saves or restores the state of a computation. One function lists the fields for both directions.
#pragma once

#include "base/serialise.h"

// With `encoder` it saves, with `decoder` it restores, and with neither it only counts `size`.
typedef struct {
    Encoder *encoder;
    Decoder *decoder;
    size_t size; // The encoded bytes so far.
} StateStream;

typedef void StateTransfer(StateStream *stream, void *state);

// Copies `size` bytes between `data` and the stream. If the saved field has another size, `data` stays
// unchanged and the decoder fails.
void state_stream_transfer(StateStream *stream, void *data, size_t size);
#define STATE_TRANSFER_FIELD(stream, field) state_stream_transfer(stream, &(field), sizeof(field))

static inline void state_stream_transfer_reals(StateStream *stream, double *values, size_t count) {
    state_stream_transfer(stream, values, count * sizeof *values);
}

// Transfers a list that ARENA_PUSH grows. Restoring replaces it with one from `arena`.
void state_stream_transfer_list(StateStream *stream, Arena *arena, double **values, size_t *count);
