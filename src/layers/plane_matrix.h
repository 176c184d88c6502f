// The matrix [B A] of a learned Lagrangian plane, with A B' symmetric. Tapley's parametrisation has
// A = 1 + S1 S2 and B = S1 + A S3, which odd layers swap. At n = 1, A and B are unconstrained scalars.
#pragma once

#include "potentials/builder.h"

typedef struct PlaneMatrix PlaneMatrix;

// Declares the plane's tensors. The matrix is W [B A] for the trained `left_factor` W [rows, n], which needs
// n > 1. If that is null, W is the identity.
PlaneMatrix *plane_matrix_create(ModelBuilder *builder, const Tensor *left_factor);
// Sets `values` [rows, 2n] to the matrix.
void plane_matrix_compute(PlaneMatrix *plane, const EvalContext *context, double *values);
// The adjoint of the last plane_matrix_compute, which adds to `context->w_bar`.
void plane_matrix_compute_bar(PlaneMatrix *plane, const EvalContext *context, const double *values_bar);
