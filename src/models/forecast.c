#include "models/forecast.h"

#include "base/finite.h"

// The noise, in standardised units, that is assumed for a model that has no estimate.
static constexpr double ASSUMED_NOISE = 0.1;

typedef struct {
    Predictor *predictor;
    SeriesUnits units;
    double noise[2 * MAX_SHOOTING_N];
    double states[TILE * 2 * MAX_SHOOTING_N];
} PredictorSimulation;

// Simulates at most TILE segments. Returns the end of their outputs.
static double *simulate_tile(PredictorSimulation *simulation, const Series *series, SegmentList segments,
                             const double *initial_states, double *outputs) {
    size_t dimension = 2 * (size_t)series->shape.n, output_count = (size_t)series->shape.output_count;
    const double *centres = simulation->units.centres + 1, *scales = simulation->units.scales + 1;
    double *states = simulation->states, steps[TILE], *end = outputs;
    for (size_t k = 0; k < segments.count * dimension; k++)
        states[k] = initial_states[k] * scales[k % dimension] + centres[k % dimension];
    for (size_t offset = 0, remaining_count = segments.count; remaining_count > 0; offset++) {
        end = outputs;
        remaining_count = 0;
        for (size_t k = 0; k < segments.count; k++) {
            Segment segment = segments.items[k];
            for (size_t i = 0; i < output_count && offset < segment.row_count; i++)
                end[offset * output_count + i] = (states[k * dimension + i] - centres[i]) / scales[i];
            end += segment.row_count * output_count;
            bool has_next_row = offset + 1 < segment.row_count;
            steps[k] = has_next_row ? *series_get_row(series, segment.first_row + offset) * scales[-1] : 0;
            remaining_count += has_next_row;
        }
        predictor_step(simulation->predictor, states, (StepSizes){.per_sample = steps}, DIRECTION_FORWARD,
                       states, remaining_count > 0 ? segments.count : 0);
    }
    return end;
}

static void simulate_segments(void *context, const Series *series, SegmentList segments,
                              const double *initial_states, double *outputs) {
    for (size_t first = 0; first < segments.count; first += TILE)
        outputs =
            simulate_tile(context, series,
                          (SegmentList){segments.items + first, tile_get_sample_count(first, segments.count)},
                          initial_states + first * 2 * (size_t)series->shape.n, outputs);
}

Simulator forecast_create_simulator(Arena *arena, Predictor *predictor, const SeriesUnits *units) {
    const TrajectoryModel *model = predictor_find_trajectory_model(predictor);
    if (model)
        return shooting_model_get_simulator(model->shooting);
    PredictorSimulation *simulation = ARENA_NEW(arena, PredictorSimulation, 1);
    simulation->predictor = predictor;
    simulation->units = *units;
    int n = predictor_get_model(predictor)->dimension / 2;
    for (int i = 0; i < 2 * n; i++)
        simulation->noise[i] = ASSUMED_NOISE;
    return (Simulator){.simulate_segments = simulate_segments,
                       .context = simulation,
                       .n = n,
                       .noise = simulation->noise,
                       .is_state_observed = true};
}

// A model that was trained on pairs has no unit of time in common with other models, so its windows count
// rows.
static SeriesUnits get_units(const Predictor *predictor, const Series *table) {
    const TrajectoryModel *model = predictor_find_trajectory_model(predictor);
    if (model)
        return model->units;
    Normalisation normalisation = predictor_get_normalisation(predictor);
    SeriesUnits units = {};
    for (int i = 0; i < 2 * table->shape.n; i++) {
        units.centres[1 + i] = normalisation.centre[i];
        units.scales[1 + i] = normalisation.scale[i];
    }
    double step = series_compute_mean_step(table);
    units.scales[0] = step > 0 ? step : 1;
    return units;
}

static size_t choose_window_length(const Predictor *predictor, const Series *series) {
    const TrajectoryModel *model = predictor_find_trajectory_model(predictor);
    if (!model)
        return WINDOW_LENGTH;
    double length = round(model->shooting->segment_duration / series_compute_mean_step(series));
    return (size_t)fmax(fmin(length, (double)series->row_count), WINDOW_LENGTH / 8.0);
}

static bool has_all_outputs(const Series *series, size_t row) {
    return are_all_finite(series_get_row(series, row) + 1, (size_t)series->shape.output_count);
}

static bool has_any_output(const Series *series, size_t row) {
    for (int i = 0; i < series->shape.output_count; i++)
        if (!isnan(series_get_row(series, row)[1 + i]))
            return true;
    return false;
}

// Appends the windows of `trajectory`. Each starts at a row with all outputs, and ends at one with any. A
// window that would have too few such rows to determine its state is joined to the previous one.
static void add_windows(Arena *arena, const Series *series, Segment trajectory, size_t max_length,
                        SegmentList *windows) {
    size_t length = trajectory.row_count;
    while (length > 1 && !has_any_output(series, trajectory.first_row + length - 1))
        length--;
    size_t window_count = (length - 1) / max_length + 1;
    for (size_t k = 0; k < window_count; k++) {
        size_t first_row = trajectory.first_row + k * length / window_count, complete_count = 0;
        size_t end_row = trajectory.first_row + (k + 1) * length / window_count;
        while (first_row < end_row && !has_all_outputs(series, first_row))
            first_row++;
        for (size_t row = first_row; row < end_row; row++)
            complete_count += has_all_outputs(series, row);
        if (k == 0 || complete_count >= 4)
            *ARENA_PUSH(arena, windows->items, windows->count) = (Segment){.first_row = first_row};
        Segment *window = &windows->items[windows->count - 1];
        window->row_count = end_row - window->first_row;
    }
}

double *forecast_compute_states(Arena *arena, Predictor *predictor, const Series *table) {
    SeriesUnits units = get_units(predictor, table);
    Series series = series_standardise(arena, table, &units);
    SegmentList trajectories = series_cut_segments(arena, &series, series.row_count), windows = {};
    size_t dimension = 2 * (size_t)series.shape.n, window_length = choose_window_length(predictor, &series);
    for (size_t k = 0; k < trajectories.count; k++)
        add_windows(arena, &series, trajectories.items[k], window_length, &windows);
    Simulator simulator = forecast_create_simulator(arena, predictor, &units);
    double *initial_states = arena_allocate(arena, windows.count * dimension, sizeof(double));
    state_fitter_fit(state_fitter_create(arena, &simulator, segments_find_max_length(windows)), &series,
                     windows, series_compute_stride(&series), nullptr, initial_states);

    for (size_t k = 0; k < windows.count; k++)
        windows.items[k].row_count =
            (k + 1 < windows.count ? windows.items[k + 1].first_row : series.row_count) -
            windows.items[k].first_row;
    series.shape.output_count = (int)dimension;
    double *states = arena_allocate(arena, series.row_count * dimension, sizeof(double));
    simulator.simulate_segments(simulator.context, &series, windows, initial_states, states);
    for (size_t k = 0; k < series.row_count * dimension; k++)
        states[k] = states[k] * units.scales[1 + k % dimension] + units.centres[1 + k % dimension];
    return states;
}
