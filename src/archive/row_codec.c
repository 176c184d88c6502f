#include "archive/row_codec.h"

#include "archive/array_codec.h"
#include "archive/columns.h"

// A row is a list of columns. Each is its name, then "r" and a real or "t" and a string.
// A column with an empty string is omitted.
Bytes row_encode(Arena *arena, const SummaryRow *row) {
    Encoder encoder = {.arena = arena};
    for (int column = 0; column < COLUMN_COUNT; column++) {
        Column info = column_get_info(column);
        if (info.is_measure) {
            encoder_write_string(&encoder, info.name);
            encoder_write_raw(&encoder, "r", 1);
            encoder_write_real(&encoder, row_get_number(row, column));
        } else if (*row_get_string(row, column)) {
            encoder_write_string(&encoder, info.name);
            encoder_write_raw(&encoder, "t", 1);
            encoder_write_string(&encoder, row_get_string(row, column));
        }
    }
    return encoder_get_bytes(&encoder);
}

bool row_decode(Arena *arena, const StringSet *columns, Bytes bytes, SummaryRow *row,
                const char **unknown_column) {
    Decoder decoder = {.remaining = bytes};
    *row = row_create_empty(arena);
    while (decoder_has_more(&decoder)) {
        const char *name = decoder_read_string(&decoder);
        bool is_measure = *decoder_read_raw(&decoder, 1).data == 'r';
        double measure = is_measure ? decoder_read_real(&decoder) : 0;
        const char *string = is_measure ? "" : decoder_read_string(&decoder);
        int column = (int)string_set_find(columns, name);
        if (column == COLUMN_COUNT) {
            *unknown_column = name;
            continue;
        }

        if (column_get_info(column).is_measure != is_measure)
            return false;
        if (is_measure)
            row_set_measure(row, column, measure);
        else if (!row_set_string(row, column, string))
            return false;
    }
    return !decoder.has_failed;
}

Bytes row_encode_with_arrays(Arena *arena, const SummaryRow *row, const ArrayList groups[ARRAY_GROUP_COUNT]) {
    Bytes encoded_row = row_encode(arena, row);
    size_t total_bytes = sizeof(uint64_t) + encoded_row.size;
    for (ArrayGroup group = 0; group < ARRAY_GROUP_COUNT; group++)
        total_bytes += sizeof(uint64_t) + array_list_get_encoded_bytes(groups[group]);
    Encoder encoder = {.arena = arena};
    encoder_reserve(&encoder, total_bytes);
    encoder_write_bytes(&encoder, encoded_row);
    for (ArrayGroup group = 0; group < ARRAY_GROUP_COUNT; group++) {
        encoder_write_integer(&encoder, array_list_get_encoded_bytes(groups[group]));
        array_list_append_encoded(&encoder, groups[group]);
    }
    return encoder_get_bytes(&encoder);
}

bool row_decode_with_arrays(Arena *arena, Bytes bytes, SummaryRow *row, Bytes groups[ARRAY_GROUP_COUNT]) {
    Decoder decoder = {.remaining = bytes};
    Bytes encoded_row = decoder_read_bytes(&decoder);
    for (ArrayGroup group = 0; group < ARRAY_GROUP_COUNT; group++)
        groups[group] = decoder_read_bytes(&decoder);
    StringSet columns = column_create_name_set(arena);
    const char *unknown_column = nullptr;
    return !decoder.has_failed && row_decode(arena, &columns, encoded_row, row, &unknown_column);
}
