#include "optim/adam.h"

#include "optim/adam_kernel.h"

#include <cblas.h>
#include <math.h>

AdamState adam_create_state(Arena *arena, size_t size, AdamSpec spec) {
    return (AdamState){.spec = spec,
                       .first_moment = ARENA_NEW(arena, double, size),
                       .second_moment = ARENA_NEW(arena, double, size),
                       .first_decay_power = 1,
                       .second_decay_power = 1,
                       .gradient = ARENA_NEW(arena, double, size)};
}

void adam_minimise(AdamState *state, const Objective *objective, double *w) {
    const AdamOps *ops = BACKEND_SELECT(adam_ops, backend_get_selected());
    const AdamSpec *spec = &state->spec;
    double *gradient = state->gradient;
    for (; state->step_index < spec->step_count; state->step_index++) {
        double value = objective->evaluate(objective->context, w, gradient);
        if (!objective->observe(objective->context, w, value) || !isfinite(value))
            return;
        if (spec->weight_decay > 0)
            cblas_daxpy((int)objective->size, spec->weight_decay, w, 1, gradient, 1);
        double norm = spec->clip > 0 ? sqrt(cblas_ddot((int)objective->size, gradient, 1, gradient, 1)) : 0;
        double progress = (double)state->step_index / (double)spec->step_count;
        double rate = spec->rate * pow(spec->final_rate / spec->rate, progress);
        state->first_decay_power *= ADAM_FIRST_DECAY;
        state->second_decay_power *= ADAM_SECOND_DECAY;
        AdamUpdate update = {.size = objective->size,
                             .first_moment = state->first_moment,
                             .second_moment = state->second_moment,
                             .gradient_scale = norm > spec->clip ? spec->clip / norm : 1,
                             .rate = rate / (1 - state->first_decay_power),
                             .second_correction = 1 / (1 - state->second_decay_power)};
        ops->apply_update(&update, gradient, w);
    }
}

void adam_transfer_state(StateStream *stream, AdamState *state, size_t size) {
    STATE_TRANSFER_FIELD(stream, state->step_index);
    STATE_TRANSFER_FIELD(stream, state->first_decay_power);
    STATE_TRANSFER_FIELD(stream, state->second_decay_power);
    state_stream_transfer_reals(stream, state->first_moment, size);
    state_stream_transfer_reals(stream, state->second_moment, size);
}
