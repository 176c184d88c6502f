// The ridge layer: the exact flow of Phi(u) for one linear form u = w_q . q + w_p . p, which that flow
// conserves. With theta = h Phi'(u), it is q += theta w_p and p -= theta w_q.
#include "layers/layers.h"

#include <math.h>

static constexpr int DEFAULT_WIDTH = 2;

typedef struct {
    Stage stage;
    const Tensor *w; // [2, n]
    Potential *profile;
    Row *u, *theta;
    State output;
} Ridge;

// Returns a . q + p_sign b . p, for the vectors `a` and `b` [n].
INLINE Row compute_projection(State x, const double *a, const double *b, double p_sign, int n) {
    Row sum = {};
    for (int i = 0; i < n; i++) {
        double q_weight = a[i], p_weight = p_sign * b[i];
        UNROLLED
        EACH_VEC (v, 1) {
            VEC(&sum)[v] += q_weight * VEC(x.q + i)[v];
            VEC(&sum)[v] += p_weight * VEC(x.p + i)[v];
        }
    }
    return sum;
}

static State ridge_apply_forward(Stage *self, const EvalContext *context, State x) {
    const Ridge *ridge = (Ridge *)self;
    int n = self->n;
    const double *w_q = tensor_get_values(context, ridge->w), *w_p = w_q + n;
    Row *theta = ridge->theta;
    State output = ridge->output;
    *ridge->u = compute_projection(x, w_q, w_p, 1, n);
    ridge->profile->ops->compute_gradient(ridge->profile, context, ridge->u, theta);
    if (context->h != context->one)
        rows_multiply(theta, context->h, theta, 1);
    for (int i = 0; i < n; i++) {
        double q_weight = w_q[i], p_weight = w_p[i];
        EACH_VEC (v, 1) {
            Vec theta_v = VEC(theta)[v];
            VEC(output.q + i)[v] = VEC(x.q + i)[v] + p_weight * theta_v;
            VEC(output.p + i)[v] = VEC(x.p + i)[v] - q_weight * theta_v;
        }
    }
    return output;
}

static void ridge_apply_adjoint(Stage *self, const EvalContext *context, State x, State x_bar) {
    const Ridge *ridge = (Ridge *)self;
    int n = self->n;
    const double *w_q = tensor_get_values(context, ridge->w), *w_p = w_q + n;
    double *w_bar = tensor_get_gradient(context, ridge->w);
    const Row *theta = ridge->theta;
    Row theta_bar = compute_projection(x_bar, w_p, w_q, -1, n), u_bar = {};
    if (context->h != context->one)
        rows_multiply(&theta_bar, context->h, &theta_bar, 1);
    ridge->profile->ops->compute_gradient_bar(ridge->profile, context, ridge->u, &theta_bar, &u_bar);
    for (int i = 0; i < n; i++) {
        double q_weight = w_q[i], p_weight = w_p[i];
        Vec w_q_bar = {}, w_p_bar = {};
        EACH_VEC (v, 1) {
            Vec u_bar_v = VEC(&u_bar)[v], theta_v = VEC(theta)[v];
            Vec q_bar = VEC(x_bar.q + i)[v], p_bar = VEC(x_bar.p + i)[v];
            w_q_bar += u_bar_v * VEC(x.q + i)[v] - theta_v * p_bar;
            w_p_bar += u_bar_v * VEC(x.p + i)[v] + theta_v * q_bar;
            VEC(x_bar.q + i)[v] = q_bar + q_weight * u_bar_v;
            VEC(x_bar.p + i)[v] = p_bar + p_weight * u_bar_v;
        }
        w_bar[i] += vec_sum(w_q_bar);
        w_bar[n + i] += vec_sum(w_p_bar);
    }
}

static void ridge_add_generator(Stage *self, const EvalContext *context, State x, double weight,
                                Row *energy) {
    const Ridge *ridge = (Ridge *)self;
    const double *w_q = tensor_get_values(context, ridge->w);
    Row u = compute_projection(x, w_q, w_q + self->n, 1, self->n), value;
    ridge->profile->ops->compute_value(ridge->profile, context, &u, &value);
    rows_add(energy, energy, weight, &value, 1);
}

void chain_add_ridge(Chain *chain, RidgeSpec spec) {
    static const StageOps ops = {.apply_forward = ridge_apply_forward,
                                 .apply_adjoint = ridge_apply_adjoint,
                                 .add_generator = ridge_add_generator};
    ModelBuilder *builder = &chain->builder;
    Ridge *ridge = CHAIN_ADD_STAGE(chain, Ridge, &ops);
    ridge->w = builder_declare_tensor(builder, (Tensor){.name = "w",
                                                        .shape = {2, builder->n},
                                                        .initialiser = INITIALISER_NORMAL,
                                                        .scale = spec.w_scale});
    ridge->profile = spec.degree
                         ? potential_create_polynomial_profile(builder, spec.degree)
                         : potential_create_tanh_profile(builder, spec.width, spec.k_scale, spec.b_scale);
    ridge->u = builder_allocate_rows(builder, 1);
    ridge->theta = builder_allocate_rows(builder, 1);
    ridge->output = state_create(builder);
}

static void ridge_add_stages(Chain *chain) {
    chain_add_ridge(chain, (RidgeSpec){.w_scale = 1 / sqrt(2 * chain->builder.n),
                                       .width = DEFAULT_WIDTH,
                                       .k_scale = 1,
                                       .b_scale = 1});
}

const Layer layer_R = {
    .info = {.code = "R",
             .description = "ridge: the flow of a function of one linear form w . (q, p)",
             .revision = 1,
             .has_no_network = true},
    .add_stages = ridge_add_stages,
};
