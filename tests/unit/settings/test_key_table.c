// The properties that every row of key_table must have.
#include "base/strings.h"
#include "settings/budgets.h"
#include "settings/resolve.h"
#include "unit/assertions.h"

TEST(test_row_has_no_second_default) {
    for (const KeyInfo *key = key_table; key < key_table + KEY_COUNT; key++) {
        int default_count = (key->default_value != nullptr) + (key->budget_field.type != KEY_FIELD_NONE) +
                            (key->compute_default != nullptr);
        if (default_count > 1)
            fail_msg("%s has %d defaults", key->name, default_count);
    }
}

TEST(test_field_matches_key_type_and_is_not_shared) {
    for (const KeyInfo *key = key_table; key < key_table + KEY_COUNT; key++) {
        KeyFieldType type = key->field.type;
        if (type == KEY_FIELD_NONE)
            continue;
        bool is_integer = type == KEY_FIELD_INT || type == KEY_FIELD_SIZE;
        if (is_integer != (key->type == KEY_TYPE_INTEGER || key->choices.count) ||
            (type == KEY_FIELD_DOUBLE) != (key->type == KEY_TYPE_REAL))
            fail_msg("%s has key type %d but field type %d", key->name, key->type, type);
        for (const KeyInfo *other = key_table; other < key; other++)
            if (other->field.type != KEY_FIELD_NONE && other->field.offset == key->field.offset)
                fail_msg("%s and %s have the same field", other->name, key->name);
    }
}

// A value that is not canonical would give a run two ids.
static void assert_canonical(Arena *arena, const KeyInfo *key, const char *value) {
    Error error = {};
    const char *canonical = value && *value ? key_parse(arena, key, value, &error) : value;
    if (value && (!canonical || !string_equals(canonical, value)))
        fail_msg("%s: '%s' is not canonical. %s", key->name, value, error.message);
}

static void assert_resolved_values_canonical(Arena *arena, const SourceInfo *source, const char *model,
                                             const char *budget) {
    const char *key_values[KEY_COUNT];
    for (Key key = 0; key < KEY_COUNT; key++)
        key_values[key] = "";
    key_values[KEY_SYSTEM] = source->canonical.system.builtin;
    key_values[KEY_MODEL] = model;
    key_values[KEY_BUDGET] = budget;
    Error error = {};
    if (!resolve_run(arena, source, key_values, &error))
        fail_msg("%s", error.message);
    for (Key key = 0; key < KEY_COUNT; key++) {
        assert_canonical(arena, &key_table[key], key_values[key]);
        assert_canonical(arena, &key_table[key], key_table[key].omitted_value);
    }
}

TEST(test_defaults_are_canonical) {
    static const char *const models[] = {"QPx2", "conj:QP:EE", "hnn"};
    Arena arena = {};
    SourceInfo source;
    assert_true(
        source_describe(&arena, &(SourceSpec){.system.builtin = "henon-heiles"}, &source, &(Error){}));
    for (size_t i = 0; i < COUNT_OF(models); i++)
        for (size_t j = 0; j < BUDGET_COUNT; j++)
            assert_resolved_values_canonical(&arena, &source, models[i], budget_table[j].name);
    arena_free(&arena);
}

TEST(test_error_cites_its_key_once) {
    Error error = {};
    error_set_input(&error, "timeout");
    assert_int_equal(key_get_from_error(&error, KEY_MODEL), KEY_MODEL);
    key_add_error_context(KEY_TIME, &error);
    key_add_error_context(KEY_TIME, &error);
    assert_string_equal(error.message, "time: timeout");
    assert_int_equal(key_get_from_error(&error, KEY_MODEL), KEY_TIME);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_row_has_no_second_default),
        cmocka_unit_test(test_field_matches_key_type_and_is_not_shared),
        cmocka_unit_test(test_defaults_are_canonical),
        cmocka_unit_test(test_error_cites_its_key_once),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
