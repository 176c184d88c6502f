// A shear along a learned Lagrangian plane: the flow of Phi(I) for I = B q + A p. With (g_q, g_p) the
// gradient of Phi(I) in the state, it is q += h g_p and p -= h g_q.
#include "layers/layers.h"
#include "layers/plane_matrix.h"

typedef struct {
    Stage stage;
    Potential *potential;
    PlaneMatrix *plane;
    // If the potential's first hidden layer has fewer than 2n units, it is cheaper to multiply its weights
    // W by [B A] once than each sample. The potential is then a function of the state.
    bool is_folded;
    DerivedWeights matrix;  // W [B A] if `is_folded`, else [B A]
    Row *integrals, *theta; // I and grad Phi(I), with n rows each; null if `is_folded`
    const Row *state;       // the input, as 2n adjacent rows
    Row *input_copy, *output;
} LearnedPlane;

static Matrix get_matrix(const LearnedPlane *layer) {
    return matrix_view(layer->matrix.values, layer->stage.n, 2 * layer->stage.n);
}

static void learned_plane_load_parameters(Stage *self, const EvalContext *context) {
    const LearnedPlane *layer = (LearnedPlane *)self;
    plane_matrix_compute(layer->plane, context, layer->matrix.values);
    potential_load_parameters(layer->potential, context);
}

static void learned_plane_finish_gradient(Stage *self, const EvalContext *context) {
    const LearnedPlane *layer = (LearnedPlane *)self;
    plane_matrix_compute_bar(layer->plane, context, context->accumulators + layer->matrix.bar_offset);
    potential_finish_gradient(layer->potential, context);
}

// Returns the argument of the potential.
static const Row *compute_argument(LearnedPlane *layer, const EvalContext *context, State x) {
    int n = layer->stage.n;
    layer->state = x.q;
    if (x.p != x.q + n) {
        rows_copy(layer->input_copy, x.q, n);
        rows_copy(layer->input_copy + n, x.p, n);
        layer->state = layer->input_copy;
    }
    if (layer->is_folded)
        return layer->state;
    matmul_apply(layer->integrals, get_matrix(layer), layer->state, nullptr, context->sample_count);
    return layer->integrals;
}

static State learned_plane_apply_forward(Stage *self, const EvalContext *context, State x) {
    LearnedPlane *layer = (LearnedPlane *)self;
    int n = self->n;
    Row *gradient = context->scratch[SCRATCH_LAYER];
    layer->potential->ops->compute_gradient(layer->potential, context, compute_argument(layer, context, x),
                                            layer->is_folded ? gradient : layer->theta);
    if (!layer->is_folded)
        matmul_apply(gradient, matrix_transpose(get_matrix(layer)), layer->theta, nullptr,
                     context->sample_count);
    if (context->h != context->one)
        rows_multiply(gradient, context->h, gradient, 2 * n);
    rows_add(layer->output, x.q, 1, gradient + n, n);
    rows_add(layer->output + n, x.p, -1, gradient, n);
    return (State){layer->output, layer->output + n};
}

static void learned_plane_apply_adjoint(Stage *self, const EvalContext *context, State, State x_bar) {
    const LearnedPlane *layer = (LearnedPlane *)self;
    Potential *phi = layer->potential;
    int n = self->n, sample_count = context->sample_count;
    Row *gradient_bar = context->scratch[SCRATCH_LAYER];
    rows_scale(gradient_bar, -1, x_bar.p, n);
    rows_copy(gradient_bar + n, x_bar.q, n);
    if (context->h != context->one)
        rows_multiply(gradient_bar, context->h, gradient_bar, 2 * n);
    if (layer->is_folded) {
        phi->ops->compute_gradient_bar(phi, context, layer->state, gradient_bar, x_bar.q);
        return;
    }
    Row *theta_bar = gradient_bar + (ptrdiff_t)2 * n, *integrals_bar = theta_bar + n;
    matmul_apply(theta_bar, get_matrix(layer), gradient_bar, nullptr, sample_count);
    rows_fill(integrals_bar, 0, n);
    phi->ops->compute_gradient_bar(phi, context, layer->integrals, theta_bar, integrals_bar);
    if (!context->is_for_prediction)
        matmul_add_outer_products(context->accumulators + layer->matrix.bar_offset, n, 2 * n,
                                  (OuterTerm[]){{layer->theta, gradient_bar}, {integrals_bar, layer->state}},
                                  2, sample_count);
    matmul_add(x_bar.q, x_bar.q, matrix_transpose(get_matrix(layer)), integrals_bar, sample_count);
}

static void learned_plane_add_generator(Stage *self, const EvalContext *context, State x, double weight,
                                        Row *energy) {
    LearnedPlane *layer = (LearnedPlane *)self;
    Row value;
    layer->potential->ops->compute_value(layer->potential, context, compute_argument(layer, context, x),
                                         &value);
    rows_add(energy, energy, weight, &value, 1);
}

static void learned_plane_add_stages(Chain *chain) {
    static const StageOps ops = {.load_parameters = learned_plane_load_parameters,
                                 .apply_forward = learned_plane_apply_forward,
                                 .apply_adjoint = learned_plane_apply_adjoint,
                                 .finish_gradient = learned_plane_finish_gradient,
                                 .add_generator = learned_plane_add_generator};
    ModelBuilder *builder = &chain->builder;
    int n = builder->n;
    LearnedPlane *layer = CHAIN_ADD_STAGE(chain, LearnedPlane, &ops);
    layer->potential = potential_create(builder, potential_create_dense, n);
    layer->is_folded = n > 1 && builder->hidden.sizes[0] < 2 * n;
    const Tensor *first_weights = nullptr;
    if (layer->is_folded) {
        layer->matrix = builder_create_derived_weights(builder, builder->hidden.sizes[0], 2 * n);
        first_weights = potential_replace_input_weights(layer->potential, layer->matrix);
        builder->flops += 12.0 * builder->hidden.sizes[0] * n;
    } else {
        layer->matrix = builder_create_derived_weights(builder, n, 2 * n);
        layer->integrals = builder_allocate_rows(builder, n);
        layer->theta = builder_allocate_rows(builder, n);
        builder->flops += 24.0 * n * n;
    }
    layer->plane = plane_matrix_create(builder, first_weights);
    layer->input_copy = builder_allocate_rows(builder, 2 * n);
    layer->output = builder_allocate_rows(builder, 2 * n);
    builder_reserve_scratch(builder, SCRATCH_LAYER, 4 * n);
}

const Layer layer_Z = {
    .info = {.code = "Z", .description = "shear along a learned Lagrangian plane", .revision = 1},
    .add_stages = learned_plane_add_stages,
};
