// The time reversal (q, p) -> (q, -p), which is its own inverse.
#include "layers/layers.h"

typedef struct {
    Stage stage;
    Row *negated_p;
} Reflection;

static State reflection_apply_forward(Stage *self, const EvalContext *, State x) {
    Row *negated_p = ((Reflection *)self)->negated_p;
    rows_scale(negated_p, -1, x.p, self->n);
    return (State){x.q, negated_p};
}

static void reflection_apply_adjoint(Stage *self, const EvalContext *, State, State x_bar) {
    rows_scale(x_bar.p, -1, x_bar.p, self->n);
}

void chain_add_reflection(Chain *chain) {
    static const StageOps ops = {.apply_forward = reflection_apply_forward,
                                 .apply_adjoint = reflection_apply_adjoint,
                                 .is_antisymplectic = true};
    Reflection *reflection = CHAIN_ADD_STAGE(chain, Reflection, &ops);
    reflection->stage.step = (StepScale){.factor = 1, .uses_step = false};
    reflection->negated_p = builder_allocate_rows(&chain->builder, chain->builder.n);
}
