#include "archive/checkpoint_files.h"

#include "io/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

// Increment it when the fields of any saved state change.
static constexpr uint64_t CHECKPOINT_FORMAT_VERSION = 3;
static constexpr char CHECKPOINT_PREFIX[] = "run-";
static constexpr char PROGRESS_NAME[] = "progress";
static constexpr char TEMP_NAME[] = "temp";

// A checkpoint is a frame and a body. The progress is a sequence of frames.
typedef struct {
    uint64_t frame_hash; // of the other fields
    uint64_t format_version, body_hash;
    RunSnapshot snapshot;
} CheckpointFrame;

typedef struct {
    char string[PATH_MAX];
} FilePath;

static FilePath format_path(const char *directory, const char *name, const char *id) {
    FilePath path;
    snprintf(path.string, sizeof path.string, "%s/%s%s", directory, name, id);
    return path;
}

static uint64_t hash_frame(const CheckpointFrame *frame) {
    return XXH3_64bits((const char *)frame + sizeof frame->frame_hash,
                       sizeof *frame - sizeof frame->frame_hash);
}

static CheckpointFrame create_frame(const RunSnapshot *snapshot, Bytes body) {
    CheckpointFrame frame = {.format_version = CHECKPOINT_FORMAT_VERSION,
                             .body_hash = XXH3_64bits(body.data, body.size),
                             .snapshot = *snapshot};
    frame.frame_hash = hash_frame(&frame);
    return frame;
}

const char *checkpoint_files_get_directory(Arena *arena, const char *archive_path) {
    const char *path = path_resolve(arena, archive_path);
    return arena_printf(arena, "%s.checkpoints", path ? path : archive_path);
}

// An id has the form of a timestamp: 16 hexadecimal digits.
StringList checkpoint_files_list_ids(Arena *arena, const char *directory) {
    StringList names = {};
    if (!path_list_timestamped(arena, format_path(directory, CHECKPOINT_PREFIX, "").string, "", &names,
                               &(Error){}))
        return (StringList){};
    for (size_t i = 0; i < names.count; i++)
        names.items[i] = path_get_timestamp(names.items[i]);
    return names;
}

// A file with a `body` is a checkpoint, and is synced.
static bool replace_file(const char *directory, const char *path, Bytes frames, Bytes body) {
    FilePath temp_path = format_path(directory, TEMP_NAME, "");
    if (mkdir(directory, 0777) != 0 && errno != EEXIST)
        return false;
    int descriptor = open(temp_path.string, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return false;
    bool ok = file_write(descriptor, frames.data, frames.size) &&
              file_write(descriptor, body.data, body.size) && (!body.size || fsync(descriptor) == 0);
    if (close(descriptor) == 0 && ok && rename(temp_path.string, path) == 0)
        return !body.size || (directory_sync(path) && directory_sync(directory));
    int error_number = errno;
    unlink(temp_path.string);
    errno = error_number;
    return false;
}

bool checkpoint_files_write(const char *directory, const RunSnapshot *snapshot, Bytes body, Error *error) {
    FilePath path = format_path(directory, CHECKPOINT_PREFIX, snapshot->id.string);
    CheckpointFrame frame = create_frame(snapshot, body);
    return replace_file(directory, path.string, (Bytes){(const char *)&frame, sizeof frame}, body) ||
           error_set_file(error, "write", path.string);
}

// Reads at most the first `max_bytes` of the file at `path`.
static bool read_file(Arena *arena, const char *path, size_t max_bytes, Bytes *content) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    struct stat status;
    bool ok = fstat(descriptor, &status) == 0;
    if (ok) {
        size_t size = (size_t)status.st_size < max_bytes ? (size_t)status.st_size : max_bytes;
        char *data = ARENA_NEW(arena, char, size);
        *content = (Bytes){data, size};
        ok = file_read_at(descriptor, data, size, 0);
    }
    int error_number = ok ? 0 : errno;
    close(descriptor);
    errno = error_number;
    return ok;
}

static bool decode_frame(Decoder *decoder, CheckpointFrame *frame) {
    Bytes bytes = decoder_read_raw(decoder, sizeof *frame);
    memcpy(frame, bytes.data, bytes.size);
    return !decoder->has_failed && frame->frame_hash == hash_frame(frame);
}

bool checkpoint_files_read(Arena *arena, const char *directory, const char *id, RunSnapshot *snapshot,
                           Bytes *body, Error *error) {
    FilePath path = format_path(directory, CHECKPOINT_PREFIX, id);
    CheckpointFrame frame = {};
    Decoder decoder = {};
    if (!read_file(arena, path.string, body ? SIZE_MAX : sizeof frame, &decoder.remaining))
        return errno == ENOENT ? error_set_input(error, "the checkpoint %s has been removed", path.string)
                               : error_set_file(error, "read", path.string);
    if (!decode_frame(&decoder, &frame) ||
        (body && frame.body_hash != XXH3_64bits(decoder.remaining.data, decoder.remaining.size)))
        return error_set_input(error, "the checkpoint %s is damaged: its checksum does not match",
                               path.string);
    if (frame.format_version != CHECKPOINT_FORMAT_VERSION || !string_equals(frame.snapshot.id.string, id))
        return error_set_input(error, "the checkpoint %s is of another run or another version of symsweep",
                               path.string);
    *snapshot = frame.snapshot;
    if (body)
        *body = decoder.remaining;
    return true;
}

RunSnapshots checkpoint_files_read_queued(Arena *arena, const char *directory, const WorkQueue *queue) {
    RunSnapshots checkpoints = {};
    StringList ids = checkpoint_files_list_ids(arena, directory);
    for (size_t i = 0; i < ids.count; i++) {
        RunSnapshot snapshot = {};
        WorkItem *item = work_queue_find_item(queue, ids.items[i]);
        if (!item || !checkpoint_files_read(arena, directory, ids.items[i], &snapshot, nullptr, &(Error){}))
            continue;
        *ARENA_PUSH(arena, checkpoints.items, checkpoints.count) = snapshot;
        item->saved_seconds = snapshot.run_seconds;
        item->saved_unix_seconds = snapshot.unix_seconds;
    }
    return checkpoints;
}

void checkpoint_files_remove(const char *directory, const char *id) {
    unlink(format_path(directory, CHECKPOINT_PREFIX, id).string);
}

void checkpoint_files_write_progress(Arena *arena, const char *directory, RunSnapshots snapshots) {
    CheckpointFrame *frames = ARENA_NEW(arena, CheckpointFrame, snapshots.count);
    for (size_t i = 0; i < snapshots.count; i++)
        frames[i] = create_frame(&snapshots.items[i], (Bytes){});
    replace_file(directory, format_path(directory, PROGRESS_NAME, "").string,
                 (Bytes){(const char *)frames, snapshots.count * sizeof *frames}, (Bytes){});
}

RunSnapshots checkpoint_files_read_progress(Arena *arena, const char *directory) {
    RunSnapshots snapshots = {};
    Decoder decoder = {};
    if (read_file(arena, format_path(directory, PROGRESS_NAME, "").string, SIZE_MAX, &decoder.remaining))
        for (CheckpointFrame frame = {}; decode_frame(&decoder, &frame);)
            *ARENA_PUSH(arena, snapshots.items, snapshots.count) = frame.snapshot;
    return snapshots;
}

void checkpoint_files_clean_directory(const char *directory) {
    if (access(directory, F_OK) != 0)
        return;
    unlink(format_path(directory, PROGRESS_NAME, "").string);
    unlink(format_path(directory, TEMP_NAME, "").string);
    rmdir(directory);
}
