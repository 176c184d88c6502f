#include "evaluate/window_error.h"

#include "base/finite.h"
#include "models/forecast.h"

// Of more rows than this, times the stride, evenly spaced windows are used.
static constexpr size_t MAX_ROW_COUNT = 8192;

double window_error_compute(Arena *arena, Predictor *predictor, const Series *rows, const SeriesUnits *units,
                            const atomic_bool *stop) {
    Series series = series_standardise(arena, rows, units);
    size_t stride = series_compute_stride(&series), output_count = (size_t)series.shape.output_count;
    SegmentList windows = series_cut_segments(arena, &series, WINDOW_LENGTH * stride);
    segments_thin(&windows, windows.count * MAX_ROW_COUNT * stride / series.row_count + 1);
    series = series_extract_segments(arena, &series, windows, 1);
    windows = series_cut_segments(arena, &series, series.row_count);

    if (series.row_count * output_count <= windows.count * 2 * (size_t)series.shape.n)
        return NAN;

    Simulator simulator = forecast_create_simulator(arena, predictor, units);
    double *states = arena_allocate(arena, windows.count * 2 * (size_t)series.shape.n, sizeof(double));
    double *outputs = arena_allocate(arena, series.row_count * output_count, sizeof(double)), sum = 0;
    state_fitter_fit(state_fitter_create(arena, &simulator, segments_find_max_length(windows)), &series,
                     windows, stride, stop, states);
    simulator.simulate_segments(simulator.context, &series, windows, states, outputs);
    for (size_t k = 0; k < series.row_count * output_count; k++)
        sum += fabs(outputs[k] - series_get_row(&series, k / output_count)[1 + k % output_count]);
    return replace_nan_with_infinity(sum / (double)(series.row_count * output_count));
}
