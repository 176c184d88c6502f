#include "plan/input_files.h"

#include "base/number.h"
#include "base/strings.h"
#include "data/recording_summary.h"
#include "readers/registry.h"
#include "readers/text_reader.h"

#include <stdlib.h>
#include <sys/stat.h>

static constexpr int MAX_COMMAS_IN_PATH = 16;

Attachment *input_files_get_attachment(InputFiles *files, const char *path, const char *options) {
    Arena scratch = {};
    size_t index =
        string_set_add(files->arena, &files->cache_keys, arena_printf(&scratch, "%s\n%s", path, options));
    arena_free(&scratch);
    if (index == files->attachments.count)
        return ARENA_PUSH(files->arena, files->attachments.items, files->attachments.count);
    return &files->attachments.items[index];
}

// Returns null on an error, which names the file.
static const Recording *read_recording(InputFiles *files, const char *const *key_values, Error *error) {
    Arena scratch = {};
    ReaderSpec spec = {.path = key_values[KEY_DATA],
                       .columns = key_values[KEY_COLUMNS],
                       .axes = key_values[KEY_AXES],
                       .step = key_values_get_number(key_values, KEY_TIME)};
    Observations observations = {};
    const Recording *recording = nullptr;
    if (observations_read(&scratch, &spec, &observations, error)) {
        observations.angles = key_values[KEY_ANGLES];
        recording = recording_create_from_observations(files->arena, &observations, error);
    }
    if (recording)
        string_set_add(files->arena, &files->summaries,
                       recording_format_summary(&scratch, spec.path, recording, observations.summary_lines));
    else
        error_add_context(error, "%s", spec.path);
    arena_free(&scratch);
    return recording;
}

const Recording *input_files_read_recording(InputFiles *files, const char **key_values, Error *error) {
    Arena scratch = {};
    const char *options[] = {key_values[KEY_COLUMNS], key_values[KEY_AXES], key_values[KEY_ANGLES],
                             key_values[KEY_TIME]};
    Attachment *attachment = input_files_get_attachment(
        files, key_values[KEY_DATA], string_join(&scratch, options, COUNT_OF(options), "\n"));
    arena_free(&scratch);
    if (!attachment->bytes) {
        const Recording *recording = read_recording(files, key_values, error);
        if (!recording)
            return nullptr;
        *attachment = (Attachment){.hash = id_hash_bytes(recording->hash, strlen(recording->hash)),
                                   .size = recording_get_bytes(recording),
                                   .bytes = recording};
    }
    key_values[KEY_DATA_HASH] = attachment->hash.string;
    return attachment->bytes;
}

static bool is_existing_file(const char *start, const char *end) {
    Arena scratch = {};
    struct stat status;
    bool exists = stat(reader_expand_path(&scratch, string_trim(&scratch, start, (size_t)(end - start))),
                       &status) == 0 &&
                  !S_ISDIR(status.st_mode);
    arena_free(&scratch);
    return exists;
}

static const char *find_comma_outside_braces(const char *start) {
    const char *cursor = start;
    for (size_t depth = 0; *cursor && (depth || *cursor != ','); cursor++)
        depth = *cursor == '{' ? depth + 1 : depth && *cursor == '}' ? depth - 1 : depth;
    return cursor;
}

void input_files_mark_existing_paths(const Axis *axis) {
    for (AxisValue *item = axis->items; item < axis->items + axis->count; item++)
        item->is_literal =
            strchr(item->string, '{') && is_existing_file(item->string, strchr(item->string, 0));
}

// A path ends at the first comma before which it names a file, or else at its first comma outside braces.
void input_files_split_paths(Arena *arena, const char *list, Axis *axis) {
    axis->count = 0;
    for (const char *start = list, *end = nullptr; !end || *end; start = end + 1) {
        end = find_comma_outside_braces(start);
        const char *candidate_end = end;
        for (int i = 0; i < MAX_COMMAS_IN_PATH && *candidate_end && !is_existing_file(start, candidate_end);
             i++)
            candidate_end = strchrnul(candidate_end + 1, ',');
        if (candidate_end != end && is_existing_file(start, candidate_end))
            end = candidate_end;
        *ARENA_PUSH(arena, axis->items, axis->count) =
            (AxisValue){.string = string_trim(arena, start, (size_t)(end - start))};
    }
}

bool input_files_read_starts(InputFiles *files, int dimension, const char **key_values, Error *error) {
    const char *path = key_values[KEY_ROLLOUT_FROM];
    if (!*path || name_table_find(NAME_TABLE(rollout_start_names), path) >= 0)
        return true;
    size_t state_bytes = (size_t)dimension * sizeof(double);
    Attachment *attachment = input_files_get_attachment(files, path, number_format(dimension).string);
    if (!attachment->bytes) {
        double *states = nullptr;
        size_t state_count = 0;
        if (!states_read(files->arena, path, dimension, &states, &state_count, error))
            return error_add_context(error, "neither sublevel, test nor a file of states");
        *attachment = (Attachment){.hash = id_hash_bytes(states, state_count * state_bytes),
                                   .size = state_count * state_bytes,
                                   .bytes = states};
    }
    key_values[KEY_STARTS_HASH] = attachment->hash.string;
    size_t orbit_count = attachment->size / state_bytes;
    if (!*key_values[KEY_ROLLOUT_ORBITS] ||
        strtoull(key_values[KEY_ROLLOUT_ORBITS], nullptr, 10) > orbit_count)
        key_values[KEY_ROLLOUT_ORBITS] = string_format_number(files->arena, (double)orbit_count);
    return true;
}
