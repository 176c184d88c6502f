// Reading truncated, corrupt and fuzzed journals. SYMSWEEP_FUZZ_ROUNDS sets the number of fuzzing rounds.
#include "unit/assertions.h"

#include "archive/archive_internal.h"
#include "archive/array_codec.h"
#include "archive/columns.h"
#include "archive/writer.h"
#include "base/random.h"
#include "io/files.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static constexpr int RUN_COUNT = 3;
static constexpr long DEFAULT_ROUND_COUNT = 1500;

static Arena arena;
static Error error;
static const atomic_bool never_stop;
static const char *archive_path;

// The journal that write_journal produced, with its content and its records.
static Journal original_journal;
static Bytes journal_bytes;
static JournalEntries entries;

static void discard_message(const char *, ...) {}

static void add_run(ArchiveWriter *writer, int run_index) {
    double values[] = {run_index, NAN, -0.0, INFINITY, 1e-300, 6};
    Array array = {.name = "parameters",
                   .rank = 2,
                   .shape = {2, 3},
                   .values = values,
                   .attribute_name = "layout",
                   .attribute_value = "[]"};
    Bytes bytes = array_list_encode(&arena, (ArrayList){&array, 1});
    SummaryRow row = row_create_empty(&arena);
    row.id = row.dataset = row.true_orbits = arena_printf(&arena, "%016x", run_index);
    row.status = RUN_FINISHED;
    row.key_values[KEY_SEED] = "7";
    assert_true(writer_append(writer, record_encode_start(&arena, row.id, 1), &error));
    assert_true(writer_add_run(writer, &row, (Bytes[]){bytes, bytes, bytes}, &error));
    assert_true(writer_sync(writer, &error));
}

static int write_journal(void **) {
    const char *temp_directory = getenv("TMPDIR");
    archive_path = arena_printf(
        &arena, "%s/a.h5",
        mkdtemp(arena_printf(&arena, "%s/journal-XXXXXX", temp_directory ? temp_directory : "/tmp")));
    ArchiveWriter *writer =
        writer_open(&arena, archive_path, &(TaskControl){&never_stop, discard_message}, &error);
    assert_non_null(writer);
    WorkItem item = {.id = {"0000000000000001"}, .estimated_seconds = 1};
    assert_true(writer_append(
        writer, record_encode_sweep(&arena, &(SweepSource){.command = "run", .file = "", .text = ""}),
        &error));
    assert_true(writer_append(
        writer, record_encode_work_queue(&arena, &(WorkQueue){.items = &item, .count = 1, .rank_count = 1}),
        &error));
    assert_true(writer_append(writer, record_encode_release(&arena, item.id.string), &error));
    for (int run_index = 0; run_index < RUN_COUNT; run_index++)
        add_run(writer, run_index);
    writer_close(writer);

    StringList paths;
    assert_true(path_list_timestamped(&arena, archive_path, JOURNAL_INFIX, &paths, &error));
    assert_true(journal_open(&original_journal, paths.items[0]) &&
                journal_scan(&original_journal, &arena, &entries, &error));
    char *data = ARENA_NEW(&arena, char, original_journal.size);
    assert_true(file_read_at(original_journal.descriptor, data, original_journal.size, 0));
    journal_bytes = (Bytes){data, original_journal.size};
    journal_close(&original_journal);
    return 0;
}

static int remove_files(void **) {
    unlink(original_journal.path);
    unlink(archive_path);
    *strrchr(archive_path, '/') = '\0';
    int status = rmdir(archive_path);
    arena_free(&arena);
    return status;
}

// Returns the number of runs, or -1 if the journal or any of its arrays is rejected.
static int read_all_runs() {
    Arena scratch = {};
    Archive *archive = archive_open(&scratch, archive_path, &error);
    int count = archive ? (int)archive->summary.count : -1;
    for (int i = 0; i < count; i++)
        for (ArrayGroup group = 0; group < ARRAY_GROUP_COUNT; group++)
            if (!archive_read_arrays(archive, &scratch, &archive->summary.rows[i], group, &(ArrayList){},
                                     &error))
                count = -1;
    if (archive)
        work_queue_compute_progress(&archive->work_queue, true);
    archive_close(archive);
    arena_free(&scratch);
    return count;
}

static int replace_journal_and_read(const char *data, size_t size) {
    unlink(original_journal.path);
    int descriptor = open(original_journal.path, O_WRONLY | O_CREAT, 0600);
    assert_true(file_write(descriptor, data, size));
    close(descriptor);
    return read_all_runs();
}

static int count_runs_before(size_t offset) {
    int count = 0;
    for (const JournalEntry *entry = entries.items; entry < entries.items + entries.count; entry++)
        count += entry->kind == RECORD_RUN && entry->body_offset + entry->body_size <= offset;
    return count;
}

TEST(test_truncated_journal_keeps_complete_records) {
    assert_int_equal(count_runs_before(journal_bytes.size), RUN_COUNT);
    for (size_t size = 0; size <= journal_bytes.size; size++)
        assert_int_equal(replace_journal_and_read(journal_bytes.data, size), count_runs_before(size));
}

// No later frame shows that the last run's four records were synced, so corruption in them is a torn tail.
TEST(test_journal_detects_any_flipped_bit) {
    size_t last_batch_offset = entries.items[entries.count - 4].offset;
    char *data = arena_copy(&arena, journal_bytes.data, journal_bytes.size, 1);
    for (size_t offset = 0; offset < journal_bytes.size; offset++) {
        data[offset] = (char)(data[offset] ^ 1 << offset % 8);
        assert_int_equal(replace_journal_and_read(data, journal_bytes.size),
                         offset < last_batch_offset ? -1 : RUN_COUNT - 1);
        data[offset] = journal_bytes.data[offset];
    }
}

TEST(test_journal_ignores_zero_filled_tail) {
    constexpr size_t TAIL_BYTES = 100'000;
    char *data = memcpy(ARENA_NEW(&arena, char, journal_bytes.size + TAIL_BYTES), journal_bytes.data,
                        journal_bytes.size);
    assert_int_equal(replace_journal_and_read(data, journal_bytes.size + TAIL_BYTES), RUN_COUNT);
}

static Bytes mutate_bytes(Arena *scratch, Random *random, Bytes bytes) {
    static const uint64_t extremes[] = {0,         1,         3, 4, 0x7f, UINT32_MAX, UINT64_C(1) << 61,
                                        INT64_MAX, UINT64_MAX};
    char *data = arena_copy(scratch, bytes.data, bytes.size, 1);
    for (size_t edit_count = 1 + random_draw_index(random, 3); edit_count && bytes.size; edit_count--) {
        size_t offset = random_draw_index(random, bytes.size), remaining_bytes = bytes.size - offset;
        size_t kind = random_draw_index(random, 4);
        if (kind == 0)
            bytes.size = offset;
        else if (kind == 1)
            data[offset] = (char)random_draw_index(random, 256);
        else if (kind == 2)
            memcpy(data + offset, &extremes[random_draw_index(random, sizeof extremes / sizeof *extremes)],
                   remaining_bytes < 8 ? remaining_bytes : 8);
        else
            memmove(data + random_draw_index(random, offset + 1), data + offset,
                    random_draw_index(random, remaining_bytes));
    }
    return (Bytes){data, bytes.size};
}

// The checksums are valid, so that the mutated bytes reach the decoders.
static void write_mutated_journal(Random *random) {
    Arena scratch = {};
    unlink(original_journal.path);
    Journal journal = {.path = original_journal.path,
                       .descriptor = open(original_journal.path, O_WRONLY | O_CREAT, 0600)};
    size_t target_index = random_draw_index(random, entries.count), mutation = random_draw_index(random, 5);
    for (size_t i = 0; i < entries.count; i++) {
        const JournalEntry *entry = &entries.items[i];
        Record record = {.kind = entry->kind,
                         .head = entry->head,
                         .body = {journal_bytes.data + entry->body_offset, entry->body_size}};
        if (i == target_index && mutation == 0)
            record.kind = (RecordKind)random_draw_index(random, RECORD_RUN + 2);
        else if (i == target_index && mutation <= 2 && record.body.size)
            record.body = mutate_bytes(&scratch, random, record.body);
        else if (i == target_index)
            record.head = mutate_bytes(&scratch, random, record.head);
        assert_true(journal_append(&journal, record, &error));
    }
    journal_close(&journal);
    arena_free(&scratch);
}

TEST(test_mutated_journal_is_read_or_rejected) {
    const char *variable = getenv("SYMSWEEP_FUZZ_ROUNDS");
    long round_count = variable ? strtol(variable, nullptr, 10) : DEFAULT_ROUND_COUNT, rejected_count = 0;
    Random random = random_create_stream(1, STREAM_NOISE);
    for (long round = 0; round < round_count; round++) {
        Arena scratch = {};
        Bytes corrupt_input = mutate_bytes(&scratch, &random, journal_bytes);
        assert_true(replace_journal_and_read(corrupt_input.data, corrupt_input.size) <= RUN_COUNT);
        arena_free(&scratch);
        write_mutated_journal(&random);
        if (read_all_runs() >= 0)
            continue;
        rejected_count++;
        assert_contains(error.message, "the file was not modified");
    }
    assert_in_range(rejected_count, round_count / 10, round_count - round_count / 10);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_truncated_journal_keeps_complete_records),
        cmocka_unit_test(test_journal_detects_any_flipped_bit),
        cmocka_unit_test(test_journal_ignores_zero_filled_tail),
        cmocka_unit_test(test_mutated_journal_is_read_or_rejected),
    };
    return cmocka_run_group_tests(tests, write_journal, remove_files);
}
