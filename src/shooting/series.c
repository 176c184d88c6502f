#include "shooting/series.h"

#include "base/statistics.h"

#include <math.h>
#include <string.h>

static constexpr double REFERENCE_STEP = 0.1; // about 60 rows in a period
static constexpr double MAX_STRIDE = 1e6;
// A column counts as constant if its standard deviation is below this fraction of its mean.
static constexpr double CONSTANT_TOLERANCE = 1e-12;

double series_compute_mean_step(const Series *series) {
    double sum = 0, count = 0;
    for (size_t row = 0; row < series->row_count; row++) {
        sum += *series_get_row(series, row);
        count += *series_get_row(series, row) != 0;
    }
    return count > 0 ? sum / count : 0;
}

size_t series_compute_stride(const Series *series) {
    double step = series_compute_mean_step(series);
    return step > 0 ? (size_t)fmin(fmax(1, REFERENCE_STEP / step), MAX_STRIDE) : 1;
}

// Returns the mean squared change of a standardised position over `lag` rows, or NaN if no trajectory is
// that long.
static double compute_mean_squared_change(const Series *series, const SeriesUnits *units, size_t lag) {
    double sum = 0, count = 0;
    for (size_t row = 0, first_row = 0; row < series->row_count; row++) {
        const double *values = series_get_row(series, row);
        for (int j = 1; j <= series->shape.n && row >= first_row + lag; j++, count++) {
            double change = (values[j] - series_get_row(series, row - lag)[j]) / units->scales[j];
            sum += change * change;
        }
        if (values[0] == 0)
            first_row = row + 1;
    }
    return count > 0 ? sum / count : NAN;
}

// Returns the RMS change of a standardised position in one row, without its noise. White noise adds the same
// amount to the squared change at every lag, so it cancels between the first lags at which motion exceeds it.
static double estimate_change_per_row(const Series *series, const SeriesUnits *units) {
    double first = compute_mean_squared_change(series, units, 1), previous = first;
    for (size_t lag = 1; !isnan(previous); lag *= 2) {
        double next = compute_mean_squared_change(series, units, 2 * lag);
        if (next - previous > first / 2)
            return sqrt((next - previous) / 3) / (double)lag;
        previous = next;
    }
    return first > 0 ? sqrt(first) : REFERENCE_STEP;
}

// An angle that stays near its circular mean is standardised like another position; others are in radians.
static void fit_angle_units(const Series *series, int index, double period, SeriesUnits *units) {
    double frequency = 2 * M_PI / period, cosine = 0, sine = 0;
    for (size_t row = 0; row < series->row_count; row++) {
        cosine += cos(frequency * series_get_row(series, row)[1 + index]) / (double)series->row_count;
        sine += sin(frequency * series_get_row(series, row)[1 + index]) / (double)series->row_count;
    }
    double variance = -2 * log(hypot(cosine, sine));
    bool is_localised = variance < 1 && variance > CONSTANT_TOLERANCE;
    units->angle_scales[index] = is_localised ? sqrt(variance) : 1;
    units->centres[1 + index] = is_localised ? atan2(sine, cosine) / frequency : 0;
    units->scales[1 + index] = units->angle_scales[index] / frequency;
}

SeriesUnits series_fit_units(const Series *series, const double *periods) {
    SeriesUnits units = {};
    size_t width = series_get_width(&series->shape);
    int n = series->shape.n;
    for (size_t j = 1; j < width; j++) {
        for (size_t row = 0; row < series->row_count; row++)
            units.centres[j] += series_get_row(series, row)[j];
        units.centres[j] /= (double)series->row_count;
        double size = fabs(units.centres[j]);
        double deviation =
            statistics_compute_standard_deviation(series->values + j, series->row_count, width);
        units.scales[j] = deviation > CONSTANT_TOLERANCE * size ? deviation : size > 0 ? size : 1;
    }
    for (int i = 0; i < n; i++)
        if (periods[i] != 0)
            fit_angle_units(series, i, periods[i], &units);
    units.scales[0] = series_compute_mean_step(series) / estimate_change_per_row(series, &units);
    for (int j = 1; j <= n && series->shape.output_count == n; j++) {
        units.centres[n + j] = 0;
        units.scales[n + j] = units.scales[j] / units.scales[0];
    }
    return units;
}

Series series_standardise(Arena *arena, const Series *series, const SeriesUnits *units) {
    size_t width = series_get_width(&series->shape);
    Series result = *series;
    result.values = arena_allocate(arena, series->row_count * width, sizeof(double));
    for (size_t row = 0; row < series->row_count; row++)
        for (size_t j = 0; j < width; j++)
            series_get_row(&result, row)[j] =
                (series_get_row(series, row)[j] - units->centres[j]) / units->scales[j];
    return result;
}

SegmentList series_cut_segments(Arena *arena, const Series *series, size_t max_length) {
    SegmentList segments = {};
    for (size_t first_row = 0, end_row = 1; end_row <= series->row_count; end_row++) {
        if (end_row < series->row_count && *series_get_row(series, end_row - 1) != 0)
            continue;
        size_t length = end_row - first_row, count = (length - 1) / max_length + 1;
        for (size_t k = 0; k < count; k++) {
            size_t offset = k * length / count;
            *ARENA_PUSH(arena, segments.items, segments.count) =
                (Segment){first_row + offset, (k + 1) * length / count - offset};
        }
        first_row = end_row;
    }
    return segments;
}

size_t segments_find_max_length(SegmentList segments) {
    size_t max_length = 0;
    for (size_t k = 0; k < segments.count; k++)
        max_length = segments.items[k].row_count > max_length ? segments.items[k].row_count : max_length;
    return max_length;
}

void segments_thin(SegmentList *segments, size_t max_count) {
    if (segments->count <= max_count)
        return;
    for (size_t k = 0; k < max_count; k++)
        segments->items[k] = segments->items[k * segments->count / max_count];
    segments->count = max_count;
}

Series series_extract_segments(Arena *arena, const Series *series, SegmentList segments, size_t stride) {
    size_t width = series_get_width(&series->shape), capacity = 0;
    for (size_t k = 0; k < segments.count; k++)
        capacity += segments.items[k].row_count / stride + 1;
    Series result = {.shape = series->shape,
                     .values = arena_allocate(arena, capacity * width, sizeof(double))};
    for (const Segment *segment = segments.items; segment < segments.items + segments.count; segment++)
        for (size_t offset = 0; offset < segment->row_count; offset += stride) {
            size_t row = segment->first_row + offset;
            double *values = series_get_row(&result, result.row_count++);
            memcpy(values + 1, series_get_row(series, row) + 1, (width - 1) * sizeof *values);
            for (size_t k = 0; k < stride && offset + stride < segment->row_count; k++)
                values[0] += *series_get_row(series, row + k);
        }
    return result;
}

void series_estimate_state(const Series *series, Segment segment, size_t row_count, double *state) {
    int n = series->shape.n;
    for (int i = 0; i < n; i++) {
        double t = 0, count = 0, t_sum = 0, q_sum = 0, tt_sum = 0, tq_sum = 0;
        for (size_t k = 0; k < segment.row_count && count < (double)row_count; k++) {
            const double *values = series_get_row(series, segment.first_row + k), q = values[1 + i];
            if (!isnan(q)) {
                count++;
                t_sum += t;
                q_sum += q;
                tt_sum += t * t;
                tq_sum += t * q;
            }
            t += values[0];
        }
        state[n + i] = count > 1 ? (count * tq_sum - t_sum * q_sum) / (count * tt_sum - t_sum * t_sum) : 0;
        state[i] = count > 0 ? (q_sum - state[n + i] * t_sum) / count : 0;
    }
}
