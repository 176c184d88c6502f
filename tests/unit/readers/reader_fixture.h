// A temporary input file and the assertions on reading it, for the tests of src/readers.
#pragma once

#include "unit/assertions.h"

#include "base/name_table.h"
#include "data/recording.h"
#include "readers/registry.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static Arena test_arena;
static int input_descriptor;
static char input_path[32];

// The file is in memory, since the fuzz tests rewrite it thousands of times.
static inline int create_input_file(void **) {
    input_descriptor = memfd_create("input", 0);
    snprintf(input_path, sizeof input_path, "/proc/self/fd/%d", input_descriptor);
    return input_descriptor < 0;
}

static inline int remove_input_file(void **) {
    arena_free(&test_arena);
    return close(input_descriptor);
}

static inline void write_input(const void *bytes, size_t size) {
    FILE *file = fopen(input_path, "wb");
    assert_true(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
}

static inline void write_text(const char *text) {
    write_input(text, strlen(text));
}

// Returns null on an error. `spec` needs no path.
static inline const Recording *try_read_recording(Arena *arena, ReaderSpec spec, Observations *observations,
                                                  Error *error) {
    spec.path = input_path;
    return observations_read(arena, &spec, observations, error)
               ? recording_create_from_observations(arena, observations, error)
               : nullptr;
}

static inline const Recording *read_recording(ReaderSpec spec) {
    Error error = {};
    const Recording *recording = try_read_recording(&test_arena, spec, &(Observations){}, &error);
    if (!recording) {
        fail_msg("%s", error.message);
        abort(); // cmocka does not declare that fail_msg never returns.
    }
    return recording;
}

static inline const char *read_summary(ReaderSpec spec) {
    Observations observations = {};
    assert_non_null(try_read_recording(&test_arena, spec, &observations, &(Error){}));
    return string_join(&test_arena, observations.summary_lines.items, observations.summary_lines.count, "\n");
}

static inline void assert_input_error(ReaderSpec spec, const char *expected) {
    Error error = {};
    if (try_read_recording(&test_arena, spec, &(Observations){}, &error))
        fail_msg("expected an error that contains '%s'", expected);
    assert_int_equal(error.kind, ERROR_INPUT);
    assert_contains(error.message, expected);
}

// Returns a .npy file of version 1 with the dictionary `header` and the `data_size` bytes of `data`.
static inline const char *encode_npy(const char *header, const void *data, size_t data_size, size_t *size) {
    size_t header_size = strlen(header);
    *size = 10 + header_size + data_size;
    char *bytes = ARENA_NEW(&test_arena, char, *size);
    char *end = mempcpy(
        bytes, (unsigned char[]){0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, (unsigned char)header_size, 0}, 10);
    memcpy(mempcpy(end, header, header_size), data, data_size);
    return bytes;
}
