// The shear layers, with I = q or I = p. The result overwrites theta, which the adjoint does not need.
#include "layers/layers.h"

static Row *shear_select_q(State x) {
    return x.q;
}

static Row *shear_select_p(State x) {
    return x.p;
}

static State shear_apply_kick(Flow *self, const EvalContext *, State x) {
    rows_add(self->theta, x.p, 1, self->theta, self->stage.n);
    return (State){x.q, self->theta};
}

static const Row *shear_apply_kick_bar(Flow *, const EvalContext *, State, State x_bar, Row *) {
    return x_bar.p;
}

static State shear_apply_drift(Flow *self, const EvalContext *context, State x) {
    return state_swap(shear_apply_kick(self, context, state_swap(x)));
}

static const Row *shear_apply_drift_bar(Flow *, const EvalContext *, State, State x_bar, Row *) {
    return x_bar.q;
}

void chain_add_shear(Chain *chain, ShearKind kind, Potential *potential) {
    static const IntegralOps q_ops = {.flow_bytes = sizeof(Flow),
                                      .sign = -1,
                                      .select_integrals = shear_select_q,
                                      .apply_flow = shear_apply_kick,
                                      .apply_flow_bar = shear_apply_kick_bar};
    static const IntegralOps p_ops = {.flow_bytes = sizeof(Flow),
                                      .sign = 1,
                                      .select_integrals = shear_select_p,
                                      .apply_flow = shear_apply_drift,
                                      .apply_flow_bar = shear_apply_drift_bar};
    chain_add_flow(chain, kind == SHEAR_BY_P ? &p_ops : &q_ops, potential);
}

static void shear_add_q_stages(Chain *chain) {
    chain_add_shear(chain, SHEAR_BY_Q,
                    potential_create(&chain->builder, potential_create_dense, chain->builder.n));
}

static void shear_add_p_stages(Chain *chain) {
    chain_add_shear(chain, SHEAR_BY_P,
                    potential_create(&chain->builder, potential_create_dense, chain->builder.n));
}

static void shear_add_bond_stages(Chain *chain) {
    chain_add_shear(chain, SHEAR_BY_Q,
                    potential_create_bonds(&chain->builder, potential_create_dense, chain->builder.n));
}

static void shear_add_on_site_stages(Chain *chain) {
    chain_add_shear(chain, SHEAR_BY_Q,
                    potential_create_sitewise(&chain->builder, potential_create_dense, chain->builder.n));
}

const Layer layer_Q = {
    .info = {.code = "Q", .description = "shear: p += h grad F(q)", .revision = 1},
    .add_stages = shear_add_q_stages,
};

const Layer layer_P = {
    .info = {.code = "P", .description = "shear: q += h grad G(p)", .revision = 1},
    .add_stages = shear_add_p_stages,
};

const Layer layer_B = {
    .info = {.code = "B",
             .description = "bond shear on a ring: one learned function of every q[i + 1] - q[i]",
             .revision = 1,
             .is_lattice_layer = true},
    .add_stages = shear_add_bond_stages,
};

const Layer layer_V = {
    .info = {.code = "V",
             .description = "on-site shear: one learned function of every q[i]",
             .revision = 1,
             .is_lattice_layer = true},
    .add_stages = shear_add_on_site_stages,
};
