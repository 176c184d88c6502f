#include "archive/journal.h"

#include "io/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

static constexpr char MAGIC[] = {'s', 'y', 'm', 's', 'w', 'e', 'e', 'p'};

// A frame precedes the head and body of each record. After a power failure, any unsynced bytes may be
// missing. `synced_bytes` distinguishes this from damage: corruption is damage if a later frame shows that
// its offset was synced.
typedef struct {
    char magic[sizeof MAGIC];
    uint64_t kind, synced_bytes;
    uint64_t head_size, head_hash, body_size, body_hash;
    uint64_t frame_hash; // The hash of the fields above, seeded with the frame's offset.
} RecordFrame;

static uint64_t hash_frame(const RecordFrame *frame, size_t offset) {
    return XXH3_64bits_withSeed(frame, offsetof(RecordFrame, frame_hash), offset);
}

static uint64_t hash_bytes(Bytes bytes) {
    return XXH3_64bits(bytes.data, bytes.size);
}

bool journal_create(Journal *journal, const char *path, Error *error) {
    *journal =
        (Journal){.path = path, .descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)};
    return (journal->descriptor >= 0 && directory_sync(path)) || error_set_file(error, "create", path);
}

bool journal_append(Journal *journal, Record record, Error *error) {
    RecordFrame frame = {
        .kind = record.kind,
        .synced_bytes = journal->synced_bytes,
        .head_size = record.head.size,
        .head_hash = hash_bytes(record.head),
        .body_size = record.body.size,
        .body_hash = hash_bytes(record.body),
    };
    memcpy(frame.magic, MAGIC, sizeof MAGIC);
    frame.frame_hash = hash_frame(&frame, journal->size);
    if (!file_write(journal->descriptor, &frame, sizeof frame) ||
        !file_write(journal->descriptor, record.head.data, record.head.size) ||
        !file_write(journal->descriptor, record.body.data, record.body.size))
        return error_set_file(error, "write", journal->path);
    journal->size += sizeof frame + record.head.size + record.body.size;
    return true;
}

bool journal_sync(Journal *journal, Error *error) {
    if (journal->synced_bytes < journal->size && fdatasync(journal->descriptor) != 0)
        return error_set_file(error, "write", journal->path);
    journal->synced_bytes = journal->size;
    return true;
}

bool journal_open(Journal *journal, const char *path) {
    *journal = (Journal){.path = path, .descriptor = open(path, O_RDONLY | O_CLOEXEC)};
    struct stat file_status;
    if (journal->descriptor < 0 || fstat(journal->descriptor, &file_status) != 0)
        return false;
    journal->size = (size_t)file_status.st_size;
    return true;
}

void journal_close(Journal *journal) {
    if (journal->descriptor >= 0)
        close(journal->descriptor);
    journal->descriptor = -1;
}

bool journal_report_damage(const Journal *journal, size_t offset, Error *error) {
    return error_set_failure(error,
                             "%s is damaged at byte %zu; the file was not modified. Restore it, or move it "
                             "to another directory to train its runs again",
                             journal->path, offset);
}

typedef enum { READ_INTACT, READ_CORRUPT, READ_TRUNCATED, READ_FAILED } ReadStatus;

static ReadStatus read_and_verify(const Journal *journal, Arena *arena, size_t offset, size_t size,
                                  uint64_t hash, Bytes *bytes) {
    char *data = ARENA_NEW(arena, char, size);
    *bytes = (Bytes){data, size};
    if (!file_read_at(journal->descriptor, data, size, offset))
        return READ_FAILED;
    return hash_bytes(*bytes) == hash ? READ_INTACT : READ_CORRUPT;
}

static ReadStatus read_body(const JournalEntry *entry, Arena *arena, Bytes *body) {
    return read_and_verify(entry->journal, arena, entry->body_offset, entry->body_size, entry->body_hash,
                           body);
}

static bool validate_read_status(const Journal *journal, ReadStatus read_status, size_t offset,
                                 Error *error) {
    if (read_status == READ_FAILED)
        return error_set_file(error, "read", journal->path);
    return read_status == READ_INTACT || journal_report_damage(journal, offset, error);
}

bool journal_read_body(const JournalEntry *entry, Arena *arena, Bytes *body, Error *error) {
    return validate_read_status(entry->journal, read_body(entry, arena, body), entry->offset, error);
}

static ReadStatus read_entry(const Journal *journal, Arena *arena, size_t offset, JournalEntry *entry,
                             size_t *synced_bytes) {
    RecordFrame frame;
    if (journal->size - offset < sizeof frame)
        return READ_TRUNCATED;
    if (!file_read_at(journal->descriptor, &frame, sizeof frame, offset))
        return READ_FAILED;
    if (frame.frame_hash != hash_frame(&frame, offset))
        return READ_CORRUPT;
    *synced_bytes = frame.synced_bytes;
    size_t head_offset = offset + sizeof frame, remaining_bytes = journal->size - head_offset;
    if (frame.head_size > remaining_bytes || frame.body_size > remaining_bytes - frame.head_size)
        return READ_TRUNCATED;
    *entry = (JournalEntry){
        .kind = (RecordKind)frame.kind,
        .journal = journal,
        .offset = offset,
        .body_offset = head_offset + frame.head_size,
        .body_size = frame.body_size,
        .body_hash = frame.body_hash,
    };
    return read_and_verify(journal, arena, head_offset, frame.head_size, frame.head_hash, &entry->head);
}

// Returns READ_CORRUPT if a later frame shows that `corrupt_offset` was synced, else READ_TRUNCATED.
static ReadStatus classify_corruption(const Journal *journal, size_t corrupt_offset) {
    char window[1 << 15];
    for (size_t window_offset = corrupt_offset + 1; window_offset + sizeof(RecordFrame) <= journal->size;) {
        size_t size =
            journal->size - window_offset < sizeof window ? journal->size - window_offset : sizeof window;
        if (!file_read_at(journal->descriptor, window, size, window_offset))
            return READ_FAILED;
        for (size_t i = 0; i + sizeof(RecordFrame) <= size; i++) {
            if (memcmp(window + i, MAGIC, sizeof MAGIC) != 0)
                continue;
            RecordFrame frame;
            memcpy(&frame, window + i, sizeof frame);
            if (frame.frame_hash == hash_frame(&frame, window_offset + i) &&
                frame.synced_bytes > corrupt_offset)
                return READ_CORRUPT;
        }
        window_offset += size - sizeof(RecordFrame) + 1;
    }
    return READ_TRUNCATED;
}

static bool drop_torn_bodies(JournalEntries *entries, size_t synced_bytes, Error *error) {
    for (size_t i = 0; i < entries->count; i++) {
        const JournalEntry *entry = &entries->items[i];
        if (entry->offset < synced_bytes)
            continue;
        Arena scratch = {};
        Bytes body;
        ReadStatus read_status = read_body(entry, &scratch, &body);
        arena_free(&scratch);
        if (read_status == READ_FAILED)
            return validate_read_status(entry->journal, read_status, entry->offset, error);
        if (read_status == READ_CORRUPT)
            *entries = (JournalEntries){.items = entries->items, .count = i, .has_corrupt_end = true};
    }
    return true;
}

bool journal_scan(const Journal *journal, Arena *arena, JournalEntries *entries, Error *error) {
    *entries = (JournalEntries){};
    size_t offset = 0, synced_bytes = 0;
    JournalEntry entry;
    ReadStatus read_status = READ_INTACT;
    while ((read_status = read_entry(journal, arena, offset, &entry, &synced_bytes)) == READ_INTACT) {
        *ARENA_PUSH(arena, entries->items, entries->count) = entry;
        offset = entry.body_offset + entry.body_size;
    }
    entries->has_corrupt_end = read_status == READ_CORRUPT;
    if (entries->has_corrupt_end)
        read_status = classify_corruption(journal, offset);
    if (read_status != READ_TRUNCATED)
        return validate_read_status(journal, read_status, offset, error);
    return drop_torn_bodies(entries, synced_bytes, error);
}
