#include "archive/record.h"

#include "archive/format.h"
#include "archive/publishing.h"
#include "archive/row_codec.h"

#include <string.h>

Record record_encode_header(Arena *arena, const char *uuid) {
    Encoder head = {.arena = arena};
    encoder_write_integer(&head, FORMAT_VERSION);
    encoder_write_string(&head, uuid);
    return (Record){.kind = RECORD_HEADER, .head = encoder_get_bytes(&head)};
}

Record record_encode_sweep(Arena *arena, const SweepSource *source) {
    Encoder head = {.arena = arena};
    encoder_write_string(&head, source->command);
    encoder_write_string(&head, publishing_shorten_path(arena, source->file));
    encoder_write_string(&head, source->text);
    return (Record){.kind = RECORD_SWEEP, .head = encoder_get_bytes(&head)};
}

bool record_decode_sweep(Bytes bytes, SweepSource *source) {
    Decoder head = {.remaining = bytes};
    source->command = decoder_read_string(&head);
    source->file = decoder_read_string(&head);
    source->text = decoder_read_string(&head);
    return !head.has_failed;
}

Record record_encode_work_queue(Arena *arena, const WorkQueue *queue) {
    Encoder head = {.arena = arena};
    encoder_write_integer(&head, (uint64_t)queue->rank_count);
    encoder_write_real(&head, queue->estimated_seconds);
    encoder_write_real(&head, queue->measured_seconds);
    for (size_t i = 0; i < queue->count; i++) {
        encoder_write_raw(&head, queue->items[i].id.string, ID_LENGTH);
        encoder_write_real(&head, queue->items[i].estimated_seconds);
        encoder_write_integer(&head, (uint64_t)queue->items[i].unfinished_attempt_count);
    }
    return (Record){.kind = RECORD_WORK_QUEUE, .head = encoder_get_bytes(&head)};
}

bool record_decode_work_queue(Arena *arena, Bytes bytes, WorkQueue *queue) {
    Decoder head = {.remaining = bytes};
    *queue = (WorkQueue){.rank_count = (int64_t)decoder_read_integer(&head)};
    queue->estimated_seconds = decoder_read_real(&head);
    queue->measured_seconds = decoder_read_real(&head);
    while (decoder_has_more(&head)) {
        WorkItem *item = ARENA_PUSH(arena, queue->items, queue->count);
        Bytes id = decoder_read_raw(&head, ID_LENGTH);
        memcpy(item->id.string, id.data, id.size);
        item->estimated_seconds = decoder_read_real(&head);
        // Narrowing the count prevents an overflow in later increments.
        item->unfinished_attempt_count = (int32_t)decoder_read_integer(&head);
    }
    return !head.has_failed;
}

Record record_encode_start(Arena *arena, const char *id, double start_unix_seconds) {
    Encoder head = {.arena = arena};
    encoder_write_string(&head, id);
    encoder_write_real(&head, start_unix_seconds);
    return (Record){.kind = RECORD_START, .head = encoder_get_bytes(&head)};
}

Record record_encode_release(Arena *arena, const char *id) {
    Encoder head = {.arena = arena};
    encoder_write_string(&head, id);
    return (Record){.kind = RECORD_RELEASE, .head = encoder_get_bytes(&head)};
}

Record record_encode_group(Arena *arena, const SummaryRow *row, ArrayGroup group, Bytes arrays) {
    if (group == ARRAY_GROUP_RUN) {
        SummaryRow stored_row = publishing_shorten_row(arena, row);
        return (Record){.kind = RECORD_RUN, .head = row_encode(arena, &stored_row), .body = arrays};
    }
    const char *path = array_group_format_path(arena, row, group);
    return (Record){.kind = RECORD_GROUP, .head = {path, strlen(path) + 1}, .body = arrays};
}
