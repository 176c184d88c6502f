// The stretch layer, with I_j = q_j p_j. Its flow multiplies q_j by exp(theta_j) and p_j by exp(-theta_j).
#include "kernels/elementary.h"
#include "layers/layers.h"

typedef struct {
    Flow flow;
    Row *p_scale; // exp(-theta); exp(theta) overwrites theta
} Stretch;

static void stretch_compute_integrals(Flow *self, const EvalContext *, State x) {
    EACH_VEC (i, self->stage.n)
        VEC(self->integrals)[i] = VEC(x.q)[i] * VEC(x.p)[i];
}

static void stretch_compute_integrals_bar(Flow *self, const EvalContext *, State x, const Row *integrals_bar,
                                          State x_bar) {
    EACH_VEC (i, self->stage.n) {
        VEC(x_bar.q)[i] += VEC(integrals_bar)[i] * VEC(x.p)[i];
        VEC(x_bar.p)[i] += VEC(integrals_bar)[i] * VEC(x.q)[i];
    }
}

static State stretch_apply_flow(Flow *self, const EvalContext *, State x) {
    Row *q_scale = self->theta, *p_scale = ((Stretch *)self)->p_scale;
    State output = self->output;
    EACH_VEC (i, self->stage.n) {
        VEC(q_scale)[i] = vec_exp(VEC(q_scale)[i]);
        VEC(p_scale)[i] = 1 / VEC(q_scale)[i];
        VEC(output.q)[i] = VEC(x.q)[i] * VEC(q_scale)[i];
        VEC(output.p)[i] = VEC(x.p)[i] * VEC(p_scale)[i];
    }
    return output;
}

static const Row *stretch_apply_flow_bar(Flow *self, const EvalContext *, State x, State x_bar,
                                         Row *theta_bar) {
    const Row *q_scale = self->theta, *p_scale = ((Stretch *)self)->p_scale;
    EACH_VEC (i, self->stage.n) {
        Vec q_bar = VEC(x_bar.q)[i] * VEC(q_scale)[i], p_bar = VEC(x_bar.p)[i] * VEC(p_scale)[i];
        VEC(theta_bar)[i] = q_bar * VEC(x.q)[i] - p_bar * VEC(x.p)[i];
        VEC(x_bar.q)[i] = q_bar;
        VEC(x_bar.p)[i] = p_bar;
    }
    return theta_bar;
}

static void stretch_add_stages(Chain *chain) {
    static const IntegralOps ops = {.flow_bytes = sizeof(Stretch),
                                    .sign = 1,
                                    .compute_integrals = stretch_compute_integrals,
                                    .apply_flow = stretch_apply_flow,
                                    .apply_flow_bar = stretch_apply_flow_bar,
                                    .compute_integrals_bar = stretch_compute_integrals_bar};
    ModelBuilder *builder = &chain->builder;
    Stretch *stretch =
        (Stretch *)chain_add_flow(chain, &ops, potential_create(builder, potential_create_dense, builder->n));
    stretch->p_scale = builder_allocate_rows(builder, builder->n);
}

const Layer layer_S = {
    .info = {.code = "S", .description = "stretch: the flow of Phi(q_j p_j)", .revision = 1},
    .add_stages = stretch_add_stages,
};
