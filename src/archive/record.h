// The records of a journal and their encodings.
#pragma once

#include "archive/array_group.h"
#include "archive/sweep_source.h"
#include "archive/work_queue.h"
#include "base/serialise.h"

#include <stdint.h>

// Journals store these values. The comments give the content of the head.
typedef enum : uint64_t {
    RECORD_HEADER = 1,     // The format version and the archive's UUID. It starts every journal.
    RECORD_SWEEP = 2,      // A SweepSource.
    RECORD_WORK_QUEUE = 3, // A WorkQueue, which replaces the previous one.
    RECORD_START = 4,      // A run id and the Unix time.
    RECORD_RELEASE = 5,    // A run id.
    RECORD_GROUP = 6,      // The path of a dataset or of true orbits. The body has the arrays.
    RECORD_RUN = 7,        // A SummaryRow, from row_encode. The body has the arrays.
} RecordKind;

// The heads alone determine the summary, so a reader can skip the bodies.
typedef struct {
    RecordKind kind;
    Bytes head, body;
} Record;

Record record_encode_header(Arena *arena, const char *uuid);
Record record_encode_sweep(Arena *arena, const SweepSource *source);
Record record_encode_work_queue(Arena *arena, const WorkQueue *queue);
Record record_encode_start(Arena *arena, const char *id, double start_unix_seconds);
Record record_encode_release(Arena *arena, const char *id);
// `arrays` comes from array_list_encode, and is not copied.
Record record_encode_group(Arena *arena, const SummaryRow *row, ArrayGroup group, Bytes arrays);

// Each returns false if the head in `bytes` is malformed. Strings point into `bytes`.
bool record_decode_sweep(Bytes bytes, SweepSource *source);
bool record_decode_work_queue(Arena *arena, Bytes bytes, WorkQueue *queue);
