#include "readers/array_file.h"

#include "readers/cells.h"

#include <math.h>

static constexpr double MAX_ARRAY_VALUES = 5e8;
static constexpr int64_t MAX_EXACT_INTEGER = (int64_t)1 << 53;

bool array_file_validate_size(const Array *array, Error *error) {
    double size = 1;
    for (int axis = 0; axis < array->rank; axis++)
        size *= (double)array->shape[axis];
    return (size > 0 && size <= MAX_ARRAY_VALUES) ||
           error_set_input(error, "'%s' must hold from 1 to %.0f numbers", cell_escape(array->name).string,
                           MAX_ARRAY_VALUES);
}

static int64_t get_integer(const Array *array, size_t index) {
    int64_t integer = 0;
    memcpy(&integer, &array->values[index], sizeof integer);
    return integer;
}

void array_file_convert_integers(Array *array) {
    size_t size = array_get_size(array);
    int64_t origin = 0;
    for (size_t i = 0; i < size && origin == 0; i++)
        origin = get_integer(array, i) > MAX_EXACT_INTEGER ? get_integer(array, i) : 0;
    for (size_t i = 0; i < size; i++) {
        int64_t integer = get_integer(array, i);
        // The minimum is NumPy's NaT.
        array->values[i] = integer == INT64_MIN
                               ? NAN
                               : (double)(integer > MAX_EXACT_INTEGER / 2 ? integer - origin : integer);
    }
}

size_t stored_array_get_stride(const StoredArray *stored, int axis) {
    size_t stride = 1;
    for (int other = 0; other < stored->array.rank; other++)
        if (stored->is_column_major ? other < axis : other > axis)
            stride *= stored->array.shape[other];
    return stride;
}

const char *stored_array_format(Arena *arena, const StoredArray *stored) {
    const char *shape = "";
    for (int axis = 0; axis < stored->array.rank; axis++)
        shape = arena_printf(arena, "%s%s%zu", shape, axis ? ", " : "", stored->array.shape[axis]);
    return arena_printf(arena, "'%s' [%s]", cell_escape(stored->array.name).string, shape);
}
