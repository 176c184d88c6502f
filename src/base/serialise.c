#include "base/serialise.h"

#include <string.h>

static constexpr size_t EXTRA_BYTES = 1024;

void encoder_reserve(Encoder *encoder, size_t size) {
    if (encoder->data && size <= encoder->capacity - encoder->size)
        return;
    encoder->capacity = 2 * encoder->size + size + EXTRA_BYTES;
    char *new_data = ARENA_NEW(encoder->arena, char, encoder->capacity);
    encoder->data = encoder->data ? memcpy(new_data, encoder->data, encoder->size) : new_data;
}

void encoder_write_raw(Encoder *encoder, const void *data, size_t size) {
    encoder_reserve(encoder, size);
    if (size)
        memcpy(encoder->data + encoder->size, data, size);
    encoder->size += size;
}

void encoder_write_integer(Encoder *encoder, uint64_t value) {
    encoder_write_raw(encoder, &value, sizeof value);
}

void encoder_write_real(Encoder *encoder, double value) {
    encoder_write_raw(encoder, &value, sizeof value);
}

void encoder_write_string(Encoder *encoder, const char *string) {
    encoder_write_raw(encoder, string, strlen(string) + 1);
}

void encoder_write_bytes(Encoder *encoder, Bytes bytes) {
    encoder_write_integer(encoder, bytes.size);
    encoder_write_raw(encoder, bytes.data, bytes.size);
}

Bytes decoder_read_raw(Decoder *decoder, size_t size) {
    decoder->has_failed |= size > decoder->remaining.size;
    if (decoder->has_failed || !size)
        return (Bytes){"", 0};
    Bytes bytes = {decoder->remaining.data, size};
    decoder->remaining = (Bytes){bytes.data + size, decoder->remaining.size - size};
    return bytes;
}

static void read_value(Decoder *decoder, void *value, size_t size) {
    Bytes bytes = decoder_read_raw(decoder, size);
    memcpy(value, bytes.data, bytes.size);
}

uint64_t decoder_read_integer(Decoder *decoder) {
    uint64_t value = 0;
    read_value(decoder, &value, sizeof value);
    return value;
}

double decoder_read_real(Decoder *decoder) {
    double value = 0;
    read_value(decoder, &value, sizeof value);
    return value;
}

const char *decoder_read_string(Decoder *decoder) {
    size_t length = decoder->remaining.size ? strnlen(decoder->remaining.data, decoder->remaining.size) : 0;
    return decoder_read_raw(decoder, length + 1).data;
}

Bytes decoder_read_bytes(Decoder *decoder) {
    return decoder_read_raw(decoder, decoder_read_integer(decoder));
}
