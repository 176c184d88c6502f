// A merge appends to the output's journal and then compacts it, so it is as safe to interrupt as a sweep.
#include "archive/merge.h"

#include "archive/archive_internal.h"
#include "archive/missing_parts.h"
#include "archive/writer.h"
#include "io/files.h"

#include <xxhash.h>

typedef struct {
    const char *archive_name;
    int precedence; // The lower value is preferred.
    bool has_failed;
    uint64_t digest;
} MergeCandidate;

typedef struct {
    Arena *arena;
    const char *const *source_paths;
    size_t source_count;
    const char *output_path;
    int output_precedence;
    const TaskControl *control;
    MergeReport *report;
    ArchiveWriter *writer;

    // Sources are opened one at a time, since a job array can produce more than the file descriptor limit.
    Arena source_arena, scratch;
    Archive *source;

    StringSet added_ids;
    MergeCandidate *added_runs; // It is indexed like `added_ids`.
    WorkQueue queue;
} MergeContext;

static void close_source(MergeContext *merge) {
    archive_close(merge->source);
    merge->source = nullptr;
    arena_free(&merge->source_arena);
}

static bool open_source(MergeContext *merge, const char *name, Error *error) {
    close_source(merge);
    merge->source = archive_open(&merge->source_arena, name, error);
    return merge->source && archive_validate_writable(merge->source, error) &&
           archive_validate_complete(merge->source, error);
}

static MergeCandidate describe_candidate(const char *archive_name, int precedence, const SummaryRow *row,
                                         Bytes arrays) {
    // A later sweep can change the name and the rollout keys of a run without changing its id.
    const char *const labels[] = {row->key_values[KEY_NAME], row->true_orbits};
    uint64_t digest = XXH3_64bits_withSeed(arrays.data, arrays.size, row->status);
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        digest = XXH3_64bits_withSeed(labels[i], strlen(labels[i]), digest);
    return (MergeCandidate){.archive_name = archive_name,
                            .precedence = precedence,
                            .has_failed = row->status == RUN_FAILED,
                            .digest = digest};
}

// Sets `candidate->archive_name` to null if the output has no run with this `id` yet.
static bool find_current_copy(MergeContext *merge, const char *id, MergeCandidate *candidate, Error *error) {
    size_t index = string_set_find(&merge->added_ids, id);
    bool was_added = index < merge->added_ids.count;
    const Archive *output = writer_get_archive(merge->writer);
    const SummaryRow *row = archive_find_run(output, id);
    *candidate = was_added ? merge->added_runs[index] : (MergeCandidate){};
    if (was_added || !row)
        return true;
    Bytes arrays;
    if (!archive_read_encoded(output, &merge->scratch, row, ARRAY_GROUP_RUN, &arrays, error))
        return false;
    *candidate = describe_candidate(merge->output_path, merge->output_precedence, row, arrays);
    return true;
}

static bool should_replace(MergeContext *merge, const char *id, MergeCandidate candidate,
                           MergeCandidate current) {
    if (!current.archive_name)
        return true;
    if (candidate.digest == current.digest)
        return false;
    bool is_preferred = candidate.has_failed == current.has_failed ? candidate.precedence < current.precedence
                                                                   : current.has_failed;
    merge->report->differing_count++;
    merge->control->log_message("run %s differs between %s and %s; keeping that of %s", id,
                                current.archive_name, candidate.archive_name,
                                is_preferred ? candidate.archive_name : current.archive_name);
    return is_preferred;
}

static bool merge_run(MergeContext *merge, int source_index, const SummaryRow *row, Error *error) {
    Bytes groups[ARRAY_GROUP_COUNT] = {};
    MergeCandidate current;
    if (!archive_read_encoded(merge->source, &merge->scratch, row, ARRAY_GROUP_RUN, &groups[ARRAY_GROUP_RUN],
                              error) ||
        !find_current_copy(merge, row->id, &current, error))
        return false;
    MergeCandidate candidate =
        describe_candidate(merge->source_paths[source_index], source_index, row, groups[ARRAY_GROUP_RUN]);
    if (!should_replace(merge, row->id, candidate, current))
        return true;
    for (ArrayGroup group = ARRAY_GROUP_DATASET; group < ARRAY_GROUP_COUNT; group++)
        if (!writer_has_group(merge->writer, row, group) &&
            !archive_read_encoded(merge->source, &merge->scratch, row, group, &groups[group], error))
            return false;
    size_t count = merge->added_ids.count, index = string_set_add(merge->arena, &merge->added_ids, row->id);
    if (index == count)
        merge->added_runs = arena_grow(merge->arena, merge->added_runs, count, sizeof candidate);
    merge->added_runs[index] = candidate;
    merge->report->added_count += !current.archive_name;
    return writer_add_run(merge->writer, row, groups, error);
}

static void append_work_queue(MergeContext *merge, const WorkQueue *other) {
    WorkQueue *queue = &merge->queue;
    for (size_t i = 0; i < other->count; i++)
        if (!other->items[i].has_ended)
            *ARENA_PUSH(merge->arena, queue->items, queue->count) = other->items[i];
    queue->rank_count = other->rank_count > queue->rank_count ? other->rank_count : queue->rank_count;
    queue->estimated_seconds += other->estimated_seconds;
    queue->measured_seconds += other->measured_seconds;
}

// Writes the union of the work queues, without the runs for which the output now has a result.
static bool write_work_queue(MergeContext *merge, Error *error) {
    WorkQueue *queue = &merge->queue;
    work_queue_sort(queue);
    size_t count = 0;
    for (size_t i = 0; i < queue->count; i++) {
        const char *id = queue->items[i].id.string;
        MergeCandidate current;
        if (!find_current_copy(merge, id, &current, error))
            return false;
        arena_free(&merge->scratch);
        if ((!current.archive_name || current.has_failed) &&
            !(count && string_equals(queue->items[count - 1].id.string, id)))
            queue->items[count++] = queue->items[i];
    }
    queue->count = count;
    return writer_append(merge->writer, record_encode_work_queue(&merge->scratch, queue), error);
}

static bool merge_source(MergeContext *merge, int source_index, Error *error) {
    if (!open_source(merge, merge->source_paths[source_index], error))
        return false;
    const Archive *archive = merge->source;
    if (archive->summary.warning)
        merge->control->log_message("%s", archive->summary.warning);
    append_work_queue(merge, &archive->work_queue);
    for (size_t i = 0; i < archive->sweeps.count; i++)
        if (!writer_append(merge->writer, record_encode_sweep(&merge->scratch, &archive->sweeps.items[i]),
                           error))
            return false;
    for (size_t i = 0; i < archive->summary.count; i++) {
        if (*merge->control->stop)
            return error_set_failure(error, "the merge was stopped");
        if (!merge_run(merge, source_index, &archive->summary.rows[i], error))
            return false;
        arena_free(&merge->scratch);
    }
    return true;
}

static bool merge_sources(void *context, Error *error) {
    MergeContext *merge = context;
    const char *output = path_resolve(merge->arena, merge->output_path);
    bool *is_output = ARENA_NEW(merge->arena, bool, merge->source_count), has_other_sources = false;
    for (int source_index = (int)merge->source_count - 1; source_index >= 0; source_index--) {
        if (!open_source(merge, merge->source_paths[source_index], error))
            return false;
        is_output[source_index] = output && string_equals(merge->source->path, output);
        merge->output_precedence = is_output[source_index] ? source_index : merge->output_precedence;
        has_other_sources |= !is_output[source_index];
    }
    close_source(merge);
    merge->writer = writer_open(merge->arena, merge->output_path, merge->control, error);
    if (!merge->writer || !archive_validate_complete(writer_get_archive(merge->writer), error))
        return false;
    append_work_queue(merge, archive_get_work_queue(writer_get_archive(merge->writer)));
    for (int source_index = 0; source_index < (int)merge->source_count; source_index++)
        if (!is_output[source_index] && !merge_source(merge, source_index, error))
            return false;
    close_source(merge);
    if ((has_other_sources && !write_work_queue(merge, error)) ||
        !writer_compact(merge->writer, merge->control->stop, error))
        return false;
    const Archive *merged = writer_get_archive(merge->writer);
    merge->report->run_count = merged->summary.count;
    merge->report->waiting_count = work_queue_compute_progress(&merged->work_queue, false).waiting_count;
    return true;
}

bool archive_merge(Arena *arena, const char *const *source_paths, size_t source_count,
                   const char *output_path, const TaskControl *control, MergeReport *report, Error *error) {
    *report = (MergeReport){};
    MergeContext merge = {
        .arena = arena,
        .source_paths = source_paths,
        .source_count = source_count,
        .output_path = output_path,
        .output_precedence = -1,
        .control = control,
        .report = report,
    };
    bool ok = arena_run_guarded(merge_sources, &merge, error);
    close_source(&merge);
    arena_free(&merge.scratch);
    if (merge.writer)
        writer_close(merge.writer);
    return ok;
}
