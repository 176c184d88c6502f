// Reads a run's stored arrays.
#include "library/api_guard.h"
#include "library/archive_handle.h"

static_assert((ArrayGroup)SYMSWEEP_RUN == ARRAY_GROUP_RUN &&
                  (ArrayGroup)SYMSWEEP_DATASET == ARRAY_GROUP_DATASET &&
                  (ArrayGroup)SYMSWEEP_TRUE_ORBITS == ARRAY_GROUP_TRUE_ORBITS,
              "symsweep_part is cast to ArrayGroup");

typedef struct {
    symsweep_arrays arrays; // The caller receives a pointer to this first member.
    Arena arena;
} ArraysHandle;

typedef struct {
    Arena arena; // On success, `handle` takes ownership of this.
    const symsweep_archive *archive;
    size_t run_index;
    symsweep_part part;
    ArraysHandle *handle;
} ReadArraysContext;

static bool read_arrays(void *argument, Error *error) {
    ReadArraysContext *context = argument;
    const symsweep_archive *archive = context->archive;
    if ((unsigned)context->part >= ARRAY_GROUP_COUNT)
        return error_set_input(error, "part %d is not a symsweep_part", (int)context->part);
    ArrayList arrays;
    if (!archive_handle_validate_range(archive, context->run_index, 1, error) ||
        !archive_read_arrays(archive->archive, &context->arena, &archive->summary.rows[context->run_index],
                             (ArrayGroup)context->part, &arrays, error))
        return false;
    symsweep_array *items = ARENA_NEW(&context->arena, symsweep_array, arrays.count);
    for (size_t i = 0; i < arrays.count; i++) {
        const Array *array = &arrays.items[i];
        items[i] = (symsweep_array){.name = array->name,
                                    .rank = array->rank,
                                    .shape = {array->shape[0], array->shape[1], array->shape[2]},
                                    .values = array->values,
                                    .attribute = array->attribute_name,
                                    .attribute_text = array->attribute_value};
    }
    context->handle = ARENA_NEW(&context->arena, ArraysHandle, 1);
    *context->handle = (ArraysHandle){.arrays = {items, arrays.count}, .arena = context->arena};
    return true;
}

symsweep_arrays *symsweep_arrays_read(const symsweep_archive *archive, size_t run, symsweep_part part,
                                      symsweep_error *error) {
    ReadArraysContext context = {.archive = archive, .run_index = run, .part = part};
    if (api_guard_call_locked(read_arrays, &context, error))
        return &context.handle->arrays;
    arena_free(&context.arena);
    return nullptr;
}

void symsweep_arrays_free(symsweep_arrays *arrays) {
    if (arrays)
        api_free_handle_arena(((ArraysHandle *)arrays)->arena);
}
