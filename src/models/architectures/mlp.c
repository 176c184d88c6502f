// mlp is x + N(x), or x + h N(x, h) if the step is an input, where N is an unconstrained network.
#include "models/architectures/residual.h"
#include "potentials/network.h"

static constexpr double OUTPUT_SCALE = 0.1; // The initial map is close to the identity.

typedef struct {
    Residual residual;
    Network *network;
    Row *input, *input_bar; // [dimension + 1]: x, then h
} Mlp;

static void mlp_load_parameters(Stage *self, const EvalContext *context) {
    network_load_parameters(((Mlp *)self)->network, context);
}

static State mlp_apply_forward(Stage *self, const EvalContext *context, State x) {
    Mlp *mlp = (Mlp *)self;
    int dimension = mlp->residual.dimension;
    Row *output = mlp->residual.output;
    rows_copy(mlp->input, x.q, dimension);
    mlp->input[dimension] = *context->h;
    network_evaluate_output(mlp->network, context, mlp->input, output);
    rows_multiply_add(output, x.q, context->h, output, dimension);
    return residual_view_state(&mlp->residual, output);
}

static void mlp_apply_adjoint(Stage *self, const EvalContext *context, State, State x_bar) {
    const Mlp *mlp = (Mlp *)self;
    int dimension = mlp->residual.dimension;
    Row *output_bar = context->scratch[SCRATCH_LAYER];
    rows_multiply(output_bar, context->h, x_bar.q, dimension);
    rows_fill(mlp->input_bar, 0, dimension + 1);
    network_apply_adjoint(mlp->network, context, nullptr, output_bar, mlp->input_bar);
    rows_add(x_bar.q, x_bar.q, 1, mlp->input_bar, dimension);
}

static void mlp_apply_jvp(Residual *self, const EvalContext *context, const Row *tangent, Row *out) {
    const Mlp *mlp = (Mlp *)self;
    Row *input_tangent = mlp->input_bar;
    rows_copy(input_tangent, tangent, self->dimension);
    rows_fill(input_tangent + self->dimension, 0, 1);
    network_apply_jvp(mlp->network, context, input_tangent, out);
    rows_multiply(out, context->h, out, self->dimension);
}

static void mlp_build_chain(Chain *chain, const ModelConfig *config) {
    static const StageOps ops = {.load_parameters = mlp_load_parameters,
                                 .apply_forward = mlp_apply_forward,
                                 .apply_adjoint = mlp_apply_adjoint,
                                 .apply_inverse = residual_apply_inverse};
    ModelBuilder *builder = &chain->builder;
    int dimension = config->shape.dimension;
    Mlp *mlp = CHAIN_ADD_STAGE(chain, Mlp, &ops);
    residual_initialise(&mlp->residual, builder, dimension, mlp_apply_jvp);
    mlp->network =
        network_create(builder, (NetworkSpec){.prefix = "",
                                              .input_count = dimension + (config->shape.task == TASK_STEPPED),
                                              .output_count = dimension,
                                              .hidden = builder->hidden,
                                              .has_output_bias = true,
                                              .output_scale = OUTPUT_SCALE});
    mlp->input = builder_allocate_rows(builder, dimension + 1);
    mlp->input_bar = builder_allocate_rows(builder, dimension + 1);
    builder_reserve_scratch(builder, SCRATCH_LAYER, dimension);
}

static bool mlp_parse_arguments(Arena *, const char *arguments, ModelSpec *spec, Error *error) {
    spec->uses_hidden = true;
    return residual_parse_arguments(arguments, spec, error);
}

const Architecture architecture_mlp = {
    .info = {.name = "mlp",
             .form = "mlp",
             .description = "an unconstrained residual network; not symplectic",
             .example = "mlp",
             .revision = 1,
             .parse_arguments = mlp_parse_arguments},
    .build_chain = mlp_build_chain,
};
