#include "models/trajectory_stepper.h"

#include "base/finite.h"

struct TrajectoryStepper {
    const TrajectoryModel *model;
    Simulator simulator;
    const double *inverse_readout; // If it is null, `fitter` finds the latent states.
    StateFitter *fitter;
    Series series; // two rows for each state
    Segment first_rows[TILE], pairs[TILE];
    double *latent_states, *outputs;
};

TrajectoryStepper *trajectory_stepper_create(Arena *arena, const TrajectoryModel *model) {
    TrajectoryStepper *stepper = ARENA_NEW(arena, TrajectoryStepper, 1);
    size_t dimension = 2 * (size_t)model->shape.n, row_count = 2 * (size_t)TILE;
    *stepper = (TrajectoryStepper){
        .model = model,
        .simulator = shooting_model_get_simulator(model->shooting),
        .inverse_readout = shooting_model_invert_readout(arena, model->shooting),
        .series = {model->shape, row_count,
                   arena_allocate(arena, row_count * series_get_width(&model->shape), sizeof(double))},
        .latent_states = arena_allocate(arena, TILE * dimension, sizeof(double)),
        .outputs = arena_allocate(arena, row_count * dimension, sizeof(double))};
    stepper->series.shape.output_count = (int)dimension;
    double *noise = ARENA_NEW(arena, double, dimension); // One row determines the state for any noise.
    for (size_t i = 0; i < dimension; i++)
        noise[i] = 0.01;
    stepper->simulator.noise = noise;
    stepper->fitter = state_fitter_create(arena, &stepper->simulator, 1);
    for (size_t k = 0; k < TILE; k++) {
        stepper->first_rows[k] = (Segment){2 * k, 1};
        stepper->pairs[k] = (Segment){2 * k, 2};
    }
    return stepper;
}

// Sets the latent state of each of the first `count` pairs of rows from the outputs in its first row.
static void compute_latent_states(TrajectoryStepper *stepper, size_t count) {
    if (!stepper->inverse_readout) {
        state_fitter_fit(stepper->fitter, &stepper->series, (SegmentList){stepper->first_rows, count}, 1,
                         nullptr, stepper->latent_states);
        return;
    }
    size_t n = (size_t)stepper->series.shape.n;
    for (size_t k = 0; k < count; k++) {
        const double *q = series_get_row(&stepper->series, 2 * k) + 1, *p = q + n;
        double *state = stepper->latent_states + 2 * n * k;
        for (size_t i = 0; i < n; i++) {
            const double *weights = stepper->inverse_readout + i * (n + 1);
            state[i] = q[i];
            state[n + i] = weights[n];
            for (size_t j = 0; j < n; j++)
                state[n + i] += weights[j] * p[j];
        }
    }
}

void trajectory_stepper_advance(TrajectoryStepper *stepper, const double *states, const double *steps,
                                const double *covariates, double *images, size_t count) {
    const SeriesUnits *units = &stepper->model->units;
    const Series *series = &stepper->series;
    size_t dimension = 2 * (size_t)series->shape.n, width = series_get_width(&series->shape);
    size_t covariate_count = width - 1 - dimension;
    for (size_t row = 0; row < 2 * count; row++)
        for (size_t j = 0; j < width; j++) {
            double value = j == 0           ? steps[row / 2]
                           : j <= dimension ? states[row / 2 * dimension + j - 1]
                                            : covariates[row * covariate_count + j - 1 - dimension];
            series_get_row(series, row)[j] = (value - units->centres[j]) / units->scales[j];
        }
    compute_latent_states(stepper, count);
    stepper->simulator.simulate_segments(stepper->simulator.context, series,
                                         (SegmentList){stepper->pairs, count}, stepper->latent_states,
                                         stepper->outputs);
    for (size_t k = 0; k < count; k++) {
        // Adding the change keeps a step of 0 exact.
        const double *targets = series_get_row(series, 2 * k) + 1,
                     *start = stepper->outputs + 2 * k * dimension;
        bool is_valid = are_all_finite(targets, dimension);
        for (size_t i = 0; i < dimension; i++)
            images[k * dimension + i] =
                is_valid
                    ? states[k * dimension + i] + (start[dimension + i] - start[i]) * units->scales[1 + i]
                    : NAN;
    }
}
