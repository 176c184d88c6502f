#include "base/state_stream.h"

#include <string.h>

void state_stream_transfer(StateStream *stream, void *data, size_t size) {
    stream->size += sizeof(uint64_t) + size;
    if (stream->encoder)
        encoder_write_bytes(stream->encoder, (Bytes){data, size});
    if (!stream->decoder)
        return;
    Bytes field = decoder_read_bytes(stream->decoder);
    stream->decoder->has_failed |= field.size != size;
    if (!stream->decoder->has_failed && size)
        memcpy(data, field.data, size);
}

void state_stream_transfer_list(StateStream *stream, Arena *arena, double **values, size_t *count) {
    if (!stream->decoder) {
        state_stream_transfer_reals(stream, *values, *count);
        return;
    }
    Bytes field = decoder_read_bytes(stream->decoder);
    *values = nullptr;
    *count = 0;
    for (size_t offset = 0; offset + sizeof(double) <= field.size; offset += sizeof(double))
        memcpy(ARENA_PUSH(arena, *values, *count), field.data + offset, sizeof(double));
}
