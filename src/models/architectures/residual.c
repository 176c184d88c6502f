#include "models/architectures/residual.h"

#include <math.h>

// The Jacobians of a tile take 5 MiB at this dimension, and grow with its square.
static constexpr int MAX_INVERTED_DIMENSION = 128;
static constexpr int MAX_NEWTON_ITERATIONS = 60;
// These bound the squared residual over 1 + |y|^2. The iteration stops at the first, and fails above the
// second.
static constexpr double TARGET_SQUARED_RESIDUAL = 1e-30;
static constexpr double MAX_SQUARED_RESIDUAL = 1e-22;

void residual_initialise(Residual *self, ModelBuilder *builder, int dimension, ResidualJvp *apply_jvp) {
    self->dimension = dimension;
    self->apply_jvp = apply_jvp;
    self->output = builder_allocate_rows(builder, dimension);
    self->newton_rows = builder_allocate_rows(builder, 4 * dimension);
    if (dimension <= MAX_INVERTED_DIMENSION)
        self->solver = builder_create_lu_solver(builder, dimension);
}

// Factorises the transposed Jacobian at the state of the last forward pass. `tangent` is scratch.
static void factor_transposed_jacobian(Residual *self, const EvalContext *context, Row *tangent) {
    for (ptrdiff_t j = 0; j < self->dimension; j++) {
        Row *column = self->solver.factors + j * self->dimension;
        rows_fill(tangent, 0, self->dimension);
        rows_fill(tangent + j, 1, 1);
        self->apply_jvp(self, context, tangent, column);
        rows_add(column + j, column + j, 1, context->one, 1);
    }
    lu_solver_factor(&self->solver);
}

State residual_apply_inverse(Stage *stage, const EvalContext *outer_context, State y) {
    EvalContext newton_context = *outer_context, *context = &newton_context;
    context->is_forward_only = false; // The Jacobian needs the activations.
    Residual *self = (Residual *)stage;
    int dimension = self->dimension;
    Row *best = self->newton_rows, *direction = best + dimension, *trial = direction + dimension,
        *correction = trial + dimension;
    Row scale = *context->one, min_norm;
    rows_dot(&scale, 1, y.q, y.q, dimension);
    rows_fill(&min_norm, INFINITY, 1);
    rows_copy(best, y.q, dimension);
    rows_fill(direction, 0, dimension);
    bool is_converged = self->solver.n == 0;
    for (int iteration = 0; iteration < MAX_NEWTON_ITERATIONS && !is_converged; iteration++) {
        rows_add(trial, best, -1, direction, dimension);
        const Row *image = stage->ops->apply_forward(stage, context, residual_view_state(self, trial)).q;
        factor_transposed_jacobian(self, context, correction);
        rows_add(correction, image, -1, y.q, dimension);
        Row norm = {};
        rows_dot(&norm, 1, correction, correction, dimension);
        lu_solver_solve_transposed(&self->solver, correction, correction);
        is_converged = true;
        for (int lane = 0; lane < TILE; lane++) {
            if (min_norm.lanes[lane] <= TARGET_SQUARED_RESIDUAL * scale.lanes[lane])
                continue; // A converged sample is frozen, so its result is independent of the other lanes.
            is_converged = false;
            bool is_accepted = norm.lanes[lane] < min_norm.lanes[lane];
            for (int i = 0; i < dimension; i++) {
                best[i].lanes[lane] = (is_accepted ? trial : best)[i].lanes[lane];
                direction[i].lanes[lane] =
                    is_accepted ? correction[i].lanes[lane] : direction[i].lanes[lane] / 2;
            }
            min_norm.lanes[lane] = fmin(min_norm.lanes[lane], norm.lanes[lane]);
        }
    }
    for (int lane = 0; lane < TILE; lane++)
        if (!(min_norm.lanes[lane] <= MAX_SQUARED_RESIDUAL * scale.lanes[lane]))
            for (int i = 0; i < dimension; i++)
                best[i].lanes[lane] = NAN;
    return residual_view_state(self, best);
}

bool residual_parse_arguments(const char *arguments, ModelSpec *spec, Error *error) {
    spec->depth = 1;
    spec->is_symplectic = false;
    spec->has_independent_scales = true;
    return !arguments || error_set_input(error, "%s takes no argument, but '%.40s' follows its name",
                                         spec->name, arguments);
}
