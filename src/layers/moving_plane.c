// The flow of Phi(a, u), where a = q_A and u = q_B + S(a) p_B for a random split of the pairs into A and B.
// With (theta_a, theta) = h grad Phi:  q_B += S theta,  p_B -= theta,  and
// p_A += grad_a <S(a), V> - theta_a,  where V = sym(theta (theta / 2 - p_B)') is held fixed.
#include "layers/layers.h"
#include "potentials/network.h"

typedef struct {
    Stage stage;
    int a_count, b_count;
    const Tensor *permutation_tensor;
    int *permutation; // [n]: the indices of the pairs in A, then of those in B
    Network *network; // S(a), before symmetrisation
    Potential *potential;
    Row *integrals, *theta; // (a, u) and (theta_a, theta)
    Row *p_b, *plane, *v;   // p_B, S(a) and V
    State output;
} MovingPlane;

static void moving_plane_load_parameters(Stage *self, const EvalContext *context) {
    const MovingPlane *layer = (MovingPlane *)self;
    for (int i = 0; i < self->n; i++) {
        double pair_index = tensor_get_values(context, layer->permutation_tensor)[i];
        // The parameters may come from a corrupt archive, so an index is checked before use.
        layer->permutation[i] = pair_index >= 0 && pair_index < self->n ? (int)pair_index : i;
    }
    potential_load_parameters(layer->potential, context);
}

static void gather_rows(Row *out, const Row *in, const int *permutation, int row_count) {
    for (int i = 0; i < row_count; i++)
        out[i] = in[permutation[i]];
}

static void scatter_add_rows(Row *out, double factor, const Row *in, const int *permutation, int row_count) {
    for (int i = 0; i < row_count; i++)
        rows_add(out + permutation[i], out + permutation[i], factor, in + i, 1);
}

static void symmetrise_matrices(Row *s, ptrdiff_t m) {
    for (ptrdiff_t i = 0; i < m; i++)
        for (ptrdiff_t j = 0; j < i; j++) {
            Vec *lower = VEC(s + i * m + j), *upper = VEC(s + j * m + i);
            EACH_VEC (v, 1)
                lower[v] = upper[v] = (lower[v] + upper[v]) / 2;
        }
}

static void compute_integrals(MovingPlane *layer, const EvalContext *context, State x) {
    gather_rows(layer->integrals, x.q, layer->permutation, layer->stage.n);
    gather_rows(layer->p_b, x.p, layer->permutation + layer->a_count, layer->b_count);
    network_apply_forward(layer->network, context, layer->integrals);
    network_compute_output(layer->network, context, layer->plane);
    symmetrise_matrices(layer->plane, layer->b_count);
    rows_apply_matrix(layer->integrals + layer->a_count, 1, layer->plane, layer->p_b, layer->b_count);
}

static State moving_plane_apply_forward(Stage *self, const EvalContext *context, State x) {
    MovingPlane *layer = (MovingPlane *)self;
    int a = layer->a_count, m = layer->b_count;
    Row *theta = layer->theta + a, *increment = context->scratch[SCRATCH_LAYER];
    compute_integrals(layer, context, x);
    layer->potential->ops->compute_gradient(layer->potential, context, layer->integrals, layer->theta);
    rows_multiply(layer->theta, context->h, layer->theta, self->n);
    rows_copy(layer->output.q, x.q, self->n);
    rows_copy(layer->output.p, x.p, self->n);
    scatter_add_rows(layer->output.p, -1, layer->theta, layer->permutation, self->n);

    rows_fill(increment, 0, m);
    rows_apply_matrix(increment, 1, layer->plane, theta, m);
    scatter_add_rows(layer->output.q, 1, increment, layer->permutation + a, m);

    EACH_VEC (i, m)
        VEC(increment)[i] = VEC(theta)[i] / 2 - VEC(layer->p_b)[i];
    for (ptrdiff_t i = 0; i < m; i++)
        rows_multiply(layer->v + i * m, theta + i, increment, m);
    symmetrise_matrices(layer->v, m);
    network_apply_vjp(layer->network, context, layer->v, increment);
    scatter_add_rows(layer->output.p, 1, increment, layer->permutation, a);
    return layer->output;
}

static void moving_plane_apply_adjoint(Stage *self, const EvalContext *context, State, State x_bar) {
    MovingPlane *layer = (MovingPlane *)self;
    int n = self->n, a = layer->a_count, m = layer->b_count;
    Row *q_bar = context->scratch[SCRATCH_LAYER], *p_bar = q_bar + n, *theta_bar = p_bar + n;
    Row *integrals_bar = theta_bar + n, *matrix_bar = integrals_bar + n;
    const Row *theta = layer->theta + a, *u_bar = integrals_bar + a;
    gather_rows(q_bar, x_bar.q, layer->permutation, n);
    gather_rows(p_bar, x_bar.p, layer->permutation, n);
    rows_scale(theta_bar, -1, p_bar, n);

    // The adjoint of V is the derivative of S along p_bar_A. Below, the B rows of `p_bar` hold the increment
    // of p_bar_B.
    network_apply_jvp(layer->network, context, p_bar, matrix_bar);
    symmetrise_matrices(matrix_bar, m);
    rows_fill(p_bar + a, 0, m);
    rows_apply_matrix(p_bar + a, -1, matrix_bar, theta, m);
    rows_add(theta_bar + a, theta_bar + a, -1, p_bar + a, m);
    rows_apply_matrix(theta_bar + a, -1, matrix_bar, layer->p_b, m);

    rows_apply_matrix(theta_bar + a, 1, layer->plane, q_bar + a, m);
    rows_multiply(theta_bar, context->h, theta_bar, n);
    rows_fill(integrals_bar, 0, n);
    layer->potential->ops->compute_gradient_bar(layer->potential, context, layer->integrals, theta_bar,
                                                integrals_bar);
    rows_apply_matrix(p_bar + a, 1, layer->plane, u_bar, m);

    for (ptrdiff_t i = 0; i < m; i++)
        rows_multiply(matrix_bar + i * m, q_bar + a + i, theta, m);
    rows_add_outer(matrix_bar, u_bar, layer->p_b, m);
    symmetrise_matrices(matrix_bar, m);
    network_apply_adjoint(layer->network, context, p_bar, matrix_bar, integrals_bar);
    scatter_add_rows(x_bar.q, 1, integrals_bar, layer->permutation, n);
    scatter_add_rows(x_bar.p, 1, p_bar + a, layer->permutation + a, m);
}

static void moving_plane_add_generator(Stage *self, const EvalContext *context, State x, double weight,
                                       Row *energy) {
    MovingPlane *layer = (MovingPlane *)self;
    Row value;
    compute_integrals(layer, context, x);
    layer->potential->ops->compute_value(layer->potential, context, layer->integrals, &value);
    rows_add(energy, energy, weight, &value, 1);
}

static void moving_plane_add_stages(Chain *chain) {
    static const StageOps ops = {.load_parameters = moving_plane_load_parameters,
                                 .apply_forward = moving_plane_apply_forward,
                                 .apply_adjoint = moving_plane_apply_adjoint,
                                 .add_generator = moving_plane_add_generator};
    ModelBuilder *builder = &chain->builder;
    MovingPlane *layer = CHAIN_ADD_STAGE(chain, MovingPlane, &ops);
    int n = builder->n, a = layer->a_count = n / 2, m = layer->b_count = n - a;
    layer->potential = potential_create_dense(builder, n);
    NetworkSpec spec = {.prefix = "S_",
                        .input_count = a,
                        .output_count = m * m,
                        .hidden = {.count = 1, .sizes = {builder->hidden.sizes[0]}},
                        .has_output_bias = true,
                        .output_scale = 1};
    layer->network = network_create(builder, spec);
    layer->permutation_tensor = builder_declare_tensor(
        builder,
        (Tensor){.name = "order", .shape = {n}, .initialiser = INITIALISER_PERMUTATION, .is_fixed = true});
    layer->permutation = ARENA_NEW(builder->arena, int, (size_t)n);
    layer->integrals = builder_allocate_rows(builder, n);
    layer->theta = builder_allocate_rows(builder, n);
    layer->p_b = builder_allocate_rows(builder, m);
    layer->plane = builder_allocate_rows(builder, m * m);
    layer->v = builder_allocate_rows(builder, m * m);
    layer->output = state_create(builder);
    builder_reserve_scratch(builder, SCRATCH_LAYER, 4 * n + m * m);
}

const Layer layer_M = {
    .info = {.code = "M",
             .description = "shear along a plane that moves with half of q",
             .revision = 1,
             .needs_two_pairs = true},
    .add_stages = moving_plane_add_stages,
};
