#include "archive/work_queue.h"
#include "base/clock.h"
#include "unit/assertions.h"

static double compute_remaining_seconds(double estimated_seconds, double elapsed_seconds) {
    WorkItem item = {.estimated_seconds = estimated_seconds,
                     .start_unix_seconds = clock_get_unix_seconds() - elapsed_seconds};
    WorkQueue queue = {.items = &item, .count = 1, .rank_count = 4};
    return work_queue_compute_progress(&queue, true).remaining_seconds;
}

TEST(test_run_within_estimate_needs_the_rest) {
    assert_near(compute_remaining_seconds(10000, 3000), 7000, 100);
}

TEST(test_run_past_estimate_needs_its_elapsed_time_again) {
    assert_near(compute_remaining_seconds(10, 3000), 3000, 100);
}

TEST(test_time_before_checkpoint_is_subtracted_once) {
    double now_seconds = clock_get_unix_seconds();
    WorkItem item = {
        .estimated_seconds = 10000, .saved_seconds = 6000, .saved_unix_seconds = now_seconds - 1000};
    WorkQueue queue = {.items = &item, .count = 1, .rank_count = 1};
    assert_near(work_queue_compute_progress(&queue, false).remaining_seconds, 4000, 100);
    item.start_unix_seconds = now_seconds - 500; // The run has resumed from the checkpoint.
    assert_near(work_queue_compute_progress(&queue, true).remaining_seconds, 3500, 100);
    item.start_unix_seconds = now_seconds - 7000; // This attempt has saved the checkpoint.
    assert_near(work_queue_compute_progress(&queue, true).remaining_seconds, 3000, 100);
}

TEST(test_time_left_is_zero_only_without_work) {
    WorkItem item = {}; // A run that needs only its rollouts has no estimate.
    WorkQueue queue = {.items = &item, .count = 1, .rank_count = 1};
    assert_true(work_queue_compute_progress(&queue, true).remaining_seconds >= 0.1);
    item.has_ended = true;
    assert_true(work_queue_compute_progress(&queue, true).remaining_seconds == 0);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_run_within_estimate_needs_the_rest),
        cmocka_unit_test(test_run_past_estimate_needs_its_elapsed_time_again),
        cmocka_unit_test(test_time_before_checkpoint_is_subtracted_once),
        cmocka_unit_test(test_time_left_is_zero_only_without_work),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
