// A change of basis: one fixed orthogonal matrix multiplies both q and p.
#include "layers/layers.h"

typedef struct {
    Stage stage;
    Matrix matrix;
    State output;
} BasisChange;

static State transform_state(State output, Matrix matrix, State x, int sample_count) {
    matmul_apply(output.q, matrix, x.q, nullptr, sample_count);
    matmul_apply(output.p, matrix, x.p, nullptr, sample_count);
    return output;
}

static State basis_change_apply_forward(Stage *self, const EvalContext *context, State x) {
    const BasisChange *basis = (BasisChange *)self;
    return transform_state(basis->output, basis->matrix, x, context->sample_count);
}

static State basis_change_apply_inverse(Stage *self, const EvalContext *context, State y) {
    const BasisChange *basis = (BasisChange *)self;
    return transform_state(basis->output, matrix_transpose(basis->matrix), y, context->sample_count);
}

static void basis_change_apply_adjoint(Stage *self, const EvalContext *context, State, State x_bar) {
    State y_bar = {context->scratch[SCRATCH_LAYER], context->scratch[SCRATCH_LAYER] + self->n};
    rows_copy(y_bar.q, x_bar.q, self->n);
    rows_copy(y_bar.p, x_bar.p, self->n);
    transform_state(x_bar, matrix_transpose(((BasisChange *)self)->matrix), y_bar, context->sample_count);
}

void chain_add_basis_change(Chain *chain, Matrix matrix) {
    static const StageOps ops = {.apply_forward = basis_change_apply_forward,
                                 .apply_adjoint = basis_change_apply_adjoint,
                                 .apply_inverse = basis_change_apply_inverse};
    BasisChange *basis = CHAIN_ADD_STAGE(chain, BasisChange, &ops);
    basis->stage.step = (StepScale){.factor = 1, .uses_step = false};
    basis->matrix = matrix;
    basis->output = state_create(&chain->builder);
    builder_reserve_scratch(&chain->builder, SCRATCH_LAYER, 2 * chain->builder.n);
}
