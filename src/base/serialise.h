// Values as flat bytes, for files and messages: little-endian numbers and zero-terminated strings.
#pragma once

#include "base/arena.h"

#include <stdint.h>

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are copied in their memory representation");

typedef struct {
    const char *data;
    size_t size;
} Bytes;

// An empty encoder is `Encoder encoder = {.arena = arena}`.
typedef struct {
    Arena *arena;
    char *data;
    size_t size, capacity;
} Encoder;

// Reserves capacity for `size` more bytes, so that writing them reallocates nothing.
void encoder_reserve(Encoder *encoder, size_t size);
void encoder_write_raw(Encoder *encoder, const void *data, size_t size);
void encoder_write_integer(Encoder *encoder, uint64_t value);
void encoder_write_real(Encoder *encoder, double value);
void encoder_write_string(Encoder *encoder, const char *string);
void encoder_write_bytes(Encoder *encoder, Bytes bytes); // The size precedes the data.

static inline Bytes encoder_get_bytes(const Encoder *encoder) {
    return (Bytes){encoder->data, encoder->size};
}

// Reading past the end gives zeros and empty strings and sets `has_failed`, so one check at the end is
// enough. Decoded strings and bytes point into the source.
typedef struct {
    Bytes remaining;
    bool has_failed;
} Decoder;

Bytes decoder_read_raw(Decoder *decoder, size_t size);
uint64_t decoder_read_integer(Decoder *decoder);
double decoder_read_real(Decoder *decoder);
const char *decoder_read_string(Decoder *decoder);
Bytes decoder_read_bytes(Decoder *decoder);

// Returns whether more items follow, in a list that extends to the end of the source.
static inline bool decoder_has_more(const Decoder *decoder) {
    return !decoder->has_failed && decoder->remaining.size;
}
