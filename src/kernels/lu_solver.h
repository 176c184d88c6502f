// Solves small linear systems, with a different [n, n] matrix A for each sample. Entry (i, j) of A is row i n
// + j.
#pragma once

#include "kernels/rows.h"

typedef struct {
    int n;
    Row *factors;     // n^2 rows: the caller's A, then its factors L and U with the pivots inverted
    Row *permutation; // n rows: the index in A of each row of the factors
    Row *scratch;     // n rows
    bool is_permuted; // if false, `permutation` is unset and the rows are in their original order
} LuSolver;

// Factorises `solver->factors` in place. A singular matrix makes only its own sample's solutions non-finite.
void lu_solver_factor(LuSolver *solver);
// These set x = A^-1 b and x = A^-T b. `x` may be the same array as `b`.
void lu_solver_solve(const LuSolver *solver, Row *x, const Row *b);
void lu_solver_solve_transposed(const LuSolver *solver, Row *x, const Row *b);

// Returns the minimum of `upper_bound` and all singular values of `matrices` [n^2 rows], or 0 if a matrix is
// not finite. `scratch` has n^2 + n rows.
double rows_compute_min_singular_value(const Row *matrices, int n, double upper_bound, Row *scratch);
