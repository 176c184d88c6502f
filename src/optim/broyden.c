#include "optim/broyden.h"

#include <cblas.h>
#include <math.h>
#include <string.h>

// The weight of the latest step in the moving geometric mean of the exact step lengths.
static constexpr double LENGTH_SMOOTHING = 0.3;
// These first line searches, and all up to this size, start from length 1, so their second trial is nearly
// exact. With inexact steps, a small model drifts along its flat directions and converges too soon to return.
static constexpr size_t UNIT_LENGTH_ITERATION_COUNT = 100;
static constexpr int MAX_UNIT_LENGTH_SIZE = 16;
// Self-scaling changes `scale` exponentially, so beyond this factor it is multiplied into `dense`.
static constexpr double MAX_SCALE_FACTOR = 1e3;

BroydenState broyden_create_state(Arena *arena, size_t size, size_t max_iteration_count) {
    size_t matrix_size = size * size, pending_size = size * BROYDEN_MAX_PENDING_COLUMNS;
    return (BroydenState){.iteration = quasi_newton_create_state(arena, size, max_iteration_count),
                          .dense = ARENA_NEW(arena, double, matrix_size),
                          .pending = ARENA_NEW(arena, double, pending_size),
                          .hg = ARENA_NEW(arena, double, size),
                          .hy = ARENA_NEW(arena, double, size)};
}

static double *get_pending_column(const BroydenState *state, int index) {
    return state->pending + (ptrdiff_t)index * state->iteration.last_step.size;
}

static double *get_subtracted_columns(const BroydenState *state) {
    return get_pending_column(state, BROYDEN_MAX_PENDING_COLUMNS - state->subtracted_count);
}

// Adds `sign` scale C C' g to `hg`, where C is `columns` and g is the gradient.
static void add_pending_product(BroydenState *state, const double *columns, int column_count, double sign) {
    const AcceptedStep *step = &state->iteration.last_step;
    int size = step->size;
    double weights[BROYDEN_MAX_PENDING_COLUMNS];
    cblas_dgemv(CblasColMajor, CblasTrans, size, column_count, 1, columns, size, step->gradient, 1, 0,
                weights, 1);
    cblas_dgemv(CblasColMajor, CblasNoTrans, size, column_count, sign * state->scale, columns, size, weights,
                1, 1, state->hg, 1);
}

// Sets `hg` to H times the gradient.
static void multiply_gradient(BroydenState *state) {
    const AcceptedStep *step = &state->iteration.last_step;
    cblas_dsymv(CblasColMajor, CblasLower, step->size, state->scale, state->dense, step->size, step->gradient,
                1, 0, state->hg, 1);
    add_pending_product(state, state->pending, state->added_count, 1);
    add_pending_product(state, get_subtracted_columns(state), state->subtracted_count, -1);
}

static void flush_pending_updates(BroydenState *state, int size) {
    double factor = fmax(state->scale, 1 / state->scale) > MAX_SCALE_FACTOR ? state->scale : 1;
    cblas_dsyrk(CblasColMajor, CblasLower, CblasNoTrans, size, state->added_count, factor, state->pending,
                size, factor, state->dense, size);
    cblas_dsyrk(CblasColMajor, CblasLower, CblasNoTrans, size, state->subtracted_count, -factor,
                get_subtracted_columns(state), size, 1, state->dense, size);
    state->scale /= factor;
    state->added_count = state->subtracted_count = 0;
}

BroydenScaling broyden_compute_scaling(double b, double h, int size) {
    double a = fmax(b * h - 1, 1e-12);
    double rho_minus = fmin(1, h * (1 - sqrt(a / (1 + a))));
    double theta = fmax((rho_minus - 1) / a, fmin(1 / rho_minus, (1 - b) / b));
    double rho_plus = fmin(1, 1 / b), sigma = 1 + theta * a;
    double sigma_root = size > 1 ? pow(fabs(sigma), 1.0 / (1 - size)) : 1;
    // In exact arithmetic theta <= 1, so 1 / theta limits tau only when `rho_minus` is lost to cancellation.
    double tau = theta <= 0 ? fmin(rho_plus * sigma_root, sigma) : rho_plus * fmin(sigma_root, 1 / theta);
    return (BroydenScaling){.theta = theta, .phi = (1 - theta) / sigma, .tau = tau};
}

// Adds `weight` u u' to H, with u = `s_factor` s + `hy_factor` hy, and updates `hg`.
static void add_outer_product(BroydenState *state, double weight, double s_factor, double hy_factor) {
    const AcceptedStep *step = &state->iteration.last_step;
    double *column = get_pending_column(
        state, weight < 0 ? BROYDEN_MAX_PENDING_COLUMNS - ++state->subtracted_count : state->added_count++);
    double root = sqrt(fabs(weight) / state->scale);
    for (int i = 0; i < step->size; i++)
        column[i] = root * (s_factor * step->s[i] + hy_factor * state->hy[i]);
    add_pending_product(state, column, 1, weight < 0 ? -1 : 1);
}

// Replaces H by (H - hy hy' / yhy + phi yhy v v') / tau + s s' / sy, with v = s / sy - hy / yhy, and updates
// `hg`. Completing the square in s leaves two outer products.
static void apply_last_step(BroydenState *state) {
    const AcceptedStep *step = &state->iteration.last_step;
    int size = step->size;
    double sy = cblas_ddot(size, step->s, 1, step->y, 1), yhy = cblas_ddot(size, state->hy, 1, step->y, 1);
    double b = -step->length * step->directional_derivative / sy, h = yhy / sy;
    BroydenScaling scaling = broyden_compute_scaling(b, h, size);
    double phi = scaling.phi, tau = scaling.tau, s_weight = phi * h + tau;
    add_outer_product(state, s_weight / sy, 1, -phi / s_weight);
    add_outer_product(state, (tau * (phi - 1) / h - phi) / s_weight / sy, 0, 1);
    cblas_dscal(size, 1 / tau, state->hg, 1);
    state->scale /= tau;

    // Self-scaling keeps H too large, so a line search from length 1 would nearly always need a second trial.
    // On a quadratic, `b` is the length at which the last search had its minimum.
    double *length = &state->iteration.initial_length;
    if (size > MAX_UNIT_LENGTH_SIZE && state->iteration.iteration_count >= UNIT_LENGTH_ITERATION_COUNT)
        *length = fmin(1, *length * pow(b / *length, LENGTH_SMOOTHING));
}

static void compute_direction(const BroydenState *state, int size, double *direction) {
    for (int i = 0; i < size; i++)
        direction[i] = -state->hg[i];
}

static void broyden_reset_hessian(void *context, const AcceptedStep *step, double *direction) {
    BroydenState *state = context;
    size_t size = (size_t)step->size;
    for (size_t column = 0; column < size; column++) {
        double *diagonal = state->dense + column * (size + 1);
        memset(diagonal, 0, (size - column) * sizeof *diagonal);
        *diagonal = 1;
    }
    state->scale = 1;
    state->added_count = state->subtracted_count = 0;
    state->is_step_stale = false;
    state->iteration.initial_length = 1;
    memcpy(state->hg, step->gradient, size * sizeof *state->hg);
    compute_direction(state, step->size, direction);
}

static void broyden_update_hessian(void *context, const AcceptedStep *step, double *direction) {
    BroydenState *state = context;
    int size = step->size;
    if (state->added_count + state->subtracted_count == BROYDEN_MAX_PENDING_COLUMNS)
        flush_pending_updates(state, size);

    // `hy` is the change of `hg`, which saves a second product with `dense`.
    cblas_dcopy(size, state->hg, 1, state->hy, 1);
    multiply_gradient(state);
    for (int i = 0; i < size; i++)
        state->hy[i] = state->hg[i] - state->hy[i];
    if (!state->is_step_stale)
        apply_last_step(state);
    state->is_step_stale = false;
    compute_direction(state, size, direction);
}

void broyden_minimise(BroydenState *state, const Objective *objective, double *w) {
    static const QuasiNewtonOps ops = {.reset_hessian = broyden_reset_hessian,
                                       .update_hessian = broyden_update_hessian};
    quasi_newton_minimise(&state->iteration, &ops, state, objective, w);
}

void broyden_discard_last_step(BroydenState *state) {
    state->is_step_stale = true;
}

void broyden_transfer_state(StateStream *stream, BroydenState *state) {
    size_t size = (size_t)state->iteration.last_step.size;
    quasi_newton_transfer_state(stream, &state->iteration);
    STATE_TRANSFER_FIELD(stream, state->scale);
    STATE_TRANSFER_FIELD(stream, state->added_count);
    STATE_TRANSFER_FIELD(stream, state->subtracted_count);
    state_stream_transfer_reals(stream, state->pending, size * BROYDEN_MAX_PENDING_COLUMNS);
    state_stream_transfer_reals(stream, state->hg, size);
    for (size_t column = 0; column < size; column++)
        state_stream_transfer_reals(stream, state->dense + column * (size + 1), size - column);
}
