// The focus-focus layer. For each two pairs, the flow of I_1 = q_1 p_1 + q_2 p_2 dilates and that of I_2 =
// q_1 p_2 - q_2 p_1 rotates.
#include "kernels/elementary.h"
#include "layers/layers.h"

typedef struct {
    Flow flow;
    Row *rotation; // cos(theta_2) and sin(theta_2); exp(theta_1) and its reciprocal overwrite theta
} Focus;

// Loops over the vectors of each two pairs: `i` indexes the first pair and `k` the second.
#define EACH_TWO_PAIRS(i, k, n)                                                                              \
    for (int pair = 0; pair < (n); pair += 2)                                                                \
        for (int i = pair * VECTORS_PER_ROW, k = i + VECTORS_PER_ROW; i < (pair + 1) * VECTORS_PER_ROW;      \
             i++, k++)

static void focus_compute_integrals(Flow *self, const EvalContext *, State x) {
    const Vec *q = VEC(x.q), *p = VEC(x.p);
    EACH_TWO_PAIRS (i, k, self->stage.n) {
        VEC(self->integrals)[i] = q[i] * p[i] + q[k] * p[k];
        VEC(self->integrals)[k] = q[i] * p[k] - q[k] * p[i];
    }
}

static void focus_compute_integrals_bar(Flow *self, const EvalContext *, State x, const Row *integrals_bar,
                                        State x_bar) {
    const Vec *q = VEC(x.q), *p = VEC(x.p);
    EACH_TWO_PAIRS (i, k, self->stage.n) {
        Vec i1_bar = VEC(integrals_bar)[i], i2_bar = VEC(integrals_bar)[k];
        VEC(x_bar.q)[i] += i1_bar * p[i] + i2_bar * p[k];
        VEC(x_bar.q)[k] += i1_bar * p[k] - i2_bar * p[i];
        VEC(x_bar.p)[i] += i1_bar * q[i] - i2_bar * q[k];
        VEC(x_bar.p)[k] += i1_bar * q[k] + i2_bar * q[i];
    }
}

static State focus_apply_flow(Flow *self, const EvalContext *, State x) {
    Vec *scale = VEC(self->theta), *rotation = VEC(((Focus *)self)->rotation);
    Vec *q = VEC(self->output.q), *p = VEC(self->output.p);
    EACH_TWO_PAIRS (i, k, self->stage.n) {
        vec_sincos(scale[k], rotation + k, rotation + i);
        scale[i] = vec_exp(scale[i]);
        scale[k] = 1 / scale[i];
        vec_rotate(rotation[i], -rotation[k], VEC(x.q)[i] * scale[i], VEC(x.q)[k] * scale[i], q + i, q + k);
        vec_rotate(rotation[i], -rotation[k], VEC(x.p)[i] * scale[k], VEC(x.p)[k] * scale[k], p + i, p + k);
    }
    return self->output;
}

static const Row *focus_apply_flow_bar(Flow *self, const EvalContext *, State x, State x_bar,
                                       Row *theta_bar) {
    const Vec *scale = VEC(self->theta), *rotation = VEC(((Focus *)self)->rotation), *q = VEC(x.q),
              *p = VEC(x.p);
    Vec *q_bar = VEC(x_bar.q), *p_bar = VEC(x_bar.p);
    EACH_TWO_PAIRS (i, k, self->stage.n) {
        vec_rotate(rotation[i], rotation[k], q_bar[i] * scale[i], q_bar[k] * scale[i], q_bar + i, q_bar + k);
        vec_rotate(rotation[i], rotation[k], p_bar[i] * scale[k], p_bar[k] * scale[k], p_bar + i, p_bar + k);
        VEC(theta_bar)[i] = q_bar[i] * q[i] + q_bar[k] * q[k] - p_bar[i] * p[i] - p_bar[k] * p[k];
        VEC(theta_bar)[k] = q_bar[k] * q[i] - q_bar[i] * q[k] + p_bar[k] * p[i] - p_bar[i] * p[k];
    }
    return theta_bar;
}

static void focus_add_stages(Chain *chain) {
    static const IntegralOps ops = {.flow_bytes = sizeof(Focus),
                                    .sign = 1,
                                    .compute_integrals = focus_compute_integrals,
                                    .apply_flow = focus_apply_flow,
                                    .apply_flow_bar = focus_apply_flow_bar,
                                    .compute_integrals_bar = focus_compute_integrals_bar};
    ModelBuilder *builder = &chain->builder;
    Focus *focus = (Focus *)chain_add_flow(chain, &ops, potential_create_dense(builder, builder->n));
    focus->rotation = builder_allocate_rows(builder, builder->n);
}

const Layer layer_O = {
    .info = {.code = "O",
             .description = "focus-focus: dilates and rotates each two pairs",
             .revision = 1,
             .needs_even_n = true},
    .add_stages = focus_add_stages,
};
