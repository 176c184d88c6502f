// A model keeps the whole run that it came from. This file reads its columns and writes it as an archive.
#include "archive/columns.h"
#include "archive/writer.h"
#include "base/strings.h"
#include "library/api_guard.h"
#include "library/evaluator_pool.h"
#include "query/filter.h"

#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

const char *symsweep_get_metric_name(size_t index) {
    return index < METRIC_COUNT ? metric_table[index].name : nullptr;
}

const char *symsweep_model_get_text(const symsweep_model *model, const char *column) {
    for (int index = 0; index < COLUMN_COUNT; index++)
        if (string_equals(column_get_info(index).name, column) && !column_get_info(index).is_measure)
            return row_get_string(&model->row, index);
    return nullptr;
}

double symsweep_model_get_metric(const symsweep_model *model, size_t index) {
    return index < METRIC_COUNT ? model->row.metrics[index] : NAN;
}

typedef struct {
    Arena arena;
    const symsweep_model *model;
    const char *path;
    ArchiveWriter *writer;
} SaveContext;

static void discard_message(const char *, ...) {}

static bool open_writer(SaveContext *context, Error *error) {
    static const atomic_bool never_stopped;
    static const TaskControl control = {.stop = &never_stopped, .log_message = discard_message};
    if (context->writer)
        writer_close(context->writer);
    context->writer = nullptr;
    context->writer = writer_open(&context->arena, context->path, &control, error);
    return context->writer != nullptr;
}

// The new run is stored before the old one is removed, so an interruption loses neither.
static bool save_model(void *argument, Error *error) {
    SaveContext *context = argument;
    const symsweep_model *model = context->model;
    if (model->settings.shape.is_resized)
        return error_set_input(error,
                               "a resized model is no run; save the original, and resize it after loading");
    struct stat file_status;
    if (lstat(context->path, &file_status) == 0 && S_ISREG(file_status.st_mode) && !file_status.st_size)
        unlink(context->path); // An empty file, as from mkstemp, is not yet an archive.
    if (!open_writer(context, error))
        return false;
    const Archive *archive = writer_get_archive(context->writer);
    size_t stored_count = archive_get_summary(archive).count;
    if (stored_count > 1 || work_queue_compute_progress(archive_get_work_queue(archive), false).waiting_count)
        return error_set_input(error,
                               "%s holds a sweep (%zu runs), which saving would replace; choose another path",
                               context->path, stored_count);
    if (!writer_add_run(context->writer, &model->row, model->groups, error) ||
        !writer_compact(context->writer, nullptr, error))
        return false;
    if (!stored_count)
        return true;
    if (!open_writer(context, error))
        return false;
    Summary summary = archive_get_summary(writer_get_archive(context->writer));
    const SummaryRow *old_row = &summary.rows[string_equals(summary.rows[0].id, model->row.id)];
    return summary.count == 1 || writer_remove_runs(context->writer, &old_row, 1, error);
}

static bool close_writer(void *writer, Error *) {
    writer_close(writer);
    return true;
}

bool symsweep_model_save(const symsweep_model *model, const char *path, symsweep_error *error) {
    SaveContext context = {.model = model, .path = path};
    bool ok = api_guard_call_locked(save_model, &context, error);
    if (context.writer)
        api_guard_call_locked(close_writer, context.writer, nullptr);
    arena_free(&context.arena);
    return ok;
}
