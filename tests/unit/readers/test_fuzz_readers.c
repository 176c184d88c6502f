// Seeded fuzz tests of the parsers in src/readers. Any input must give a valid recording or an input error
// with a printable message. FUZZ_ROUNDS sets the number of iterations.
#include "unit/readers/reader_fixture.h"

#include "base/random.h"
#include "readers/clock_column.h"
#include "readers/text_reader.h"

#include <time.h>

static constexpr size_t MAX_INPUT_BYTES = 4096;

// clang-format off
static const char *const fragments[] = {
    ",", ";", "\t", " ", "|", "\n", "\r", "\n\n", "\"", "\"\"", "#", " # ", "%", "//", "-", ".", ":", "e", "D", "0", "9",
    "(", ")", "[", "]", "_", "/", "q", "p0", "t", "x1", "input", "parameter", "nan", "#N/A", "1e308", "1e-320",
    "99999999999999999999", "\nt,p,q\n", "\x1a", "\x1b", "\xef\xbb\xbf", "\xe2\x88\x92", "\xc2", "\xff", "True", "'", "i8",
};
// clang-format on

static size_t get_round_count() {
    const char *string = getenv("FUZZ_ROUNDS");
    return string ? strtoul(string, nullptr, 10) : 2000;
}

// Edits the `size` bytes of `bytes`, and returns their new size. Half of the edits are near the start.
static size_t mutate_bytes(Random *random, char bytes[MAX_INPUT_BYTES], size_t size) {
    for (size_t edit_count = 1 + random_draw_index(random, 4); edit_count > 0; edit_count--) {
        size_t offset =
            random_draw_index(random, 1 + (size > 64 && random_draw_index(random, 2) ? 64 : size));
        size_t deleted_count = random_draw_index(
            random, 1 + (size - offset < 4 || random_draw_index(random, 50) == 0 ? size - offset : 4));
        const char *inserted = fragments[random_draw_index(random, COUNT_OF(fragments))];
        size_t inserted_count = strlen(inserted);
        memmove(bytes + offset + inserted_count, bytes + offset + deleted_count,
                size - offset - deleted_count);
        for (size_t i = 0; i < inserted_count; i++)
            bytes[offset + i] = inserted[i];
        size = size + inserted_count - deleted_count;
    }
    return size;
}

static void assert_printable_input_error(const Error *error) {
    assert_int_equal(error->kind, ERROR_INPUT);
    assert_string_not_equal(error->message, "");
    for (const char *next = error->message; *next; next++)
        assert_true((unsigned char)*next >= ' ');
}

// Returns true if the input file is valid.
static bool try_input(ReaderSpec spec) {
    Arena arena = {};
    Error error = {};
    const Recording *recording = try_read_recording(&arena, spec, &(Observations){}, &error);
    if (!recording)
        assert_printable_input_error(&error);
    for (size_t i = 0; recording && i < recording->row_count * recording_get_row_width(recording); i++)
        assert_true(isfinite(recording->values[i]));
    if (!states_read(&arena, input_path, 2, &(double *){}, &(size_t){}, &error))
        assert_printable_input_error(&error);
    arena_free(&arena);
    return recording != nullptr;
}

static void fuzz_input(const char *sample, size_t sample_size, ReaderSpec spec, size_t round_count) {
    Random random = random_create_stream(sample_size, STREAM_TEST);
    write_input(sample, sample_size);
    assert_true(try_input(spec));
    size_t accepted_count = 0;
    for (size_t round = 0; round < round_count; round++) {
        char bytes[MAX_INPUT_BYTES];
        write_input(bytes, mutate_bytes(&random, memcpy(bytes, sample, sample_size), sample_size));
        accepted_count += try_input(spec);
    }
    assert_in_range(accepted_count, 1, round_count - 1);
}

TEST(test_mutated_table_is_read_or_rejected) {
    static const struct {
        const char *header, *row_format, *columns;
    } samples[] = {
        {"Title\nrun,t (s),q_deg,p[1],note\n,s,deg,deg/s,\n", "#1,%d.5,%.2f,%.3f,\"a\nb\"\n", nullptr},
        {"# t, q, input\n", "2031-05-14T10:20:%02d.5Z %.3f %.1e # c\n", nullptr},
        {"a;b;c\n", "17000000000000000%02d;%.0f,5;%.0f\n", "t q p"},
        {"\"q\"\t\"p\"\n", "\"%d\"\t%f\t%f\n", nullptr},
    };
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        const char *text = samples[i].header;
        for (int row = 0; row < 16; row++)
            text = arena_printf(
                &test_arena, "%s%s", text,
                arena_printf(&test_arena, samples[i].row_format, row, 3 * sin(row), 9 * cos(row)));
        fuzz_input(text, strlen(text), (ReaderSpec){.columns = samples[i].columns, .step = 0.1},
                   get_round_count() / COUNT_OF(samples));
    }
}

TEST(test_mutated_npy_file_is_read_or_rejected) {
    double values[2][16][2];
    for (size_t i = 0; i < 64; i++)
        values[i / 32][i / 2 % 16][i % 2] = sin(0.1 * (double)i);
    size_t size = 0;
    const char *bytes = encode_npy("{'descr': '<f8', 'fortran_order': False, 'shape': (2, 16, 2), }\n",
                                   values, sizeof values, &size);
    fuzz_input(bytes, size, (ReaderSpec){.step = 0.1}, get_round_count());
}

TEST(test_random_decimal_parses_as_strtod_does) {
    Random random = random_create_stream(0, STREAM_TEST);
    for (size_t round = 0; round < 20 * get_round_count(); round++) {
        char cell[64];
        snprintf(cell, sizeof cell, round % 2 ? "%.*f" : "%.*e", (int)random_draw_index(&random, 21),
                 random_draw_normal(&random) * pow(10, random_draw_uniform(&random, -12, 20)));
        if (round % 16 == 0) // These lie halfway between two doubles, or next to that.
            snprintf(cell, sizeof cell, "%zu.%03zu",
                     ((size_t)1 << 52) + random_draw_index(&random, 1'000'000),
                     499 + random_draw_index(&random, 3));
        double actual = 0, expected = strtod(cell, nullptr);
        assert_int_equal(cell_parse(cell, &actual), CELL_NUMBER);
        assert_memory_equal(&actual, &expected, sizeof actual);
    }
}

TEST(test_random_timestamp_parses_to_its_unix_time) {
    Random random = random_create_stream(1, STREAM_TEST);
    for (size_t round = 0; round < get_round_count(); round++) {
        time_t expected = (time_t)random_draw_index(&random, 4'000'000'000),
               local_time = expected - 5 * 3600 - 1800;
        char cell[64];
        strftime(cell, sizeof cell, "%Y-%m-%dT%H:%M:%S-05:30", gmtime_r(&local_time, &(struct tm){}));
        TimeCell actual;
        assert_int_equal(time_cell_parse(cell, &actual), CELL_NUMBER);
        assert_int_equal(actual.seconds.integer, expected);
    }
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_mutated_table_is_read_or_rejected),
        cmocka_unit_test(test_mutated_npy_file_is_read_or_rejected),
        cmocka_unit_test(test_random_decimal_parses_as_strtod_does),
        cmocka_unit_test(test_random_timestamp_parses_to_its_unix_time),
    };
    return cmocka_run_group_tests(tests, create_input_file, remove_input_file);
}
