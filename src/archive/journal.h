// A journal: checksummed records, appended to a file beside the archive. See docs/archive.md.
#pragma once

#include "archive/record.h"

static constexpr char JOURNAL_INFIX[] = ".journal-";

typedef struct {
    const char *path;
    int descriptor;
    size_t size;
    size_t synced_bytes; // The durable prefix of a journal that is being written.
} Journal;

// Creates a file at `path`. After any failure, only journal_sync and journal_close may be called.
[[nodiscard]] bool journal_create(Journal *journal, const char *path, Error *error);
[[nodiscard]] bool journal_append(Journal *journal, Record record, Error *error);
[[nodiscard]] bool journal_sync(Journal *journal, Error *error);

// A record in a journal. Its head is in memory, and its body is read on demand.
typedef struct {
    RecordKind kind;
    Bytes head;
    const Journal *journal;
    size_t offset, body_offset, body_size;
    uint64_t body_hash;
} JournalEntry;

typedef struct {
    JournalEntry *items;
    size_t count;
    bool has_corrupt_end; // The torn tail has a complete record that does not match its hashes.
} JournalEntries;

// Opens a journal for reading. On failure errno has the cause.
bool journal_open(Journal *journal, const char *path);
// Lists the records, without a torn tail. Fails if a synced frame or head is damaged.
// The bodies of synced records are not read.
[[nodiscard]] bool journal_scan(const Journal *journal, Arena *arena, JournalEntries *entries, Error *error);
[[nodiscard]] bool journal_read_body(const JournalEntry *entry, Arena *arena, Bytes *body, Error *error);
[[nodiscard]] bool journal_report_damage(const Journal *journal, size_t offset, Error *error);

void journal_close(Journal *journal);
