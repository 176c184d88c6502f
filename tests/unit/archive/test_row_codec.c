// The encoding of a result, as ranks exchange it.
#include "unit/assertions.h"

#include "archive/array_codec.h"
#include "archive/columns.h"
#include "archive/row_codec.h"

static double values[] = {NAN, -0.0, INFINITY, 1e-300, 5, 6};

// Gives each column a distinct value, so that exchanging two columns fails a test.
static SummaryRow create_distinct_row(Arena *arena) {
    SummaryRow row = row_create_empty(arena);
    for (int column = 0; column < COLUMN_COUNT; column++) {
        if (column_get_info(column).is_measure)
            row_set_measure(&row, column, column + 0.5);
        else
            row_set_string(&row, column, arena_printf(arena, "column %d", column));
    }
    row.status = RUN_DIVERGED;
    return row;
}

// Only the true orbits have an array.
static Bytes encode_result(Arena *arena, const SummaryRow *row) {
    Array array = {.name = "orbits", .rank = 2, .shape = {2, 3}, .values = values};
    ArrayList groups[ARRAY_GROUP_COUNT] = {[ARRAY_GROUP_TRUE_ORBITS] = {.items = &array, .count = 1}};
    return row_encode_with_arrays(arena, row, groups);
}

TEST(test_result_round_trip_preserves_columns_and_array_bits) {
    Arena arena = {};
    SummaryRow expected = create_distinct_row(&arena), actual;
    Bytes groups[ARRAY_GROUP_COUNT];
    assert_true(row_decode_with_arrays(&arena, encode_result(&arena, &expected), &actual, groups));
    for (int column = 0; column < COLUMN_COUNT; column++) {
        if (column_get_info(column).is_measure)
            assert_near(row_get_number(&actual, column), row_get_number(&expected, column), 0);
        else
            assert_string_equal(row_get_string(&actual, column), row_get_string(&expected, column));
    }
    assert_int_equal(groups[ARRAY_GROUP_RUN].size + groups[ARRAY_GROUP_DATASET].size, 0);
    ArrayList arrays;
    assert_true(array_list_decode(&arena, groups[ARRAY_GROUP_TRUE_ORBITS], &arrays));
    assert_int_equal(arrays.count, 1);
    assert_int_equal(array_get_size(arrays.items) * sizeof *values, sizeof values);
    assert_memory_equal(arrays.items[0].values, values, sizeof values);
    arena_free(&arena);
}

TEST(test_result_decoder_rejects_every_truncation) {
    Arena arena = {};
    SummaryRow row = create_distinct_row(&arena);
    Bytes encoded = encode_result(&arena, &row), groups[ARRAY_GROUP_COUNT];
    for (size_t size = 0; size < encoded.size; size++) {
        Arena scratch = {};
        assert_false(row_decode_with_arrays(&scratch, (Bytes){encoded.data, size}, &row, groups));
        arena_free(&scratch);
    }
    arena_free(&arena);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_result_round_trip_preserves_columns_and_array_bits),
        cmocka_unit_test(test_result_decoder_rejects_every_truncation),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
