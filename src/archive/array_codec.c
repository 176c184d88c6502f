// An array is its name, attribute name, attribute value, rank, shape and values.
#include "archive/array_codec.h"

#include <stdckdint.h>

size_t array_list_get_encoded_bytes(ArrayList arrays) {
    size_t size = 0;
    for (size_t i = 0; i < arrays.count; i++) {
        const Array *array = &arrays.items[i];
        size += strlen(array->name) + 3; // The three strings each have a terminator.
        size += (1 + (size_t)array->rank) * sizeof(uint64_t) + array_get_size(array) * sizeof(double);
        size += array->attribute_name ? strlen(array->attribute_name) + strlen(array->attribute_value) : 0;
    }
    return size;
}

void array_list_append_encoded(Encoder *encoder, ArrayList arrays) {
    for (size_t i = 0; i < arrays.count; i++) {
        const Array *array = &arrays.items[i];
        encoder_write_string(encoder, array->name);
        encoder_write_string(encoder, array->attribute_name ? array->attribute_name : "");
        encoder_write_string(encoder, array->attribute_name ? array->attribute_value : "");
        encoder_write_integer(encoder, (uint64_t)array->rank);
        for (int axis = 0; axis < array->rank; axis++)
            encoder_write_integer(encoder, array->shape[axis]);
        encoder_write_raw(encoder, array->values, array_get_size(array) * sizeof(double));
    }
}

Bytes array_list_encode(Arena *arena, ArrayList arrays) {
    Encoder encoder = {.arena = arena};
    encoder_reserve(&encoder, array_list_get_encoded_bytes(arrays));
    array_list_append_encoded(&encoder, arrays);
    return encoder_get_bytes(&encoder);
}

static bool decode_array(Arena *arena, Decoder *decoder, Array *array) {
    array->name = decoder_read_string(decoder);
    const char *attribute_name = decoder_read_string(decoder),
               *attribute_value = decoder_read_string(decoder);
    array->attribute_name = *attribute_name ? attribute_name : nullptr;
    array->attribute_value = *attribute_name ? attribute_value : nullptr;
    uint64_t rank = decoder_read_integer(decoder);
    if (rank > ARRAY_MAX_RANK)
        return false;
    array->rank = (int)rank;
    size_t size = sizeof(double);
    for (int axis = 0; axis < array->rank; axis++) {
        array->shape[axis] = decoder_read_integer(decoder);
        if (ckd_mul(&size, size, array->shape[axis]))
            return false;
    }
    Bytes values = decoder_read_raw(decoder, size);
    array->values = arena_copy(arena, values.data, values.size, 1);
    return !decoder->has_failed;
}

bool array_list_decode(Arena *arena, Bytes bytes, ArrayList *arrays) {
    Decoder decoder = {.remaining = bytes};
    *arrays = (ArrayList){};
    while (decoder_has_more(&decoder)) {
        Array *array = ARENA_PUSH(arena, arrays->items, arrays->count);
        if (!decode_array(arena, &decoder, array))
            return false;
    }
    return true;
}
