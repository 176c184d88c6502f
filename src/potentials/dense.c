// A potential that is a tanh network with one output.
#include "potentials/network.h"
#include "potentials/potential.h"

typedef struct {
    Potential base;
    Network *network;
} DensePotential;

static void dense_load_parameters(Potential *self, const EvalContext *context) {
    network_load_parameters(((DensePotential *)self)->network, context);
}

static void dense_compute_value(Potential *self, const EvalContext *context, const Row *x, Row *value) {
    network_evaluate_output(((DensePotential *)self)->network, context, x, value);
}

static void dense_compute_gradient(Potential *self, const EvalContext *context, const Row *x, Row *theta) {
    network_evaluate_gradient(((DensePotential *)self)->network, context, x, theta);
}

static void dense_compute_gradient_bar(Potential *self, const EvalContext *context, const Row *,
                                       const Row *theta_bar, Row *x_bar) {
    network_apply_adjoint(((DensePotential *)self)->network, context, theta_bar, nullptr, x_bar);
}

Potential *potential_create_dense(ModelBuilder *builder, int size) {
    static const PotentialOps ops = {.load_parameters = dense_load_parameters,
                                     .compute_value = dense_compute_value,
                                     .compute_gradient = dense_compute_gradient,
                                     .compute_gradient_bar = dense_compute_gradient_bar};
    DensePotential *dense = ARENA_NEW(builder->arena, DensePotential, 1);
    NetworkSpec spec = {.prefix = "",
                        .input_count = size,
                        .output_count = 1,
                        .hidden = builder->hidden,
                        .output_scale = builder->output_scale};
    *dense = (DensePotential){.base = {.ops = &ops, .size = size}, .network = network_create(builder, spec)};
    return &dense->base;
}

const Tensor *potential_replace_input_weights(Potential *dense, DerivedWeights weights) {
    dense->size = weights.column_count;
    return network_replace_input_weights(((DensePotential *)dense)->network, weights);
}
