// A dense tanh network N with a linear output layer, its Jacobian D, and their adjoints.
#pragma once

#include "potentials/builder.h"

typedef struct {
    const char *prefix; // precedes each tensor's name: W0, b0, W1, ...
    int input_count, output_count;
    HiddenSizes hidden;
    bool has_output_bias;
    double output_scale; // multiplies the initial weights and bias of the output layer
} NetworkSpec;

typedef struct Network Network;

Network *network_create(ModelBuilder *builder, NetworkSpec spec);
// Makes the first layer use `weights`, whose `column_count` becomes the `input_count`. Returns the layer's
// trained tensor, which the network then ignores.
const Tensor *network_replace_input_weights(Network *network, DerivedWeights weights);
// In the narrow back end, packs the weights for the next two functions. Only one network of a layer may call
// this, since the stages that share the layer's tensors share the packed copy.
void network_load_parameters(Network *network, const EvalContext *context);

// These are network_apply_forward followed by network_compute_output, and by network_apply_vjp for a network
// with one output. If `context->is_forward_only`, they may keep no activations.
void network_evaluate_output(Network *network, const EvalContext *context, const Row *x, Row *y);
void network_evaluate_gradient(Network *network, const EvalContext *context, const Row *x, Row *gradient);

// Computes the hidden activations at `x` [input_count rows]. The functions below use the `x` of the last
// call, which must remain valid and unchanged.
void network_apply_forward(Network *network, const EvalContext *context, const Row *x);
// Sets `y` [output_count rows] to N(x).
void network_compute_output(const Network *network, const EvalContext *context, Row *y);
// Sets `out` [input_count rows] to D'v, unless it is null. `v` must remain valid and unchanged until
// network_apply_adjoint.
void network_apply_vjp(Network *network, const EvalContext *context, const Row *v, Row *out);
// Sets `out` [output_count rows] to D tangent.
void network_apply_jvp(const Network *network, const EvalContext *context, const Row *tangent, Row *out);
// Sets `out` [output_count, input_count rows] to D. This overwrites the state that network_apply_vjp stored.
void network_compute_jacobian(Network *network, const EvalContext *context, Row *out);

// Adds the gradient of v' D tangent + y_bar' N to `context->w_bar` and `x_bar`, with the `v` of the last
// network_apply_vjp. Either `tangent` or `y_bar` may be null.
void network_apply_adjoint(const Network *network, const EvalContext *context, const Row *tangent,
                           const Row *y_bar, Row *x_bar);
