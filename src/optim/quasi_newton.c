#include "optim/quasi_newton.h"

#include "optim/line_search.h"

#include <cblas.h>
#include <math.h>
#include <string.h>

QuasiNewtonState quasi_newton_create_state(Arena *arena, size_t size, size_t max_iteration_count) {
    return (QuasiNewtonState){.max_iteration_count = max_iteration_count,
                              .should_restart = true,
                              .initial_length = 1,
                              .last_step = {.size = (int)size,
                                            .gradient = ARENA_NEW(arena, double, size),
                                            .s = ARENA_NEW(arena, double, size),
                                            .y = ARENA_NEW(arena, double, size)},
                              .direction = ARENA_NEW(arena, double, size),
                              .trial_w = ARENA_NEW(arena, double, size),
                              .trial_gradient = ARENA_NEW(arena, double, size)};
}

// Searches along `state->direction` from `w`, where the objective is `*value`. On success, updates `w`,
// `*value` and `state->last_step`.
static bool take_step(QuasiNewtonState *state, const Objective *objective, double *w, double *value) {
    AcceptedStep *step = &state->last_step;
    const double *direction = state->direction;
    LineSearch search = {.objective = objective,
                         .origin = w,
                         .direction = direction,
                         .w = state->trial_w,
                         .gradient = state->trial_gradient};
    double derivative = cblas_ddot(step->size, step->gradient, 1, direction, 1);
    LineSearchTrial at_origin = {.value = *value, .directional_derivative = derivative}, accepted;
    double initial_length =
        state->should_restart ? fmin(1, 1 / cblas_dasum(step->size, direction, 1)) : state->initial_length;
    if (!(derivative < 0) || !line_search_find_step(&search, at_origin, initial_length, &accepted))
        return false;
    for (int i = 0; i < step->size; i++) {
        step->s[i] = accepted.length * direction[i];
        step->y[i] = search.gradient[i] - step->gradient[i];
    }
    memcpy(w, search.w, objective->size * sizeof *w);
    memcpy(step->gradient, search.gradient, objective->size * sizeof *w);
    step->length = accepted.length;
    step->directional_derivative = accepted.length * derivative;
    *value = accepted.value;
    return true;
}

void quasi_newton_minimise(QuasiNewtonState *state, const QuasiNewtonOps *ops, void *context,
                           const Objective *objective, double *w) {
    if (state->iteration_count >= state->max_iteration_count)
        return;
    double value = objective->evaluate(objective->context, w, state->last_step.gradient);
    while (state->iteration_count < state->max_iteration_count && isfinite(value)) {
        if (state->should_restart)
            ops->reset_hessian(context, &state->last_step, state->direction);
        else
            ops->update_hessian(context, &state->last_step, state->direction);
        if (take_step(state, objective, w, &value)) {
            state->should_restart = false;
            state->iteration_count++;
            if (!objective->observe(objective->context, w, value))
                return;
        } else if (state->should_restart) {
            return;
        } else {
            state->should_restart = true; // An inaccurate inverse Hessian can cause the failure.
        }
    }
}

// The gradient is omitted, because quasi_newton_minimise evaluates it first.
void quasi_newton_transfer_state(StateStream *stream, QuasiNewtonState *state) {
    AcceptedStep *step = &state->last_step;
    STATE_TRANSFER_FIELD(stream, state->iteration_count);
    STATE_TRANSFER_FIELD(stream, state->should_restart);
    STATE_TRANSFER_FIELD(stream, state->initial_length);
    STATE_TRANSFER_FIELD(stream, step->length);
    STATE_TRANSFER_FIELD(stream, step->directional_derivative);
    state_stream_transfer_reals(stream, step->s, (size_t)step->size);
    state_stream_transfer_reals(stream, step->y, (size_t)step->size);
}
