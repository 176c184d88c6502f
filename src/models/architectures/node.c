// A neural ODE is dx/dt = f(x), where f is an unconstrained network.
#include "models/fields/field.h"
#include "potentials/network.h"

typedef struct {
    Stage stage;
    int dimension;
    Network *network;
    Row *velocity;
} NeuralOde;

static void neural_ode_load_parameters(Stage *self, const EvalContext *context) {
    network_load_parameters(((NeuralOde *)self)->network, context);
}

static State neural_ode_apply_forward(Stage *self, const EvalContext *context, State x) {
    const NeuralOde *field = (NeuralOde *)self;
    network_evaluate_output(field->network, context, x.q, field->velocity);
    return (State){field->velocity, field->velocity + self->n};
}

static void neural_ode_apply_adjoint(Stage *self, const EvalContext *context, State, State x_bar) {
    const NeuralOde *field = (NeuralOde *)self;
    Row *velocity_bar = context->scratch[SCRATCH_LAYER];
    rows_copy(velocity_bar, x_bar.q, field->dimension);
    rows_fill(x_bar.q, 0, field->dimension);
    network_apply_adjoint(field->network, context, nullptr, velocity_bar, x_bar.q);
}

static void add_neural_ode(Chain *chain, const ModelConfig *config) {
    static const StageOps ops = {.load_parameters = neural_ode_load_parameters,
                                 .apply_forward = neural_ode_apply_forward,
                                 .apply_adjoint = neural_ode_apply_adjoint};
    ModelBuilder *builder = &chain->builder;
    NeuralOde *field = CHAIN_ADD_STAGE(chain, NeuralOde, &ops);
    int dimension = field->dimension = config->shape.dimension;
    NetworkSpec network_spec = {.prefix = "",
                                .input_count = dimension,
                                .output_count = dimension,
                                .hidden = builder->hidden,
                                .has_output_bias = true,
                                .output_scale = 1};
    field->network = network_create(builder, network_spec);
    field->velocity = builder_allocate_rows(builder, dimension);
    builder_reserve_scratch(builder, SCRATCH_LAYER, dimension);
}

static void node_build_chain(Chain *chain, const ModelConfig *config) {
    field_build_chain(chain, config, add_neural_ode);
}

static bool node_parse_arguments(Arena *, const char *arguments, ModelSpec *spec, Error *error) {
    field_set_properties(spec);
    spec->has_independent_scales = true;
    return !arguments ||
           error_set_input(error, "node takes no argument, but '%.40s' follows its name", arguments);
}

const Architecture architecture_node = {
    .info = {.name = "node",
             .form = "node",
             .description = "a neural ODE: dx/dt = f(x)",
             .example = "node",
             .revision = 1,
             .parse_arguments = node_parse_arguments},
    .build_chain = node_build_chain,
};
