#include "query/baselines.h"

#include <math.h>

// A model is better than a baseline if its error is below this fraction of the baseline's.
static constexpr double MAX_ERROR_RATIO = 0.99;

static bool is_no_better(double error, double baseline_error) {
    return error >= MAX_ERROR_RATIO * baseline_error;
}

// `test_mse` follows the largest coordinate, so `relative_mse`, which has no units, is compared as well.
static const char *format_verdict(Arena *arena, const SummaryRow *row, const char *name, double mse,
                                  double relative_mse) {
    if (is_no_better(row->metrics[METRIC_TEST_MSE], mse))
        return arena_printf(arena, " The model is no better than %s.", name);
    if (is_no_better(row->metrics[METRIC_RELATIVE_MSE], relative_mse))
        return arena_printf(arena,
                            " With normalised coordinates, the model is no better than %s (relative_mse %.3g "
                            "against %.3g).",
                            name, row->metrics[METRIC_RELATIVE_MSE], relative_mse);
    return "";
}

const char *row_format_baseline_comparison(Arena *arena, const SummaryRow *row) {
    const double *metrics = row->metrics;
    double no_change_mse = metrics[METRIC_NO_CHANGE_MSE], linear_mse = metrics[METRIC_LINEAR_MSE];
    if (isnan(no_change_mse))
        return "";
    return arena_printf(
        arena, "Its test_mse is %.3g; predicting no change gives %.3g%s.%s%s", metrics[METRIC_TEST_MSE],
        no_change_mse, isnan(linear_mse) ? "" : arena_printf(arena, ", and the linear fit %.3g", linear_mse),
        format_verdict(arena, row, "predicting no change", no_change_mse, 1),
        format_verdict(arena, row, "the linear fit", linear_mse, metrics[METRIC_LINEAR_RELATIVE_MSE]));
}
