#include "kernels/lu_solver.h"

#include "kernels/blas_lock.h"

#include <lapacke.h>
#include <math.h>

// Swaps the lanes that `mask` selects, in vector `v` of `row_count` rows.
static void swap_lanes(Mask mask, int v, Row *a, Row *b, int row_count) {
    for (int j = 0; j < row_count; j++) {
        Vec first = VEC(a + j)[v], second = VEC(b + j)[v];
        VEC(a + j)[v] = vec_select(mask, second, first);
        VEC(b + j)[v] = vec_select(mask, first, second);
    }
}

// This is threshold pivoting: a pivot of at least half the largest magnitude in its column is stable, and
// rarely needs a swap.
static void select_pivot(LuSolver *solver, int k) {
    int n = solver->n;
    Row *pivot_row = solver->factors + (ptrdiff_t)k * n;
    for (int i = k + 1; i < n; i++) {
        Row *candidate_row = solver->factors + (ptrdiff_t)i * n;
        EACH_VEC (v, 1) {
            Mask should_swap = vec_abs(VEC(candidate_row + k)[v]) > 2 * vec_abs(VEC(pivot_row + k)[v]);
            if (!vec_any(should_swap))
                continue;
            for (int j = 0; j < n && !solver->is_permuted; j++)
                rows_fill(solver->permutation + j, j, 1);
            solver->is_permuted = true;
            swap_lanes(should_swap, v, pivot_row, candidate_row, n);
            swap_lanes(should_swap, v, solver->permutation + k, solver->permutation + i, 1);
        }
    }
}

// Performs Gaussian elimination on column `k` of `a` [n, n], and inverts the pivot.
static void eliminate_column(Row *a, int n, int k) {
    Row *pivot_row = a + (ptrdiff_t)k * n;
    EACH_VEC (v, 1)
        VEC(pivot_row + k)[v] = 1 / VEC(pivot_row + k)[v];
    for (int i = k + 1; i < n; i++) {
        Row *row = a + (ptrdiff_t)i * n, minus_factor;
        rows_multiply(row + k, pivot_row + k, row + k, 1);
        rows_scale(&minus_factor, -1, row + k, 1);
        rows_multiply_add(row + k + 1, row + k + 1, &minus_factor, pivot_row + k + 1, n - k - 1);
    }
}

void lu_solver_factor(LuSolver *solver) {
    solver->is_permuted = false;
    for (int k = 0; k < solver->n; k++) {
        select_pivot(solver, k);
        eliminate_column(solver->factors, solver->n, k);
    }
}

// Subtracts the sum of a[j stride] x[j], over `begin` <= j < `end`, from x[i].
INLINE void substitute_row(Row *x, int i, const Row *a, ptrdiff_t stride, int begin, int end) {
    Row sum = x[i];
    for (int j = begin; j < end; j++)
        rows_dot(&sum, -1, a + j * stride, x + j, 1);
    x[i] = sum;
}

typedef enum { PERMUTE_FORWARD, PERMUTE_INVERSE } PermuteDirection;

static void permute_rows(const LuSolver *solver, Row *out, const Row *in, PermuteDirection direction) {
    bool is_inverse = direction == PERMUTE_INVERSE;
    if (!solver->is_permuted) {
        rows_copy(out, in, solver->n);
        return;
    }
    for (int i = 0; i < solver->n; i++)
        for (int lane = 0; lane < TILE; lane++) {
            int j = (int)solver->permutation[i].lanes[lane];
            out[is_inverse ? j : i].lanes[lane] = in[is_inverse ? i : j].lanes[lane];
        }
}

void lu_solver_solve(const LuSolver *solver, Row *x, const Row *b) {
    int n = solver->n;
    Row *y = solver->scratch;
    permute_rows(solver, y, b, PERMUTE_FORWARD);
    for (int i = 1; i < n; i++)
        substitute_row(y, i, solver->factors + (ptrdiff_t)i * n, 1, 0, i);
    for (int i = n - 1; i >= 0; i--) {
        const Row *row = solver->factors + (ptrdiff_t)i * n;
        substitute_row(y, i, row, 1, i + 1, n);
        rows_multiply(y + i, row + i, y + i, 1);
    }
    rows_copy(x, y, n);
}

void lu_solver_solve_transposed(const LuSolver *solver, Row *x, const Row *b) {
    int n = solver->n;
    Row *y = solver->scratch;
    rows_copy(y, b, n);
    for (int i = 0; i < n; i++) {
        substitute_row(y, i, solver->factors + i, n, 0, i);
        rows_multiply(y + i, solver->factors + (ptrdiff_t)i * (n + 1), y + i, 1);
    }
    for (int i = n - 2; i >= 0; i--)
        substitute_row(y, i, solver->factors + i, n, i + 1, n);
    permute_rows(solver, x, y, PERMUTE_INVERSE);
}

// Returns 1 for the samples where A A' - upper_bound^2 I is not positive definite, and 0 for the others. Only
// the former can have a singular value below `upper_bound`. `gram` is n^2 rows of scratch.
static Row find_candidates(const Row *a, int n, double upper_bound, Row *gram) {
    for (ptrdiff_t i = 0; i < n; i++)
        for (ptrdiff_t j = 0; j <= i; j++) {
            Row entry;
            rows_fill(&entry, i == j ? -upper_bound * upper_bound : 0, 1);
            rows_dot(&entry, 1, a + i * n, a + j * n, n);
            gram[i * n + j] = gram[j * n + i] = entry;
        }
    Row is_candidate = {};
    for (int k = 0; k < n; k++) {
        const Row *diagonal = gram + (ptrdiff_t)k * (n + 1);
        EACH_VEC (v, 1)
            VEC(&is_candidate)[v] = vec_select(VEC(diagonal)[v] > 0, VEC(&is_candidate)[v], vec_broadcast(1));
        eliminate_column(gram, n, k);
    }
    return is_candidate;
}

double rows_compute_min_singular_value(const Row *matrices, int n, double upper_bound, Row *scratch) {
    Row is_candidate = find_candidates(matrices, n, upper_bound, scratch);
    ptrdiff_t entry_count = (ptrdiff_t)n * n;
    double *a = (double *)scratch, *singular_values = a + entry_count, *workspace = singular_values + n,
           unused = 0;
    double min_value = upper_bound;
    for (int lane = 0; lane < TILE; lane++) {
        if (is_candidate.lanes[lane] == 0)
            continue;
        for (ptrdiff_t i = 0; i < entry_count; i++) {
            a[i] = matrices[i].lanes[lane];
            if (!isfinite(a[i]))
                return 0;
        }
        blas_acquire_lock();
        lapack_int status = LAPACKE_dgesvd_work(LAPACK_COL_MAJOR, 'N', 'N', n, n, a, n, singular_values,
                                                &unused, 1, &unused, 1, workspace, 5 * n);
        blas_release_lock();
        if (status == 0)
            min_value = fmin(min_value, singular_values[n - 1]);
    }
    return min_value;
}
