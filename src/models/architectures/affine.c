// The model linear is x + the sum of h^(k + 1) (A_k x + b_k), with two terms if the step is an input and
// otherwise one. As a vector field it is A_0 x + b_0. train/linear_fit.h sets its parameters.
#include "models/architectures/residual.h"

typedef struct {
    Residual residual;
    const Tensor *matrices; // [terms, dimension, dimension]
    const Tensor *offsets;  // [terms, dimension]
    bool is_vector_field;
} Affine;

static Matrix get_matrix(const Affine *affine, const EvalContext *context, ptrdiff_t term) {
    int dimension = affine->residual.dimension;
    return matrix_view(tensor_get_values(context, affine->matrices) + term * dimension * dimension, dimension,
                       dimension);
}

// Sets `out` to the increment at `x`, by Horner's rule in h. If `offsets` is null, every b_k is 0.
static void compute_increment(const Affine *affine, const EvalContext *context, const Row *x,
                              const double *offsets, Row *out) {
    int dimension = affine->residual.dimension;
    Row *term_value = context->scratch[SCRATCH_LAYER];
    rows_fill(out, 0, dimension);
    for (ptrdiff_t term = affine->offsets->shape[0] - 1; term >= 0; term--) {
        matmul_apply(term_value, get_matrix(affine, context, term), x,
                     offsets ? offsets + term * dimension : nullptr, context->sample_count);
        rows_add(out, out, 1, term_value, dimension);
        rows_multiply(out, context->h, out, dimension);
    }
}

static State affine_apply_forward(Stage *self, const EvalContext *context, State x) {
    const Affine *affine = (Affine *)self;
    Row *output = affine->residual.output;
    compute_increment(affine, context, x.q, tensor_get_values(context, affine->offsets), output);
    if (!affine->is_vector_field)
        rows_add(output, output, 1, x.q, affine->residual.dimension);
    return residual_view_state(&affine->residual, output);
}

static void affine_apply_adjoint(Stage *self, const EvalContext *context, State x, State x_bar) {
    const Affine *affine = (Affine *)self;
    int dimension = affine->residual.dimension;
    Row *term_bar = context->scratch[SCRATCH_LAYER];
    rows_copy(term_bar, x_bar.q, dimension);
    if (affine->is_vector_field)
        rows_fill(x_bar.q, 0, dimension);
    for (ptrdiff_t term = 0; term < affine->offsets->shape[0]; term++) {
        rows_multiply(term_bar, context->h, term_bar, dimension);
        matmul_add_outer_product(tensor_get_gradient(context, affine->matrices) +
                                     term * dimension * dimension,
                                 dimension, dimension, term_bar, x.q, context->sample_count);
        rows_add_sums(tensor_get_gradient(context, affine->offsets) + term * dimension, term_bar, dimension);
        matmul_add(x_bar.q, x_bar.q, matrix_transpose(get_matrix(affine, context, term)), term_bar,
                   context->sample_count);
    }
}

static void affine_apply_jvp(Residual *self, const EvalContext *context, const Row *tangent, Row *out) {
    compute_increment((Affine *)self, context, tangent, nullptr, out);
}

static void linear_build_chain(Chain *chain, const ModelConfig *config) {
    static const StageOps ops = {.apply_forward = affine_apply_forward,
                                 .apply_adjoint = affine_apply_adjoint,
                                 .apply_inverse = residual_apply_inverse};
    ModelBuilder *builder = &chain->builder;
    int dimension = config->shape.dimension, term_count = config->shape.task == TASK_STEPPED ? 2 : 1;
    Affine *affine = CHAIN_ADD_STAGE(chain, Affine, &ops);
    residual_initialise(&affine->residual, builder, dimension, affine_apply_jvp);
    affine->is_vector_field = config->spec->is_vector_field;
    affine->matrices =
        builder_declare_tensor(builder, (Tensor){.name = "A", .shape = {term_count, dimension, dimension}});
    affine->offsets =
        builder_declare_tensor(builder, (Tensor){.name = "b", .shape = {term_count, dimension}});
    builder_reserve_scratch(builder, SCRATCH_LAYER, dimension);
    builder->flops += 6.0 * term_count * dimension * dimension;
}

static bool linear_parse_arguments(Arena *, const char *arguments, ModelSpec *spec, Error *error) {
    spec->is_trained = false;
    spec->is_least_squares = true;
    return residual_parse_arguments(arguments, spec, error);
}

const Architecture architecture_linear = {
    .info = {.name = "linear",
             .form = "linear",
             .description = "an affine map, fitted by least squares; not symplectic",
             .example = "linear",
             .revision = 1,
             .parse_arguments = linear_parse_arguments},
    .build_chain = linear_build_chain,
};
