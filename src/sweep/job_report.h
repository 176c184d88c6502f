// What a job sends while it runs: a ReportHeader, followed in a checkpoint by the content that it names.
#pragma once

#include "base/checkpointer.h"

#include <string.h>

typedef enum : uint64_t {
    REPORT_PROGRESS,       // It has no content.
    REPORT_TRAINING_STATE, // The content is that of a StateStream.
    REPORT_TRAINED_ARRAYS, // Only the evaluation remains. The content is from array_list_encode.
} ReportKind;

typedef struct {
    ReportKind kind;
    RunProgress progress;
    double seconds, cpu_seconds; // These include the earlier attempts that the run continues.
} ReportHeader;

// Reads the header of a report. An empty `decoder` gives zeros.
static inline ReportHeader job_report_decode_header(Decoder *decoder) {
    ReportHeader header = {};
    Bytes bytes = decoder_read_raw(decoder, sizeof header);
    memcpy(&header, bytes.data, bytes.size);
    return header;
}

static inline bool job_report_is_checkpoint(Bytes report) {
    return job_report_decode_header(&(Decoder){.remaining = report}).kind != REPORT_PROGRESS;
}

typedef struct {
    const atomic_bool *stop;
    // Takes ownership of `arena`, which holds `report`.
    void (*send_report)(void *context, Arena arena, Bytes report);
    void *context;
} JobControl;
