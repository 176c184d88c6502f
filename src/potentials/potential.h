// A potential is a scalar function Phi of `size` rows. Layers need its gradient and the adjoint of that
// gradient.
#pragma once

#include "potentials/builder.h"
#include "potentials/on_site_energy.h"

typedef struct Potential Potential;

typedef struct {
    // Optional. It is called once for each parameter vector.
    void (*load_parameters)(Potential *self, const EvalContext *context);
    // Sets the one row `value` to Phi(x).
    void (*compute_value)(Potential *self, const EvalContext *context, const Row *x, Row *value);
    // Sets `theta` [size rows] to grad Phi(x).
    void (*compute_gradient)(Potential *self, const EvalContext *context, const Row *x, Row *theta);
    // Adds to `x_bar`, and to `context->w_bar` or the accumulators. It follows `compute_gradient` at the same
    // `x`, and may be called repeatedly.
    void (*compute_gradient_bar)(Potential *self, const EvalContext *context, const Row *x,
                                 const Row *theta_bar, Row *x_bar);
    // Optional. It is called once for each gradient, and adds the accumulators to `context->w_bar`.
    void (*finish_gradient)(Potential *self, const EvalContext *context);
} PotentialOps;

// This is the first member of each kind of potential.
struct Potential {
    const PotentialOps *ops;
    int size;
};

INLINE void potential_load_parameters(Potential *potential, const EvalContext *context) {
    if (potential->ops->load_parameters)
        potential->ops->load_parameters(potential, context);
}

INLINE void potential_finish_gradient(Potential *potential, const EvalContext *context) {
    if (potential->ops->finish_gradient)
        potential->ops->finish_gradient(potential, context);
}

// Creates a potential of `size` variables in the builder's arena.
typedef Potential *PotentialFactory(ModelBuilder *builder, int size);

// Phi is a tanh network with the builder's hidden sizes.
PotentialFactory potential_create_dense;
// Calls network_replace_input_weights for a potential from potential_create_dense.
const Tensor *potential_replace_input_weights(Potential *dense, DerivedWeights weights);
// Phi is the sum of a_j softplus(K'x + b)_j over the first hidden size, as in a G-SympNet.
PotentialFactory potential_create_ridges;
// Phi is the sum of a_i softplus(x_i), as in an LA-SympNet's activation.
PotentialFactory potential_create_softplus;
// Phi is the sum of a x_i + gamma x_i^2.
PotentialFactory potential_create_kerr;
// Phi is the sum of coefficients[i] x_i, with no parameters. `coefficients` [size] must outlive the
// potential.
Potential *potential_create_linear(ModelBuilder *builder, const double *coefficients, int size);
// Phi is the sum of phi(x_i) for the given phi, with no parameters.
Potential *potential_create_on_site(ModelBuilder *builder, OnSiteEnergy on_site, int size);
// Phi is the sum of phi(x_i), for the one-variable phi that `factory` creates. Training evaluates phi' by a
// Chebyshev series.
Potential *potential_create_sitewise(ModelBuilder *builder, PotentialFactory *factory, int size);
// Phi is the sum of phi(x_{i+1} - x_i) over a ring, with phi as in potential_create_sitewise.
Potential *potential_create_bonds(ModelBuilder *builder, PotentialFactory *factory, int size);
// Phi has one variable u, and Phi'(u) is the sum of a_j tanh(k_j u + b_j) over `width` units. The scales are
// the standard deviations of the initial k and b.
Potential *potential_create_tanh_profile(ModelBuilder *builder, int width, double k_scale, double b_scale);
// Phi has one variable u, and is the sum of a_d u^d for d from 2 to `degree`.
Potential *potential_create_polynomial_profile(ModelBuilder *builder, int degree);

// Creates a potential with `factory`. If `size` is 1, training evaluates it by a Chebyshev series.
INLINE Potential *potential_create(ModelBuilder *builder, PotentialFactory *factory, int size) {
    return size == 1 ? potential_create_sitewise(builder, factory, 1) : factory(builder, size);
}
