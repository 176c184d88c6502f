// The twist layers, with I_j = (q_j^2 + p_j^2) / 2. The flow rotates pair j by the angle theta_j.
#include "kernels/elementary.h"
#include "kernels/narrow.h"
#include "layers/layers.h"

typedef struct {
    Flow flow;
    Row *cosine; // cos(theta); sin(theta) overwrites theta
} Twist;

static void twist_compute_integrals(Flow *self, const EvalContext *, State x) {
    Row *action = self->integrals;
    EACH_VEC (i, self->stage.n)
        VEC(action)[i] = (VEC(x.q)[i] * VEC(x.q)[i] + VEC(x.p)[i] * VEC(x.p)[i]) / 2;
}

static void twist_compute_integrals_bar(Flow *self, const EvalContext *, State x, const Row *integrals_bar,
                                        State x_bar) {
    EACH_VEC (i, self->stage.n) {
        VEC(x_bar.q)[i] += VEC(integrals_bar)[i] * VEC(x.q)[i];
        VEC(x_bar.p)[i] += VEC(integrals_bar)[i] * VEC(x.p)[i];
    }
}

// Returns whether every angle in `theta` [row_count] is within the range of vec_sincos_reduced.
static bool has_small_angles(const Row *theta, int row_count) {
    Mask is_large = {};
    EACH_VEC (i, row_count)
        is_large |= vec_abs(VEC(theta)[i]) > 0.78;
    return !vec_any(is_large);
}

// If `compute_sincos` is null, the sines and cosines are already stored.
INLINE void rotate_pairs(Flow *self, State x, void (*compute_sincos)(Vec, Vec *, Vec *)) {
    Vec *sine = VEC(self->theta), *cosine = VEC(((Twist *)self)->cosine);
    State output = self->output;
    EACH_VEC (i, self->stage.n) {
        Vec s = sine[i], c = cosine[i];
        if (compute_sincos)
            compute_sincos(s, &s, &c);
        sine[i] = s;
        cosine[i] = c;
        vec_rotate(c, s, VEC(x.q)[i], VEC(x.p)[i], VEC(output.q) + i, VEC(output.p) + i);
    }
}

static State twist_apply_flow(Flow *self, const EvalContext *context, State x) {
    if (IS_NARROW_TILE && narrow_should_pack(context->sample_count)) {
        narrow_compute_packed_sincos(self->theta, ((Twist *)self)->cosine, self->stage.n);
        rotate_pairs(self, x, nullptr);
    } else if (has_small_angles(self->theta, self->stage.n)) {
        rotate_pairs(self, x, vec_sincos_reduced);
    } else {
        rotate_pairs(self, x, vec_sincos);
    }
    return self->output;
}

static const Row *twist_apply_flow_bar(Flow *self, const EvalContext *, State x, State x_bar,
                                       Row *theta_bar) {
    const Vec *sine = VEC(self->theta), *cosine = VEC(((Twist *)self)->cosine);
    Vec *q_bar = VEC(x_bar.q), *p_bar = VEC(x_bar.p);
    EACH_VEC (i, self->stage.n) {
        vec_rotate(cosine[i], -sine[i], q_bar[i], p_bar[i], q_bar + i, p_bar + i);
        VEC(theta_bar)[i] = q_bar[i] * VEC(x.p)[i] - p_bar[i] * VEC(x.q)[i];
    }
    return theta_bar;
}

void chain_add_twist(Chain *chain, Potential *potential) {
    static const IntegralOps ops = {.flow_bytes = sizeof(Twist),
                                    .sign = 1,
                                    .compute_integrals = twist_compute_integrals,
                                    .apply_flow = twist_apply_flow,
                                    .apply_flow_bar = twist_apply_flow_bar,
                                    .compute_integrals_bar = twist_compute_integrals_bar};
    Twist *twist = (Twist *)chain_add_flow(chain, &ops, potential);
    twist->cosine = builder_allocate_rows(&chain->builder, chain->builder.n);
}

static void twist_add_dense_stages(Chain *chain) {
    chain_add_twist(chain, potential_create(&chain->builder, potential_create_dense, chain->builder.n));
}

static void twist_add_sitewise_stages(Chain *chain) {
    chain_add_twist(chain,
                    potential_create_sitewise(&chain->builder, potential_create_dense, chain->builder.n));
}

static void twist_add_kerr_stages(Chain *chain) {
    chain_add_twist(chain, potential_create_kerr(&chain->builder, chain->builder.n));
}

const Layer layer_T = {
    .info = {.code = "T", .description = "twist: the flow of Phi((q_j^2 + p_j^2) / 2)", .revision = 1},
    .add_stages = twist_add_dense_stages,
};

const Layer layer_U = {
    .info = {.code = "U",
             .description = "site-wise twist: one learned function at every site",
             .revision = 1,
             .is_lattice_layer = true},
    .add_stages = twist_add_sitewise_stages,
};

const Layer layer_K = {
    .info = {.code = "K",
             .description = "Kerr twist: by the angle a + gamma (q_j^2 + p_j^2)",
             .revision = 1,
             .has_no_network = true,
             .is_lattice_layer = true},
    .add_stages = twist_add_kerr_stages,
};
