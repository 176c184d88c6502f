// The cotangent lift of f(q) = q + h B(q): Q = f(q), P = Df^-T p. Its dual swaps the roles of q and p, and a
// fiber layer is a shear followed by a lift.
#include "kernels/lu_solver.h"
#include "layers/layers.h"
#include "potentials/network.h"

#include <math.h>

typedef enum { LIFT_PRIMAL, LIFT_DUAL } LiftKind;

typedef struct {
    Stage stage;
    LiftKind kind;
    Network *network; // B
    LuSolver solver;
    State output; // with q and p swapped in a dual lift
} Lift;

static State swap_if_dual(const Lift *lift, State x) {
    return lift->kind == LIFT_DUAL ? state_swap(x) : x;
}

static void apply_point_map(Lift *lift, const EvalContext *context, const Row *q, Row *out) {
    network_apply_forward(lift->network, context, q);
    network_compute_output(lift->network, context, out);
    rows_multiply_add(out, q, context->h, out, lift->stage.n);
}

// Sets `out` [n, n rows] to Df, at the `q` of the last apply_point_map.
static void compute_point_jacobian(Lift *lift, const EvalContext *context, Row *out) {
    int n = lift->stage.n;
    network_compute_jacobian(lift->network, context, out);
    if (context->h != context->one)
        rows_multiply(out, context->h, out, n * n);
    for (int i = 0; i < n * n; i += n + 1)
        rows_add(out + i, out + i, 1, context->one, 1);
}

static void factor_jacobian(Lift *lift, const EvalContext *context) {
    compute_point_jacobian(lift, context, lift->solver.factors);
    lu_solver_factor(&lift->solver);
}

static State lift_apply_forward(Stage *self, const EvalContext *context, State x) {
    Lift *lift = (Lift *)self;
    x = swap_if_dual(lift, x);
    apply_point_map(lift, context, x.q, lift->output.q);
    factor_jacobian(lift, context);
    lu_solver_solve_transposed(&lift->solver, lift->output.p, x.p);
    return swap_if_dual(lift, lift->output);
}

// The adjoint of Df is -P p_bar', which has rank one, so one vector-Jacobian product and one tangent replace
// the full Jacobian.
static void lift_apply_adjoint(Stage *self, const EvalContext *context, State, State x_bar) {
    Lift *lift = (Lift *)self;
    Row *v = context->scratch[SCRATCH_LAYER], *y_bar = v + self->n;
    x_bar = swap_if_dual(lift, x_bar);
    lu_solver_solve(&lift->solver, x_bar.p, x_bar.p);
    rows_multiply(v, context->h, lift->output.p, self->n);
    rows_scale(v, -1, v, self->n);
    rows_multiply(y_bar, context->h, x_bar.q, self->n);
    network_apply_vjp(lift->network, context, v, nullptr);
    network_apply_adjoint(lift->network, context, x_bar.p, y_bar, x_bar.q);
}

static void lift_add_generator(Stage *self, const EvalContext *context, State x, double weight, Row *energy) {
    Lift *lift = (Lift *)self;
    Row *field = context->scratch[SCRATCH_LAYER];
    x = swap_if_dual(lift, x);
    network_apply_forward(lift->network, context, x.q);
    network_compute_output(lift->network, context, field);
    rows_dot(energy, lift->kind == LIFT_DUAL ? -weight : weight, x.p, field, self->n);
}

static double lift_compute_min_singular_value(Stage *self, const EvalContext *context, double upper_bound) {
    Row *jacobian = context->scratch[SCRATCH_LAYER];
    compute_point_jacobian((Lift *)self, context, jacobian);
    return rows_compute_min_singular_value(jacobian, self->n, upper_bound,
                                           jacobian + (ptrdiff_t)self->n * self->n);
}

static constexpr int MAX_NEWTON_ITERATIONS = 100;
// These bound the squared residual, relative to 1 + |Q|^2. A sample has converged at the first, or at the
// second if its last step was rejected. A result above the second is a failure.
static constexpr double TARGET_RESIDUAL = 1e-30;
static constexpr double MAX_RESIDUAL = 1e-24;

// The state of Newton's method on f(q) = Q. Each sample's step is halved until its residual decreases.
typedef struct {
    Row *best, *direction, *trial, *residual; // n rows each
    Row min_squared_residual;                 // the value at `best`
    Row step_length;                          // the fraction of `direction` to try next
} NewtonState;

static void try_newton_step(Lift *lift, const EvalContext *context, const Row *target, NewtonState *newton) {
    int n = lift->stage.n;
    Row squared_residual = {};
    rows_multiply_add(newton->trial, newton->best, &newton->step_length, newton->direction, n);
    apply_point_map(lift, context, newton->trial, newton->residual);
    rows_add(newton->residual, target, -1, newton->residual, n);
    rows_dot(&squared_residual, 1, newton->residual, newton->residual, n);
    factor_jacobian(lift, context);
    lu_solver_solve(&lift->solver, newton->residual, newton->residual);
    EACH_VEC (v, 1) {
        Vec step_length = VEC(&newton->step_length)[v];
        Vec *min_residual = VEC(&newton->min_squared_residual) + v;
        Mask is_improved = VEC(&squared_residual)[v] < *min_residual;
        *min_residual = vec_select(is_improved, VEC(&squared_residual)[v], *min_residual);
        VEC(&newton->step_length)[v] = vec_select(is_improved, vec_broadcast(1), step_length / 2);
        for (int i = v; i < n * VECTORS_PER_ROW; i += VECTORS_PER_ROW) {
            VEC(newton->best)[i] = vec_select(is_improved, VEC(newton->trial)[i], VEC(newton->best)[i]);
            Vec *direction = VEC(newton->direction) + i;
            *direction = vec_select(is_improved, VEC(newton->residual)[i], *direction);
        }
    }
}

// A sample for which Newton's method finds no preimage becomes NaN.
static State lift_apply_inverse(Stage *self, const EvalContext *context, State y) {
    Lift *lift = (Lift *)self;
    ptrdiff_t n = self->n;
    Row *scratch = context->scratch[SCRATCH_LAYER], scale = *context->one;
    NewtonState newton = {.best = lift->output.q,
                          .direction = scratch,
                          .trial = scratch + n,
                          .residual = scratch + 2 * n,
                          .step_length = *context->one};
    y = swap_if_dual(lift, y);
    rows_dot(&scale, 1, y.q, y.q, self->n);
    rows_copy(newton.best, y.q, self->n);
    rows_fill(newton.direction, 0, self->n);
    rows_fill(&newton.min_squared_residual, INFINITY, 1);
    for (int iteration = 0, unconverged_count = TILE; iteration < MAX_NEWTON_ITERATIONS && unconverged_count;
         iteration++) {
        try_newton_step(lift, context, y.q, &newton);
        unconverged_count = 0;
        for (int lane = 0; lane < TILE; lane++) {
            double limit =
                (newton.step_length.lanes[lane] < 1 ? MAX_RESIDUAL : TARGET_RESIDUAL) * scale.lanes[lane];
            if (newton.min_squared_residual.lanes[lane] > limit)
                unconverged_count++;
            else // A converged sample is frozen, so its result is independent of the other lanes.
                newton.step_length.lanes[lane] = 0;
        }
    }
    for (int lane = 0; lane < TILE; lane++)
        if (!(newton.min_squared_residual.lanes[lane] <= MAX_RESIDUAL * scale.lanes[lane]))
            for (int i = 0; i < n; i++)
                newton.best[i].lanes[lane] = NAN;
    network_apply_forward(lift->network, context, newton.best);
    network_apply_vjp(lift->network, context, y.p, scratch);
    rows_multiply_add(lift->output.p, y.p, context->h, scratch, self->n);
    return swap_if_dual(lift, lift->output);
}

static void add_lift(Chain *chain, LiftKind kind) {
    static const StageOps ops = {.apply_forward = lift_apply_forward,
                                 .apply_adjoint = lift_apply_adjoint,
                                 .apply_inverse = lift_apply_inverse,
                                 .add_generator = lift_add_generator,
                                 .compute_min_singular_value = lift_compute_min_singular_value};
    ModelBuilder *builder = &chain->builder;
    int n = builder->n;
    Lift *lift = CHAIN_ADD_STAGE(chain, Lift, &ops);
    double flops = builder->flops;
    lift->kind = kind;
    NetworkSpec spec = {.prefix = "B_",
                        .input_count = n,
                        .output_count = n,
                        .hidden = builder->hidden,
                        .has_output_bias = true,
                        .output_scale = 0.1};
    lift->network = network_create(builder, spec);
    lift->solver = builder_create_lu_solver(builder, n);
    lift->output = state_create(builder);
    builder_reserve_scratch(builder, SCRATCH_LAYER, 3 * n);
    builder->flops += (builder->flops - flops) * n / 8;
}

static void lift_add_primal_stages(Chain *chain) {
    add_lift(chain, LIFT_PRIMAL);
}

static void lift_add_dual_stages(Chain *chain) {
    add_lift(chain, LIFT_DUAL);
}

static void fiber_add_primal_stages(Chain *chain) {
    layer_Q.add_stages(chain);
    lift_add_primal_stages(chain);
}

static void fiber_add_dual_stages(Chain *chain) {
    layer_P.add_stages(chain);
    chain->stages[chain->stage_count - 1]->step.factor *= -1;
    lift_add_dual_stages(chain);
}

const Layer layer_F = {
    .info = {.code = "F",
             .description = "fiber layer: Q = f(q), P = Df^-T (p + h grad F(q))",
             .revision = 1,
             .has_implicit_inverse = true},
    .add_stages = fiber_add_primal_stages,
};

const Layer layer_G = {
    .info = {.code = "G",
             .description = "fiber layer: P = g(p), Q = Dg^-T (q - h grad G(p))",
             .revision = 1,
             .has_implicit_inverse = true},
    .add_stages = fiber_add_dual_stages,
};

const Layer layer_C = {
    .info = {.code = "C",
             .description = "cotangent lift: F without its potential",
             .revision = 1,
             .has_implicit_inverse = true},
    .add_stages = lift_add_primal_stages,
};

const Layer layer_D = {
    .info = {.code = "D",
             .description = "cotangent lift: G without its potential",
             .revision = 1,
             .has_implicit_inverse = true},
    .add_stages = lift_add_dual_stages,
};
