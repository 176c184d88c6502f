#include "train/history.h"

#include "base/finite.h"

static bool has_current_test_loss(const History *history) {
    return history->test_value_count &&
           history->test_records[history->test_value_count - 2] == (double)history->step_count;
}

void history_record_loss(History *history, double loss) {
    *ARENA_PUSH(history->arena, history->losses, history->step_count) = replace_nan_with_infinity(loss);
}

bool history_needs_test_loss(const History *history) {
    return history->step_count % TEST_LOSS_INTERVAL == 0 && !has_current_test_loss(history);
}

void history_record_test_loss(History *history, double loss) {
    if (!has_current_test_loss(history)) {
        *ARENA_PUSH(history->arena, history->test_records, history->test_value_count) =
            (double)history->step_count;
        *ARENA_PUSH(history->arena, history->test_records, history->test_value_count) = 0;
    }
    history->test_records[history->test_value_count - 1] = replace_nan_with_infinity(loss);
}

Array history_get_loss_array(const History *history, const char *phases_json) {
    return (Array){.name = "loss",
                   .rank = 1,
                   .shape = {history->step_count},
                   .values = history->losses,
                   .attribute_name = "phases",
                   .attribute_value = phases_json};
}

Array history_get_test_loss_array(const History *history) {
    return (Array){.name = "test_loss",
                   .rank = 2,
                   .shape = {history->test_value_count / 2, 2},
                   .values = history->test_records};
}
