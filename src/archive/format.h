// The version of the archive and journal formats. docs/archive.md describes both.
#pragma once

#include "base/error.h"

#include <inttypes.h>

constexpr int FORMAT_VERSION = 1;

// Reports that the file at `path` has a `version` above FORMAT_VERSION. Returns false.
static inline bool error_set_newer_format(Error *error, const char *path, uint64_t version) {
    return error_set_input(
        error,
        "%s has format version %" PRIu64
        " and needs a newer symsweep (this one supports version %d); the file was not modified",
        path, version, FORMAT_VERSION);
}
