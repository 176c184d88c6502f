#include "shooting/state_fitter.h"

#include "base/task_control.h"
#include "kernels/blas_lock.h"
#include "shooting/propagator.h"

#include <lapacke.h>
#include <math.h>
#include <string.h>

static constexpr int MAX_DIMENSION = 2 * MAX_SHOOTING_N;
static constexpr size_t MAX_BATCH_SIZE = 40;
static constexpr size_t MAX_BATCH_ROWS = 1 << 14;
static constexpr size_t FIRST_LENGTH = 8;
static constexpr size_t ESTIMATE_ROW_COUNT = 3;
static constexpr int MAX_ITERATIONS = 12; // for each length
static constexpr double DIFFERENCE_STEP = 0x1p-24;
static constexpr double INITIAL_DAMPING = 1e-6;
static constexpr double MIN_REJECTED_DAMPING = 1e-2;
// A fit has converged once the predicted decrease of its cost is below these.
static constexpr double RELATIVE_TOLERANCE = 1e-5;
static constexpr double COARSE_RELATIVE_TOLERANCE = 0.02; // of a fit that is only a starting point
static constexpr double ABSOLUTE_TOLERANCE = 1e-20;
// The noise is scaled up to at least this, so that a smaller residual is never an outlier.
static constexpr double MIN_NOISE = 0.01;

// The best state of one segment so far, and the normal equations there.
typedef struct {
    Segment segment;
    double *state, *matrix, *gradient;
    double trial[MAX_DIMENSION];
    double cost, damping, tolerance;
} StateFit;

struct StateFitter {
    Simulator simulator;
    size_t dimension, batch_size;
    bool is_coarse;
    double inverse_noise[MAX_DIMENSION];
    StateFit *fits; // [batch_size]
    // Each trial state is simulated with a perturbed copy for each coordinate, which give its Jacobian.
    Segment *segments;
    double *initial_states, *outputs;
};

StateFitter *state_fitter_create(Arena *arena, const Simulator *simulator, size_t max_length) {
    size_t dimension = 2 * (size_t)simulator->n, batch_size = MAX_BATCH_ROWS / max_length + 1;
    batch_size = batch_size < MAX_BATCH_SIZE ? batch_size : MAX_BATCH_SIZE;
    size_t copy_count = batch_size * (dimension + 1);
    StateFitter *fitter = ARENA_NEW(arena, StateFitter, 1);
    *fitter =
        (StateFitter){.simulator = *simulator,
                      .dimension = dimension,
                      .batch_size = batch_size,
                      .fits = ARENA_NEW(arena, StateFit, batch_size),
                      .segments = ARENA_NEW(arena, Segment, copy_count),
                      .initial_states = arena_allocate(arena, copy_count * dimension, sizeof(double)),
                      .outputs = arena_allocate(arena, copy_count * max_length * dimension, sizeof(double))};
    for (size_t k = 0; k < batch_size; k++) {
        fitter->fits[k].matrix = arena_allocate(arena, dimension * dimension, sizeof(double));
        fitter->fits[k].gradient = ARENA_NEW(arena, double, dimension);
    }
    return fitter;
}

void state_fitter_use_coarse_tolerance(StateFitter *fitter) {
    fitter->is_coarse = true;
}

// Accepts the trial state of `fit` if it lowers the cost. `outputs` are those of its copies.
static void evaluate_trial(const StateFitter *fitter, const Series *series, StateFit *fit, size_t row_count,
                           const double *outputs) {
    size_t dimension = fitter->dimension, output_count = (size_t)series->shape.output_count;
    size_t value_count = row_count * output_count;
    double matrix[MAX_DIMENSION * MAX_DIMENSION], gradient[MAX_DIMENSION] = {}, cost = 0;
    memset(matrix, 0, dimension * dimension * sizeof *matrix);
    for (size_t k = 0; k < value_count; k++) {
        double target =
            series_get_row(series, fit->segment.first_row + k / output_count)[1 + k % output_count];
        if (isnan(target))
            continue;
        bool is_diverged = !(fabs(outputs[k] - target) < MAX_RESIDUAL);
        double scale = fitter->inverse_noise[k % output_count], derivatives[MAX_DIMENSION];
        double residual = scale * (is_diverged ? MAX_RESIDUAL : outputs[k] - target);
        double weight = 1 / (STUDENT_DEGREES + residual * residual);
        cost += log1p(residual * residual / STUDENT_DEGREES);
        for (size_t i = 0; i < dimension && !is_diverged; i++) {
            derivatives[i] = scale * (outputs[(i + 1) * value_count + k] - outputs[k]) / DIFFERENCE_STEP;
            gradient[i] += weight * derivatives[i] * residual;
            for (size_t j = 0; j <= i; j++)
                matrix[i * dimension + j] += weight * derivatives[i] * derivatives[j];
        }
    }
    if (!(cost < fit->cost)) {
        fit->damping = fmax(10 * fit->damping, MIN_REJECTED_DAMPING);
        return;
    }
    fit->cost = cost;
    fit->damping /= 10;
    memcpy(fit->state, fit->trial, dimension * sizeof(double));
    memcpy(fit->gradient, gradient, dimension * sizeof(double));
    memcpy(fit->matrix, matrix, dimension * dimension * sizeof(double));
}

// Sets the next trial state. Returns false if the fit has converged or its matrix is singular.
static bool propose_trial(StateFit *fit, int dimension) {
    double matrix[MAX_DIMENSION * MAX_DIMENSION], step[MAX_DIMENSION], decrease = 0;
    memcpy(matrix, fit->matrix, (size_t)dimension * (size_t)dimension * sizeof *matrix);
    for (int i = 0; i < dimension; i++) {
        matrix[i * dimension + i] = matrix[i * dimension + i] * (1 + fit->damping) + 1e-12;
        step[i] = fit->gradient[i];
    }
    blas_acquire_lock();
    lapack_int status =
        LAPACKE_dposv_work(LAPACK_COL_MAJOR, 'U', dimension, 1, matrix, dimension, step, dimension);
    blas_release_lock();
    for (int i = 0; i < dimension; i++) {
        fit->trial[i] = fit->state[i] - step[i];
        decrease += step[i] * fit->gradient[i];
    }
    return status == 0 && decrease > fit->tolerance * fit->cost + ABSOLUTE_TOLERANCE;
}

// Fits each of `fits` [count] to its first `length` rows. It reorders `fits`.
static void fit_leading_rows(StateFitter *fitter, const Series *series, StateFit **fits, size_t count,
                             size_t length) {
    size_t dimension = fitter->dimension, copy_count = dimension + 1;
    for (int iteration = 0; iteration < MAX_ITERATIONS && count > 0; iteration++) {
        for (size_t k = 0; k < count * copy_count; k++) {
            const StateFit *fit = fits[k / copy_count];
            fitter->segments[k] = (Segment){
                fit->segment.first_row, fit->segment.row_count < length ? fit->segment.row_count : length};
            for (size_t i = 0; i < dimension; i++)
                fitter->initial_states[k * dimension + i] =
                    fit->trial[i] + (i + 1 == k % copy_count ? DIFFERENCE_STEP : 0);
        }
        fitter->simulator.simulate_segments(fitter->simulator.context, series,
                                            (SegmentList){fitter->segments, count * copy_count},
                                            fitter->initial_states, fitter->outputs);
        const double *outputs = fitter->outputs;
        size_t remaining_count = 0;
        for (size_t k = 0; k < count; k++) {
            size_t row_count = fitter->segments[k * copy_count].row_count;
            evaluate_trial(fitter, series, fits[k], row_count, outputs);
            outputs += copy_count * row_count * (size_t)series->shape.output_count;
            if (propose_trial(fits[k], (int)dimension))
                fits[remaining_count++] = fits[k];
        }
        count = remaining_count;
    }
}

static void fit_batch(StateFitter *fitter, const Series *series, size_t batch_size, size_t stride,
                      const atomic_bool *stop) {
    for (size_t length = FIRST_LENGTH * stride, fitted_length = 0; !is_stopped(stop); length *= 2) {
        StateFit *fits[MAX_BATCH_SIZE];
        size_t count = 0;
        for (StateFit *fit = fitter->fits; fit < fitter->fits + batch_size; fit++)
            if (fit->segment.row_count > fitted_length) {
                fit->cost = INFINITY;
                fit->damping = INITIAL_DAMPING;
                fit->tolerance = fitter->is_coarse || fit->segment.row_count > length
                                     ? COARSE_RELATIVE_TOLERANCE
                                     : RELATIVE_TOLERANCE;
                memcpy(fit->trial, fit->state, fitter->dimension * sizeof(double));
                fits[count++] = fit;
            }
        if (count == 0)
            return;
        fit_leading_rows(fitter, series, fits, count, length);
        fitted_length = length;
    }
}

static void estimate_state(const StateFitter *fitter, const Series *series, Segment segment, size_t stride,
                           double *state) {
    series_estimate_state(series, segment, ESTIMATE_ROW_COUNT * stride, state);
    const double *outputs = series_get_row(series, segment.first_row) + 1;
    for (int i = series->shape.n; i < series->shape.output_count && fitter->simulator.is_state_observed; i++)
        state[i] = isnan(outputs[i]) ? 0 : outputs[i];
}

void state_fitter_fit(StateFitter *fitter, const Series *series, SegmentList segments, size_t stride,
                      const atomic_bool *stop, double *states) {
    const double *noise = fitter->simulator.noise;
    double max_noise = 0;
    for (int i = 0; i < series->shape.output_count; i++)
        max_noise = fmax(max_noise, noise[i]);
    for (int i = 0; i < series->shape.output_count; i++)
        fitter->inverse_noise[i] = fmin(1, max_noise / MIN_NOISE) / noise[i];
    for (size_t first = 0; first < segments.count; first += fitter->batch_size) {
        size_t count =
            segments.count - first < fitter->batch_size ? segments.count - first : fitter->batch_size;
        for (size_t k = 0; k < count; k++) {
            StateFit *fit = &fitter->fits[k];
            fit->segment = segments.items[first + k];
            fit->state = states + (first + k) * fitter->dimension;
            estimate_state(fitter, series, fit->segment, stride, fit->state);
        }
        fit_batch(fitter, series, count, stride, stop);
    }
}
