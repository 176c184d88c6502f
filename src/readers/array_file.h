// The interface between an array format and the layouts that all such formats share.
#pragma once

#include "base/array.h"
#include "base/strings.h"

#include <stdint.h>

typedef struct {
    Array array;          // Its shape is as the program that wrote it shows it.
    bool is_column_major; // The first axis varies fastest, as in Fortran and MATLAB.
} StoredArray;

// The named arrays of an open file.
typedef struct {
    StringList names;
    void *context;
    // Reads the array `stored->array.name`. It calls array_file_validate_size before it allocates the values.
    bool (*read_array)(void *context, Arena *arena, StoredArray *stored, Error *error);
} ArrayFile;

[[nodiscard]] bool array_file_validate_size(const Array *array, Error *error);
// Converts values that hold the bits of int64_t to doubles. Integers beyond 2^53 can only be a clock, such as
// nanoseconds since 1970, so the first of them is subtracted from the others before they are rounded.
void array_file_convert_integers(Array *array);

// Returns the distance between consecutive entries along `axis`, in values.
size_t stored_array_get_stride(const StoredArray *stored, int axis);
// Returns a description such as "'x' [6, 48, 2]".
const char *stored_array_format(Arena *arena, const StoredArray *stored);
