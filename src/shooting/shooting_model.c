#include "shooting/shooting_model.h"

#include "kernels/blas_lock.h"

#include <lapacke.h>
#include <math.h>
#include <string.h>

static constexpr double INITIAL_NOISE = 0.1;
static constexpr double INITIAL_MAX_STEP = 0.25;
static constexpr double READOUT_PRECISION = 0.01;
static constexpr double REGRESSION_RIDGE = 1e-6;

ShootingModel *shooting_model_create(Arena *arena, Equations *equations, int n) {
    ShootingModel *model = ARENA_NEW(arena, ShootingModel, 1);
    int weight_count = propagator_count_weights(equations, n);
    *model = (ShootingModel){.equations = equations,
                             .n = n,
                             .weight_count = weight_count,
                             .weights = ARENA_NEW(arena, double, (size_t)weight_count),
                             .priors = ARENA_NEW(arena, WeightPrior, (size_t)weight_count),
                             .correlation_length = 1,
                             .max_step = INITIAL_MAX_STEP,
                             .ops = BACKEND_SELECT(propagator_ops, equations->backend)};
    model->propagator = model->ops->create(arena, equations, n);
    for (int k = 0; k < weight_count; k++) {
        int index = k - equations->weight_count; // in the readout
        model->weights[k] = index < 0 ? equations->initial_weights[k] : index % (n + 2) == 0;
        model->priors[k] = index < 0
                               ? equations->priors[k]
                               : (WeightPrior){.mean = model->weights[k], .precision = READOUT_PRECISION};
    }
    for (int i = 0; i < 2 * n; i++)
        model->noise[i] = INITIAL_NOISE;
    return model;
}

void shooting_model_initialise_readout(ShootingModel *model, const Series *series) {
    constexpr int MAX_SIZE = MAX_SHOOTING_N + 1;
    int n = model->n, size = n + 1;
    if (series->shape.output_count == n || model->equations->is_state_observed)
        return;
    double matrix[MAX_SIZE * MAX_SIZE] = {}, *readout = model->weights + model->equations->weight_count;
    for (int i = 0; i < size; i++)
        matrix[i * size + i] = REGRESSION_RIDGE;
    for (int k = 0; k < n * size; k++)
        readout[k] *= REGRESSION_RIDGE;
    size_t window_length = 2 * series_compute_stride(series) + 1;
    for (size_t row = 0, length = 0; row < series->row_count; row++) {
        length++;
        if (length == window_length || (length > 1 && *series_get_row(series, row) == 0)) {
            Segment window = {row + 1 - length, length};
            double state[2 * MAX_SHOOTING_N + 1], *features = state + n;
            series_estimate_state(series, window, length, state);
            features[n] = 1;
            const double *momenta = series_get_row(series, window.first_row + length / 2) + 1 + n;
            for (int e = 0; e < size; e++) {
                for (int i = 0; i < size; i++)
                    matrix[i * size + e] += features[i] * features[e];
                for (int i = 0; i < n; i++)
                    readout[i * size + e] += momenta[i] * features[e];
            }
            length = 0;
        }
        length = *series_get_row(series, row) == 0 ? 0 : length;
    }
    blas_acquire_lock();
    LAPACKE_dposv_work(LAPACK_COL_MAJOR, 'U', size, n, matrix, size, readout,
                       size); // The ridge makes it definite.
    blas_release_lock();
    for (int k = model->equations->weight_count; k < model->weight_count; k++)
        model->priors[k].mean = model->weights[k];
}

double shooting_model_compute_mean_noise(const ShootingModel *model, int output_count) {
    double sum = 0;
    for (int i = 0; i < output_count; i++)
        sum += log(model->noise[i]);
    return exp(sum / output_count);
}

static void simulate_segments(void *context, const Series *series, SegmentList segments,
                              const double *initial_states, double *outputs) {
    ShootingModel *model = context;
    PropagatorPass pass = {.weights = model->weights,
                           .max_step = model->max_step,
                           .series = series,
                           .segments = segments,
                           .initial_states = initial_states};
    model->ops->simulate_segments(model->propagator, &pass, outputs, nullptr);
}

Simulator shooting_model_get_simulator(ShootingModel *model) {
    return (Simulator){.simulate_segments = simulate_segments,
                       .context = model,
                       .n = model->n,
                       .noise = model->noise,
                       .is_state_observed = model->equations->is_state_observed};
}

const double *shooting_model_invert_readout(Arena *arena, const ShootingModel *model) {
    const Equations *equations = model->equations;
    int n = model->n, size = n + 1;
    double *inverse = ARENA_NEW(arena, double, (size_t)size *(size_t)size);
    for (int i = 0; i < size; i++)
        inverse[i * size + i] = 1;
    if (equations->is_state_observed)
        return inverse;
    if (!equations->is_second_order)
        return nullptr;
    // The readout and a last row (0, ..., 0, 1) form a square matrix, which LAPACK sees transposed.
    double *matrix = arena_copy(arena, inverse, (size_t)size * (size_t)size, sizeof *matrix);
    memcpy(matrix, model->weights + equations->weight_count, (size_t)n * (size_t)size * sizeof *matrix);
    lapack_int pivots[MAX_SHOOTING_N + 1];
    blas_acquire_lock();
    lapack_int status = LAPACKE_dgesv_work(LAPACK_COL_MAJOR, size, size, matrix, size, pivots, inverse, size);
    blas_release_lock();
    return status == 0 ? inverse : nullptr;
}
