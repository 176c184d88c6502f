#include "kernels_probe.h"

#include "kernels/elementary.h"
#include "kernels/lu_solver.h"

static void probe_evaluate_elementary(const Row *x, Row *y) {
    EACH_VEC (v, 1) {
        VEC(y)[v] = vec_tanh(VEC(x)[v]);
        VEC(y + 1)[v] = vec_exp(VEC(x)[v]);
        vec_sincos(VEC(x)[v], VEC(y + 2) + v, VEC(y + 3) + v);
    }
}

static void probe_solve_systems(int n, const Row *a, const Row *b, Row *x, Row *x_transposed) {
    Row factors[PROBE_MAX_N * PROBE_MAX_N], permutation[PROBE_MAX_N], scratch[PROBE_MAX_N];
    LuSolver solver = {.n = n, .factors = factors, .permutation = permutation, .scratch = scratch};
    rows_copy(factors, a, n * n);
    lu_solver_factor(&solver);
    lu_solver_solve(&solver, x, b);
    lu_solver_solve_transposed(&solver, x_transposed, b);
}

const KernelProbe PER_BACKEND(kernel_probe) = {
    .evaluate_elementary = probe_evaluate_elementary,
    .solve_systems = probe_solve_systems,
    .compute_min_singular_value = rows_compute_min_singular_value,
};
