// The loss curves of a run. A loss of NaN is recorded as infinity.
#pragma once

#include "base/array.h"

constexpr size_t TEST_LOSS_INTERVAL = 250; // in steps

// Start from `History history = {.arena = arena}`.
typedef struct {
    Arena *arena;
    double *losses; // [step_count]
    size_t step_count;
    double *test_records; // [test_value_count / 2, 2]: a step count, and the test loss after those steps
    size_t test_value_count;
} History;

// Appends the training loss of one more step.
void history_record_loss(History *history, double loss);
// Returns whether the step count is a multiple of TEST_LOSS_INTERVAL that has no test loss yet.
bool history_needs_test_loss(const History *history);
// Records `loss` for the current step count, replacing any earlier value for it.
void history_record_test_loss(History *history, double loss);

// These return the arrays `loss` and `test_loss`, which share the memory of `history`.
Array history_get_loss_array(const History *history, const char *phases_json);
Array history_get_test_loss_array(const History *history);
