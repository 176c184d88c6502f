// The learned coordinates u(x) of a latent model. The model needs only their Jacobian D = du/dx.
#pragma once

#include "kernels/lu_solver.h"
#include "potentials/builder.h"

typedef struct Coordinates Coordinates;

Coordinates *coordinates_create(ModelBuilder *builder, int dimension);
void coordinates_load_parameters(Coordinates *u, const EvalContext *context);
void coordinates_finish_gradient(Coordinates *u, const EvalContext *context);

// Returns the LU factors of D at `x`. The functions below refer to the `x` of the last call.
const LuSolver *coordinates_factor_jacobian(Coordinates *u, const EvalContext *context, const Row *x);
const LuSolver *coordinates_get_solver(const Coordinates *u);
// Adds the gradient of -`left`' D `right` to the parameters' gradient and to `x_bar`.
void coordinates_apply_adjoint(Coordinates *u, const EvalContext *context, const Row *left, const Row *right,
                               Row *x_bar);
// Returns the minimum of `upper_bound` and the singular values of D.
double coordinates_compute_min_singular_value(Coordinates *u, const EvalContext *context, double upper_bound);
