// Operations on row-major matrices of doubles that all samples share. They run once for each parameter vector
// or gradient, not for each tile.
#pragma once

#include "kernels/matmul.h"

// Sets c = alpha a b + beta c with BLAS. `c` is [a.row_count, b.column_count] and overlaps neither factor.
void matrix_multiply(double *c, double alpha, Matrix a, Matrix b, double beta);

// Sets `out` to weight (a + a'). Both are [n, n], and they may be the same array.
void matrix_symmetrise(double *out, double weight, const double *a, int n);

// Replaces the rows of the symmetric `a` [n, n] by its orthonormal eigenvectors, and writes `eigenvalues` [n]
// in ascending order. Returns false if LAPACK fails.
[[nodiscard]] bool matrix_diagonalise(double *a, double *eigenvalues, int n);
