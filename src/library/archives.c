// Opens archives, and selects their runs.
#include "archive/missing_validation.h"
#include "base/build_info.h"
#include "library/api_guard.h"
#include "library/archive_handle.h"
#include "query/factors.h"

const char *symsweep_version() {
    return build_version;
}

typedef struct {
    const char *path;
    symsweep_archive *handle;
} OpenArchiveContext;

static bool open_archive(void *argument, Error *error) {
    OpenArchiveContext *context = argument;
    Arena arena = {};
    symsweep_archive *handle = context->handle = ARENA_NEW(&arena, symsweep_archive, 1);
    handle->arena = arena;
    handle->archive = archive_open(&handle->arena, context->path, error);
    if (!handle->archive)
        return false;
    handle->summary = archive_get_summary(handle->archive);
    StringList names =
        selection_find_constant_names(&handle->arena, selection_create(&handle->arena, handle->summary));
    for (size_t i = 0; i < names.count; i++)
        names.items[i] = arena_printf(&handle->arena, CONSTANT_FACTOR_PREFIX "%s", names.items[i]);
    handle->constant_columns = names;
    return true;
}

symsweep_archive *symsweep_archive_open(const char *path, symsweep_error *error) {
    OpenArchiveContext context = {.path = path};
    if (api_guard_call_locked(open_archive, &context, error))
        return context.handle;
    symsweep_archive_close(context.handle);
    return nullptr;
}

static bool close_archive(void *archive, Error *) {
    archive_close(archive);
    return true;
}

void symsweep_archive_close(symsweep_archive *archive) {
    if (!archive)
        return;
    if (archive->archive)
        api_guard_call_locked(close_archive, archive->archive, nullptr);
    api_free_handle_arena(archive->arena);
}

size_t symsweep_run_count(const symsweep_archive *archive) {
    return archive->summary.count;
}

typedef struct {
    const Archive *archive;
    Selection selection;
} ValidationContext;

static bool complete_validation(void *argument, Error *error) {
    const ValidationContext *context = argument;
    return archive_complete_validation(context->archive, context->selection.rows, context->selection.count,
                                       error);
}

bool archive_handle_complete_validation(const symsweep_archive *archive, Selection selection, Error *error) {
    symsweep_error cause;
    return api_guard_call_locked(complete_validation, &(ValidationContext){archive->archive, selection},
                                 &cause) ||
           error_set_failure(error, "%s", cause.message);
}

const char *symsweep_archive_warning(const symsweep_archive *archive) {
    return archive->summary.warning;
}

bool archive_handle_validate_range(const symsweep_archive *archive, size_t first_index, size_t count,
                                   Error *error) {
    size_t run_count = archive->summary.count;
    return (first_index <= run_count && count <= run_count - first_index) ||
           error_set_input(error, "%zu runs from index %zu were requested, but the archive has %zu", count,
                           first_index, run_count);
}

typedef struct {
    Arena arena;
    Summary summary;
    const char *const *filters;
    size_t *run_indices;
    size_t *count;
} SelectContext;

static bool select_runs(void *argument, Error *error) {
    SelectContext *context = argument;
    size_t filter_count = 0;
    while (context->filters && context->filters[filter_count])
        filter_count++;
    Selection selection;
    if (!filter_select_runs(&context->arena, context->summary, context->filters, filter_count, &selection,
                            error))
        return false;
    *context->count = selection.count;
    for (size_t i = 0; i < selection.count; i++)
        context->run_indices[i] = (size_t)(selection.rows[i] - context->summary.rows);
    return true;
}

bool symsweep_select(const symsweep_archive *archive, const char *const *filters, size_t *runs, size_t *count,
                     symsweep_error *error) {
    SelectContext context = {
        .summary = archive->summary, .filters = filters, .run_indices = runs, .count = count};
    bool ok = api_guard_call(select_runs, &context, error);
    arena_free(&context.arena);
    return ok;
}
