// A coupling keeps one part a of the state and maps the other part b to M(a) b + t(a). The matrix
// M = R R' + MIN_EIGENVALUE I is positive definite for every output (R, t) of the network, so the map is
// always invertible. The change from velocities to momenta has this form.
#pragma once

#include "potentials/builder.h"

typedef struct Coupling Coupling;

// The half of the state that is b. If the dimension is odd, the second half is the larger.
typedef enum { COUPLING_MAPS_SECOND_HALF, COUPLING_MAPS_FIRST_HALF } CouplingKind;

// `prefix` precedes the names of the network's tensors.
Coupling *coupling_create(ModelBuilder *builder, const char *prefix, int dimension, CouplingKind kind);

// Returns the image of `x`. The functions below need `x` unchanged, and D is the Jacobian there.
const Row *coupling_apply_forward(Coupling *coupling, const EvalContext *context, const Row *x);
// Returns D `tangent`. coupling_apply_adjoint needs `tangent` unchanged.
const Row *coupling_apply_jvp(Coupling *coupling, const EvalContext *context, const Row *tangent);
// Sets `columns` [dimension, dimension] to D', which overwrites what coupling_apply_jvp stored.
void coupling_compute_jacobian(Coupling *coupling, const EvalContext *context, Row *columns);
// Differentiates `v`' D tangent + `x_bar`' image, for the last tangent. Adds the gradient in the parameters
// to `context->w_bar`, and replaces `x_bar` and `v` with the gradients in x and in the tangent.
void coupling_apply_adjoint(Coupling *coupling, const EvalContext *context, Row *v, Row *x_bar);
