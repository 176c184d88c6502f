// u composes a coupling of the second half on the first, one of the first on the second, and a matrix A = L U
// whose pivots are exponentials. Each is invertible for all weights, so training cannot make du/dx singular.
#include "models/fields/coordinates.h"

#include "kernels/dense_matrix.h"
#include "models/fields/coupling.h"

#include <math.h>

struct Coordinates {
    int dimension, coupling_count; // There are two couplings, or none if the dimension is 1.
    Coupling *couplings[2];
    Row *coupling_columns[2]; // [dimension, dimension]: the transposed Jacobian of each
    const Tensor *factors;    // It holds L below the diagonal, the pivots' logarithms on it, and U above it.
    double *lower, *upper, *a, *scratch; // [dimension, dimension]
    size_t a_bar_offset;                 // The offset of the adjoint of A in the accumulators.
    LuSolver solver;
    Row *v, *x_bar; // [dimension], scratch.
};

Coordinates *coordinates_create(ModelBuilder *builder, int dimension) {
    Coordinates *u = ARENA_NEW(builder->arena, Coordinates, 1);
    int d = u->dimension = dimension;
    if (d > 1) {
        u->couplings[u->coupling_count++] = coupling_create(builder, "B_", d, COUPLING_MAPS_SECOND_HALF);
        u->couplings[u->coupling_count++] = coupling_create(builder, "C_", d, COUPLING_MAPS_FIRST_HALF);
    }
    for (int k = 0; k < u->coupling_count; k++)
        u->coupling_columns[k] = builder_allocate_rows(builder, d * d);
    u->factors = builder_declare_tensor(builder, (Tensor){.name = "A", .shape = {d, d}});
    size_t size = tensor_get_size(u->factors);
    u->lower = builder_allocate_doubles(builder, size);
    u->upper = builder_allocate_doubles(builder, size);
    u->a = builder_allocate_doubles(builder, size);
    u->scratch = builder_allocate_doubles(builder, size);
    u->a_bar_offset = builder_reserve_accumulators(builder, size);
    u->solver = builder_create_lu_solver(builder, d);
    u->v = builder_allocate_rows(builder, d);
    u->x_bar = builder_allocate_rows(builder, d);
    return u;
}

void coordinates_load_parameters(Coordinates *u, const EvalContext *context) {
    const double *factors = tensor_get_values(context, u->factors);
    int d = u->dimension;
    for (int i = 0, index = 0; i < d; i++)
        for (int j = 0; j < d; j++, index++) {
            u->lower[index] = j < i ? factors[index] : j == i;
            u->upper[index] = j < i ? 0 : j == i ? exp(factors[index]) : factors[index];
        }
    matrix_multiply(u->a, 1, matrix_view(u->lower, d, d), matrix_view(u->upper, d, d), 0);
}

void coordinates_finish_gradient(Coordinates *u, const EvalContext *context) {
    int d = u->dimension;
    double *factors_bar = tensor_get_gradient(context, u->factors);
    Matrix a_bar = matrix_view(context->accumulators + u->a_bar_offset, d, d);
    matrix_multiply(u->scratch, 1, a_bar, matrix_transpose(matrix_view(u->upper, d, d)), 0);
    for (int index = 0; index < d * d; index++)
        factors_bar[index] += index % d < index / d ? u->scratch[index] : 0;
    matrix_multiply(u->scratch, 1, matrix_transpose(matrix_view(u->lower, d, d)), a_bar, 0);
    for (int index = 0; index < d * d; index++)
        factors_bar[index] +=
            index % d < index / d ? 0 : u->scratch[index] * (index % d == index / d ? u->upper[index] : 1);
}

static const Row *apply_coupling_jvps(Coordinates *u, const EvalContext *context, const Row *tangent) {
    for (int k = 0; k < u->coupling_count; k++)
        tangent = coupling_apply_jvp(u->couplings[k], context, tangent);
    return tangent;
}

// Sets `out` [dimension, dimension] to D. A coupling's own Jacobian needs its network for only half of the
// columns, so the product of these Jacobians is cheaper than a tangent through both for each column.
static void compute_jacobian(Coordinates *u, const EvalContext *context, Row *out) {
    int d = u->dimension;
    for (int k = 0; k < u->coupling_count; k++)
        coupling_compute_jacobian(u->couplings[k], context, u->coupling_columns[k]);
    for (ptrdiff_t j = 0; j < d; j++) {
        rows_fill(u->v, u->coupling_count ? 0 : 1, d);
        if (u->coupling_count)
            rows_apply_transposed_matrix(u->v, u->coupling_columns[1], u->coupling_columns[0] + j * d, d);
        matmul_apply(u->x_bar, matrix_view(u->a, d, d), u->v, nullptr, TILE);
        for (ptrdiff_t i = 0; i < d; i++)
            out[i * d + j] = u->x_bar[i];
    }
}

const LuSolver *coordinates_factor_jacobian(Coordinates *u, const EvalContext *context, const Row *x) {
    for (int k = 0; k < u->coupling_count; k++)
        x = coupling_apply_forward(u->couplings[k], context, x);
    compute_jacobian(u, context, u->solver.factors);
    lu_solver_factor(&u->solver);
    return &u->solver;
}

const LuSolver *coordinates_get_solver(const Coordinates *u) {
    return &u->solver;
}

void coordinates_apply_adjoint(Coordinates *u, const EvalContext *context, const Row *left, const Row *right,
                               Row *x_bar) {
    int d = u->dimension;
    rows_scale(u->x_bar, -1, left, d);
    matmul_add_outer_product(context->accumulators + u->a_bar_offset, d, d, u->x_bar,
                             apply_coupling_jvps(u, context, right), TILE);
    matmul_apply(u->v, matrix_transpose(matrix_view(u->a, d, d)), u->x_bar, nullptr, TILE);
    rows_fill(u->x_bar, 0, d);
    for (int k = u->coupling_count; k-- > 0;)
        coupling_apply_adjoint(u->couplings[k], context, u->v, u->x_bar);
    rows_add(x_bar, x_bar, 1, u->x_bar, d);
}

double coordinates_compute_min_singular_value(Coordinates *u, const EvalContext *context,
                                              double upper_bound) {
    int d = u->dimension;
    Row *jacobian = context->scratch[SCRATCH_LAYER];
    compute_jacobian(u, context, jacobian);
    return rows_compute_min_singular_value(jacobian, d, upper_bound, jacobian + (ptrdiff_t)d * d);
}
