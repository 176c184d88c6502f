#include "shooting/solver.h"

#include "base/task_control.h"
#include "kernels/blas_lock.h"

#include <cblas.h>
#include <lapacke.h>
#include <math.h>
#include <string.h>

static constexpr size_t SCHUR_BATCH_SIZE = 64; // segments in one call of BLAS
static constexpr int MAX_REJECTED_STEPS = 20;
static constexpr double INITIAL_DAMPING = 1;
static constexpr size_t MIN_DAMPED_ITERATIONS = 3; // A step that needed more damping may be merely short.
// A change of the cost by 1 corresponds to one standard error. Fixed priors only prepare for learned ones.
static constexpr double FIXED_PRIORS_TOLERANCE = 4;
static constexpr double LEARNED_PRIORS_TOLERANCE = 0.25;
// A forecast's squared error is proportional to the number of determined weights plus the excess cost.
static constexpr double TOLERANCE_PER_DETERMINED_WEIGHT = 0.02;
static constexpr double COARSE_TOLERANCE = 0.005; // for each residual
static constexpr double NOISE_TOLERANCE = 0.01;   // relative
static constexpr double MIN_NOISE = 1e-6;
// With fewer values than this for each initial coordinate, the states can fit some outputs exactly, whose
// noise estimates would fall to MIN_NOISE. The outputs' noise levels then have a bounded ratio.
static constexpr double MIN_VALUES_PER_STATE = 4;
static constexpr double MAX_NOISE_RATIO = 10;
// Diagonals are raised by this fraction, which exceeds the rounding errors of the Schur complement.
static constexpr double ROUNDING_MARGIN = 1e-13;
static constexpr double MIN_STATE_DAMPING = 1e-6;
static constexpr double MIN_PRECISION = 1e-4;
// A group whose weights the data determine by less than this is pruned, and its precision stops rising.
static constexpr double MIN_DETERMINED_COUNT = 1e-3;
// A pruned weight is frozen once moving it to its mean changes the cost by less than about this.
static constexpr double MAX_FROZEN_EFFECT = 0.01;
static constexpr double MAX_PINNED_DISTANCE = 1e-9;
static constexpr double MAX_PRECISION_FACTOR = 10; // of one update
static constexpr int MAX_PRECISION_UPDATES = 8;    // on one linearisation
// The matrix of a step only sets the rate of convergence, so it is estimated from a sample of the rows. That
// has at least one row in this time, and this many values for each weight.
static constexpr double MAX_SAMPLING_DURATION = 0.6;
static constexpr double MIN_SAMPLES_PER_WEIGHT = 8;
static constexpr double MAX_SAMPLING_INTERVAL = 16;

// The weights and the initial states, with the outputs [row, output_count] that they give.
typedef struct {
    double *weights, *initial_states, *outputs;
} SolverPoint;

struct Solver {
    SolverProblem problem;
    size_t dimension, weight_count;
    double mean_step; // between rows
    SolverPoint current, trial;
    NormalEquations normal;
    // The weights that were not frozen in `normal`. The next four arrays have only these.
    size_t *active_weights, active_count;
    double *reduced;    // like `normal.matrix`, with the initial states eliminated
    double *eliminated; // [SCHUR_BATCH_SIZE, dimension, active_count + 1]
    double *factor;     // [active_count, active_count], column-major: a lower Cholesky factor
    double *step;       // [active_count]
    double *distances;  // [weight_count]: from the priors' means, as the last update of precisions predicted
    bool *is_frozen;    // [weight_count]: the pruned and pinned weights, which the linearisation skips
    double damping;
    double determined_count; // of the weights, in this iteration's last update of precisions
};

// Freezes exactly the pinned weights that have reached their means, and a readout that has no outputs.
static void reset_frozen_weights(Solver *solver) {
    const ShootingModel *model = solver->problem.model;
    bool has_momenta = solver->problem.series->shape.output_count > model->n;
    for (size_t k = 0; k < solver->weight_count; k++)
        solver->is_frozen[k] =
            (!has_momenta && k >= (size_t)model->equations->weight_count) ||
            (model->priors[k].precision >= SOLVER_PINNED_PRECISION &&
             fabs(solver->current.weights[k] - model->priors[k].mean) < MAX_PINNED_DISTANCE);
}

Solver *solver_create(Arena *arena, const SolverProblem *problem) {
    size_t dimension = 2 * (size_t)problem->model->n, weight_count = (size_t)problem->model->weight_count;
    size_t size = weight_count + 1, state_count = problem->segments.count * dimension;
    size_t value_count = problem->series->row_count * (size_t)problem->series->shape.output_count;
    Solver *solver = ARENA_NEW(arena, Solver, 1);
    *solver = (Solver){
        .problem = *problem,
        .dimension = dimension,
        .weight_count = weight_count,
        .mean_step = series_compute_mean_step(problem->series),
        .active_weights = ARENA_NEW(arena, size_t, weight_count),
        .current = {problem->model->weights, problem->initial_states, ARENA_NEW(arena, double, value_count)},
        .trial = {ARENA_NEW(arena, double, weight_count), ARENA_NEW(arena, double, state_count),
                  ARENA_NEW(arena, double, value_count)},
        .normal = {.matrix = arena_allocate(arena, size * size, sizeof(double)),
                   .blocks = arena_allocate(arena, state_count * (dimension + size), sizeof(double))},
        .reduced = arena_allocate(arena, size * size, sizeof(double)),
        .eliminated = arena_allocate(arena, SCHUR_BATCH_SIZE * dimension * size, sizeof(double)),
        .factor = arena_allocate(arena, size * size, sizeof(double)),
        .step = ARENA_NEW(arena, double, weight_count),
        .distances = ARENA_NEW(arena, double, weight_count),
        .is_frozen = ARENA_NEW(arena, bool, weight_count)};
    solver->normal.is_frozen = solver->is_frozen;
    reset_frozen_weights(solver);
    return solver;
}

static PropagatorPass create_pass(const Solver *solver, const SolverPoint *point) {
    return (PropagatorPass){.weights = point->weights,
                            .max_step = solver->problem.model->max_step,
                            .series = solver->problem.series,
                            .segments = solver->problem.segments,
                            .initial_states = point->initial_states,
                            .stop = solver->problem.stop};
}

static void simulate_point(const Solver *solver, const SolverPoint *point, double *states) {
    PropagatorPass pass = create_pass(solver, point);
    const ShootingModel *model = solver->problem.model;
    model->ops->simulate_segments(model->propagator, &pass, point->outputs, states);
}

static double count_values(const Solver *solver) {
    return (double)solver->problem.series->row_count * solver->problem.series->shape.output_count;
}

// Returns the length of a row of a block of `normal`.
static size_t get_block_width(const Solver *solver) {
    return solver->dimension + solver->active_count + 1;
}

typedef enum { ALL_ROWS, SAMPLED_ROWS } MatrixRows;

static void linearise_current_point(Solver *solver, MatrixRows rows) {
    solver->active_count = 0;
    for (size_t k = 0; k < solver->weight_count; k++)
        if (!solver->is_frozen[k])
            solver->active_weights[solver->active_count++] = k;
    double interval = fmin(MAX_SAMPLING_DURATION / solver->mean_step,
                           count_values(solver) / (MIN_SAMPLES_PER_WEIGHT * (double)solver->active_count));
    solver->normal.max_sampling_interval =
        rows == SAMPLED_ROWS ? (int)fmin(interval, MAX_SAMPLING_INTERVAL) : 1;
    PropagatorPass pass = create_pass(solver, &solver->current);
    const ShootingModel *model = solver->problem.model;
    model->ops->linearise_segments(model->propagator, &pass, model->noise, &solver->normal);
}

static double get_absolute_residual(const Series *series, const SolverPoint *point, size_t row, int output) {
    double residual = fabs(point->outputs[row * (size_t)series->shape.output_count + (size_t)output] -
                           series_get_row(series, row)[1 + output]);
    return residual < MAX_RESIDUAL ? residual : MAX_RESIDUAL;
}

static double compute_residual_cost(const Solver *solver, const SolverPoint *point) {
    const Series *series = solver->problem.series;
    double sum = 0, product = 1; // One logarithm serves many factors.
    for (int i = 0; i < series->shape.output_count; i++) {
        double noise = solver->problem.model->noise[i], scale = 1 / (STUDENT_DEGREES * noise * noise);
        for (size_t row = 0; row < series->row_count; row++) {
            double residual = get_absolute_residual(series, point, row, i);
            product *= 1 + scale * residual * residual;
            if (product > 1e200) {
                sum += log(product);
                product = 1;
            }
        }
    }
    return (STUDENT_DEGREES + 1) * (sum + log(product));
}

static WeightPrior get_scaled_prior(const Solver *solver, size_t index) {
    WeightPrior prior = solver->problem.model->priors[index];
    prior.precision *= solver->problem.model->correlation_length;
    return prior;
}

static double compute_cost(const Solver *solver, const SolverPoint *point) {
    double cost = compute_residual_cost(solver, point);
    for (size_t k = 0; k < solver->weight_count; k++) {
        WeightPrior prior = get_scaled_prior(solver, k);
        cost += prior.precision * (point->weights[k] - prior.mean) * (point->weights[k] - prior.mean);
    }
    return cost;
}

static double count_states(const Solver *solver) {
    return (double)(solver->problem.segments.count * solver->dimension);
}

// Returns the residuals of one output that remain after the initial states are fitted.
static double count_free_rows(const Solver *solver) {
    double row_count = (double)solver->problem.series->row_count;
    return fmax(row_count - count_states(solver) / solver->problem.series->shape.output_count, row_count / 4);
}

// Updates the noise and the history. Returns the largest relative change of a noise level.
static double update_noise(const Solver *solver) {
    const Series *series = solver->problem.series;
    SolverHistory *history = solver->problem.history;
    double *noise = solver->problem.model->noise, row_count = (double)series->row_count;
    double output_count = series->shape.output_count, absolute_sum = 0, max_change = 0;
    double free_count = count_free_rows(solver), estimates[2 * MAX_SHOOTING_N], min_noise = MIN_NOISE;
    bool is_ratio_bounded = count_values(solver) < MIN_VALUES_PER_STATE * count_states(solver);
    for (int i = 0; i < series->shape.output_count; i++) {
        double sum = 0;
        for (size_t row = 0; row < series->row_count; row++) {
            double residual = get_absolute_residual(series, &solver->current, row, i);
            absolute_sum += residual;
            sum += residual * residual / (STUDENT_DEGREES * noise[i] * noise[i] + residual * residual);
        }
        estimates[i] = noise[i] * sqrt((STUDENT_DEGREES + 1) * sum / free_count);
        if (is_ratio_bounded)
            min_noise = fmax(min_noise, estimates[i] / MAX_NOISE_RATIO);
    }
    for (int i = 0; i < series->shape.output_count; i++) {
        double updated = fmax(estimates[i], min_noise);
        max_change = fmax(max_change, fabs(updated / noise[i] - 1));
        noise[i] = updated;
    }
    if (history)
        *ARENA_PUSH(history->arena, history->values, history->count) =
            absolute_sum / row_count / output_count;
    return max_change;
}

// Sets `factor` [dimension, dimension] to the row-major lower Cholesky factor of a segment's damped block.
static bool factorise_block(const Solver *solver, const double *block, double damping, double *factor) {
    size_t dimension = solver->dimension;
    for (size_t i = 0; i < dimension; i++) {
        memcpy(factor + i * dimension, block + i * get_block_width(solver), dimension * sizeof *factor);
        factor[i * dimension + i] +=
            ROUNDING_MARGIN * factor[i * dimension + i] + damping + MIN_STATE_DAMPING;
    }
    return LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'U', (int)dimension, factor, (int)dimension) == 0;
}

// Sets `reduced` to the Schur complement of the initial states, which have the damping `damping`.
static bool eliminate_states(Solver *solver, double damping) {
    size_t dimension = solver->dimension, size = solver->active_count + 1, row_count = 0;
    size_t segment_count = solver->problem.segments.count;
    memcpy(solver->reduced, solver->normal.matrix, size * size * sizeof(double));
    for (size_t k = 0; k < size; k++)
        solver->reduced[k * size + k] *= 1 + ROUNDING_MARGIN;
    for (size_t segment = 0; segment < segment_count; segment++) {
        const double *block = solver->normal.blocks + segment * dimension * get_block_width(solver);
        double factor[4 * MAX_SHOOTING_N * MAX_SHOOTING_N], *rows = solver->eliminated + row_count * size;
        if (!factorise_block(solver, block, damping, factor))
            return false;
        for (size_t i = 0; i < dimension; i++) { // This is forward substitution.
            memcpy(rows + i * size, block + i * get_block_width(solver) + dimension, size * sizeof *rows);
            for (size_t j = 0; j < i; j++)
                cblas_daxpy((int)size, -factor[i * dimension + j], rows + j * size, 1, rows + i * size, 1);
            cblas_dscal((int)size, 1 / factor[i * dimension + i], rows + i * size, 1);
        }
        row_count += dimension;
        if (row_count == SCHUR_BATCH_SIZE * dimension || segment + 1 == segment_count) {
            cblas_dsyrk(CblasColMajor, CblasLower, CblasNoTrans, (int)size, (int)row_count, -1,
                        solver->eliminated, (int)size, 1, solver->reduced, (int)size);
            row_count = 0;
        }
    }
    return true;
}

// Sets `factor` and `step` from `reduced`, the priors and the weights' damping `damping`.
static bool solve_for_weights(Solver *solver, double damping) {
    size_t count = solver->active_count, size = count + 1;
    for (size_t k = 0; k < count; k++) {
        size_t index = solver->active_weights[k];
        WeightPrior prior = get_scaled_prior(solver, index);
        memcpy(solver->factor + k * count + k, solver->reduced + k * size + k, (count - k) * sizeof(double));
        solver->factor[k * count + k] += prior.precision + damping;
        solver->step[k] = -solver->reduced[k * size + count] -
                          prior.precision * (solver->current.weights[index] - prior.mean);
    }
    return count == 0 || LAPACKE_dposv_work(LAPACK_COL_MAJOR, 'L', (int)count, 1, solver->factor, (int)count,
                                            solver->step, (int)count) == 0;
}

// Only its prior moves a frozen weight. A pinned one reaches its mean exactly, so a network can be skipped.
static void set_trial_weights(Solver *solver) {
    for (size_t k = 0; k < solver->weight_count; k++) {
        WeightPrior prior = get_scaled_prior(solver, k);
        double weight = solver->current.weights[k];
        solver->trial.weights[k] =
            prior.precision >= SOLVER_PINNED_PRECISION
                ? prior.mean
                : weight - prior.precision / (prior.precision + solver->damping) * (weight - prior.mean);
    }
    for (size_t k = 0; k < solver->active_count; k++)
        solver->trial.weights[solver->active_weights[k]] =
            solver->current.weights[solver->active_weights[k]] + solver->step[k];
}

// Sets the trial point for the current damping. Returns false if a factorisation fails.
static bool propose_trial(Solver *solver) {
    if (!eliminate_states(solver, solver->damping) || !solve_for_weights(solver, solver->damping))
        return false;
    size_t dimension = solver->dimension;
    set_trial_weights(solver);
    for (size_t offset = 0; offset < solver->problem.segments.count * dimension; offset += dimension) {
        const double *block = solver->normal.blocks + offset * get_block_width(solver);
        double factor[4 * MAX_SHOOTING_N * MAX_SHOOTING_N], *state = solver->trial.initial_states + offset;
        factorise_block(solver, block, solver->damping, factor);
        for (size_t i = 0; i < dimension; i++) {
            const double *row = block + i * get_block_width(solver) + dimension;
            state[i] =
                row[solver->active_count] + cblas_ddot((int)solver->active_count, row, 1, solver->step, 1);
        }
        LAPACKE_dpotrs_work(LAPACK_COL_MAJOR, 'U', (int)dimension, 1, factor, (int)dimension, state,
                            (int)dimension);
        for (size_t i = 0; i < dimension; i++)
            state[i] = solver->current.initial_states[offset + i] - state[i];
    }
    return true;
}

// Applies MacKay's update (Neural Computation 4, 415, 1992) to the linearised problem: a group's precision
// becomes the number of its weights that the data determine, over their squared distance from the mean.
// The larger of the previous and the predicted distance counts, so that no penalty outweighs the data.
// Returns an estimate of the gain in 2 log of the marginal likelihood.
static double update_precisions(Solver *solver) {
    int count = (int)solver->active_count, weight_count = (int)solver->weight_count;
    WeightPrior *priors = solver->problem.model->priors;
    if (count == 0 || !solve_for_weights(solver, 0) ||
        LAPACKE_dtrtri_work(LAPACK_COL_MAJOR, 'L', 'N', count, solver->factor, count) != 0)
        return 0;
    double gain = 0;
    solver->determined_count = 0;
    for (int first = 0, end = 0, active_index = 0; first < weight_count; first = end) {
        double determined_count = 0, squared_distance = 0, precision = priors[first].precision;
        for (; end < weight_count && priors[end].group == priors[first].group; end++) {
            double distance = solver->current.weights[end] - priors[end].mean;
            if (active_index == count || solver->active_weights[active_index] != (size_t)end) {
                squared_distance += distance * distance;
                continue;
            }
            ptrdiff_t k = active_index++;
            const double *column = solver->factor + k * (count + 1);
            double next_distance = distance + solver->step[k];
            double determined_fraction = 1 - get_scaled_prior(solver, (size_t)end).precision *
                                                 cblas_ddot(count - (int)k, column, 1, column, 1);
            double effect = solver->reduced[k * (count + 2)] * distance * distance;
            solver->is_frozen[end] = determined_fraction < MIN_DETERMINED_COUNT && effect < MAX_FROZEN_EFFECT;
            determined_count += determined_fraction;
            squared_distance +=
                fmax(solver->distances[end] * solver->distances[end], next_distance * next_distance);
            solver->distances[end] = next_distance;
        }
        solver->determined_count += determined_count;
        bool is_determined = determined_count > 1e-9; // A frozen group has only rounding errors.
        // A precision that is about to fall revives its group.
        if (priors[first].group != 0 && is_determined && determined_count < precision * squared_distance)
            memset(solver->is_frozen + first, 0, (size_t)(end - first) * sizeof(bool));
        if (priors[first].group == 0 || !is_determined)
            continue;
        double max_factor = determined_count > MIN_DETERMINED_COUNT ? MAX_PRECISION_FACTOR : 1;
        double factor = fmin(
            fmax(determined_count / (precision * squared_distance), 1 / MAX_PRECISION_FACTOR), max_factor);
        gain += fabs((determined_count - precision * squared_distance) * log(factor));
        for (int k = first; k < end; k++)
            priors[k].precision = fmax(precision * factor, MIN_PRECISION);
    }
    return gain;
}

// The updates converge slowly, and cost far less than a linearisation. They are therefore repeated if the
// last step needed little damping, which shows that the linearisation predicts the weights.
static double learn_priors(Solver *solver) {
    solver->determined_count = 0;
    for (size_t k = 0; k < solver->weight_count; k++)
        solver->distances[k] = solver->current.weights[k] - solver->problem.model->priors[k].mean;
    blas_acquire_lock();
    double gain = eliminate_states(solver, 0) ? update_precisions(solver) : 0, last_gain = gain;
    int update_count = solver->damping < INITIAL_DAMPING ? MAX_PRECISION_UPDATES : 1;
    for (int k = 1; k < update_count && last_gain > LEARNED_PRIORS_TOLERANCE / MAX_PRECISION_UPDATES; k++)
        last_gain = update_precisions(solver);
    blas_release_lock();
    return gain;
}

// Raises the damping until a step lowers the cost, and takes it. Returns the decrease, 0 if no step lowers
// the cost, or NaN if none can be computed.
static double take_step(Solver *solver) {
    double cost = compute_cost(solver, &solver->current), decrease = NAN;
    for (int attempt = 0; attempt < MAX_REJECTED_STEPS && !is_stopped(solver->problem.stop); attempt++) {
        blas_acquire_lock();
        bool has_trial = propose_trial(solver);
        blas_release_lock();
        if (has_trial) {
            simulate_point(solver, &solver->trial, nullptr);
            decrease = fmax(cost - compute_cost(solver, &solver->trial), 0);
        }
        if (decrease > 0) {
            memcpy(solver->current.weights, solver->trial.weights, solver->weight_count * sizeof(double));
            memcpy(solver->current.initial_states, solver->trial.initial_states,
                   solver->problem.segments.count * solver->dimension * sizeof(double));
            double *outputs = solver->current.outputs;
            solver->current.outputs = solver->trial.outputs;
            solver->trial.outputs = outputs;
            solver->damping /= 5;
            break;
        }
        solver->damping = 4 * fmax(solver->damping, 0.01);
    }
    return decrease;
}

typedef enum { CALL_RUNNING, CALL_CONVERGED, CALL_FAILED } CallStatus;

// One call of solver_minimise.
typedef struct {
    Solver *solver;
    CallStatus status;
    size_t iteration_count;
    size_t history_offset; // The length of the history before the call.
} SolverCall;

static void transfer_call(StateStream *stream, void *context) {
    SolverCall *call = context;
    Solver *solver = call->solver;
    ShootingModel *model = solver->problem.model;
    STATE_TRANSFER_FIELD(stream, call->status);
    STATE_TRANSFER_FIELD(stream, call->iteration_count);
    STATE_TRANSFER_FIELD(stream, solver->damping);
    STATE_TRANSFER_FIELD(stream, model->noise);
    state_stream_transfer_reals(stream, model->weights, solver->weight_count);
    state_stream_transfer(stream, solver->is_frozen, solver->weight_count * sizeof *solver->is_frozen);
    state_stream_transfer(stream, model->priors, solver->weight_count * sizeof *model->priors);
    state_stream_transfer_reals(stream, solver->current.initial_states,
                                solver->problem.segments.count * solver->dimension);
    SolverHistory *history = solver->problem.history;
    for (size_t k = call->history_offset; k < call->history_offset + call->iteration_count; k++) {
        double *residual = k < history->count ? &history->values[k]
                                              : ARENA_PUSH(history->arena, history->values, history->count);
        STATE_TRANSFER_FIELD(stream, *residual);
    }
}

static void record_call(SolverCall *call) {
    const SolverProblem *problem = &call->solver->problem;
    if (!problem->replay_log)
        return;
    size_t count = problem->history->count;
    RunProgress progress = {.phase = "shooting",
                            .step_index = count,
                            .total_step_count = count,
                            .loss = count ? problem->history->values[count - 1] : NAN};
    replay_log_record_state(problem->replay_log, &progress, transfer_call, call);
}

static double get_tolerance(const Solver *solver, SolverMode mode) {
    if (mode == SOLVER_LEARNED_PRIORS)
        return fmax(LEARNED_PRIORS_TOLERANCE, TOLERANCE_PER_DETERMINED_WEIGHT * solver->determined_count);
    return fmax(FIXED_PRIORS_TOLERANCE, mode == SOLVER_COARSE ? COARSE_TOLERANCE * count_values(solver) : 0);
}

// Takes one iteration. Returns false, with `call` in an undefined state, if it was stopped.
static bool advance_call(SolverCall *call, SolverMode mode) {
    Solver *solver = call->solver;
    if (mode != SOLVER_LEARNED_PRIORS)
        reset_frozen_weights(solver);
    linearise_current_point(solver, SAMPLED_ROWS);
    double gain = mode == SOLVER_LEARNED_PRIORS ? learn_priors(solver) : 0, decrease = take_step(solver);
    if (is_stopped(solver->problem.stop))
        return false;
    if (isnan(decrease)) {
        call->status = CALL_FAILED;
        return true;
    }
    call->iteration_count++;
    bool is_noise_settled = update_noise(solver) < NOISE_TOLERANCE;
    if (is_noise_settled &&
        gain + decrease / solver->problem.model->correlation_length < get_tolerance(solver, mode) &&
        (call->iteration_count >= MIN_DAMPED_ITERATIONS || solver->damping < INITIAL_DAMPING ||
         decrease == 0))
        call->status = CALL_CONVERGED;
    else if (decrease == 0)
        solver->damping = INITIAL_DAMPING;
    return true;
}

bool solver_minimise(Solver *solver, SolverMode mode, size_t iteration_count) {
    solver->damping = INITIAL_DAMPING;
    const SolverHistory *history = solver->problem.history;
    SolverCall call = {.solver = solver, .history_offset = history ? history->count : 0};
    if (!iteration_count || !replay_log_begin_call(solver->problem.replay_log, transfer_call, &call))
        return !iteration_count;
    simulate_point(solver, &solver->current, nullptr);
    while (call.status == CALL_RUNNING && call.iteration_count < iteration_count) {
        if (!advance_call(&call, mode))
            return false;
        record_call(&call);
    }
    return call.status != CALL_FAILED;
}

double solver_compute_negative_log_evidence(Solver *solver) {
    reset_frozen_weights(solver);
    simulate_point(solver, &solver->current, nullptr);
    linearise_current_point(solver, ALL_ROWS);
    blas_acquire_lock();
    bool ok = eliminate_states(solver, 0) && solve_for_weights(solver, 0);
    blas_release_lock();
    const ShootingModel *model = solver->problem.model;
    double sum = compute_cost(solver, &solver->current) / 2;
    for (int i = 0; i < solver->problem.series->shape.output_count; i++)
        sum += count_free_rows(solver) * log(model->noise[i]);
    sum /= model->correlation_length;
    for (size_t k = 0; k < solver->active_count; k++)
        sum += log(solver->factor[k * (solver->active_count + 1)] /
                   sqrt(get_scaled_prior(solver, solver->active_weights[k]).precision));
    return ok ? sum : NAN;
}

// The residuals are clipped, so that outliers do not hide a correlation.
void solver_estimate_correlation(Solver *solver) {
    const Series *series = solver->problem.series;
    size_t output_count = (size_t)series->shape.output_count;
    simulate_point(solver, &solver->current, nullptr);
    double product_sum = 0, square_sum = 0;
    for (size_t i = 0; i < output_count; i++)
        for (size_t k = 0; k < solver->problem.segments.count; k++) {
            Segment segment = solver->problem.segments.items[k];
            double previous = 0, noise = solver->problem.model->noise[i];
            for (size_t row = segment.first_row; row < segment.first_row + segment.row_count; row++) {
                double residual =
                    solver->current.outputs[row * output_count + i] - series_get_row(series, row)[1 + i];
                residual = fmin(fmax(residual / noise, -3), 3);
                product_sum += residual * previous;
                square_sum += residual * residual;
                previous = residual;
            }
        }
    // Residuals below MIN_NOISE count as independent noise of that size.
    double correlation =
        fmax(product_sum / fmax(square_sum, (double)(series->row_count * output_count) / 2), 0);
    solver->problem.model->correlation_length = (1 + correlation) / (1 - correlation);
}

void solver_compute_states(Solver *solver, double *states) {
    simulate_point(solver, &solver->current, states);
}

bool solver_compute_reduced_system(Solver *solver, ReducedSystem *system) {
    memset(solver->is_frozen, 0, solver->weight_count * sizeof(bool));
    simulate_point(solver, &solver->current, nullptr);
    linearise_current_point(solver, ALL_ROWS);
    blas_acquire_lock();
    bool ok = eliminate_states(solver, 0);
    blas_release_lock();
    size_t count = solver->weight_count, size = count + 1;
    *system = (ReducedSystem){.cost = compute_residual_cost(solver, &solver->current),
                              .matrix = solver->factor,
                              .gradient = solver->step};
    for (size_t j = 0; j < count; j++) {
        system->gradient[j] = solver->reduced[j * size + count];
        for (size_t i = j; i < count; i++)
            system->matrix[i * count + j] = system->matrix[j * count + i] = solver->reduced[j * size + i];
    }
    return ok;
}
