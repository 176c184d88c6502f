#include "layers/flow.h"

static void flow_load_parameters(Stage *self, const EvalContext *context) {
    potential_load_parameters(((Flow *)self)->potential, context);
}

static const Row *compute_integrals(Flow *flow, const EvalContext *context, State x) {
    if (flow->ops->select_integrals)
        return flow->ops->select_integrals(x);
    flow->ops->compute_integrals(flow, context, x);
    return flow->integrals;
}

static State flow_apply_forward(Stage *self, const EvalContext *context, State x) {
    Flow *flow = (Flow *)self;
    flow->potential->ops->compute_gradient(flow->potential, context, compute_integrals(flow, context, x),
                                           flow->theta);
    if (context->h != context->one)
        rows_multiply(flow->theta, context->h, flow->theta, self->n);
    return flow->ops->apply_flow(flow, context, x);
}

static void flow_apply_adjoint(Stage *self, const EvalContext *context, State x, State x_bar) {
    Flow *flow = (Flow *)self;
    const IntegralOps *ops = flow->ops;
    Potential *phi = flow->potential;
    Row *scratch = context->scratch[SCRATCH_LAYER], *integrals_bar = scratch + self->n;
    const Row *gradient_bar = ops->apply_flow_bar(flow, context, x, x_bar, scratch);
    if (context->h != context->one) {
        rows_multiply(scratch, context->h, gradient_bar, self->n);
        gradient_bar = scratch;
    }
    if (ops->select_integrals) {
        phi->ops->compute_gradient_bar(phi, context, ops->select_integrals(x), gradient_bar,
                                       ops->select_integrals(x_bar));
        return;
    }
    rows_fill(integrals_bar, 0, self->n);
    phi->ops->compute_gradient_bar(phi, context, flow->integrals, gradient_bar, integrals_bar);
    ops->compute_integrals_bar(flow, context, x, integrals_bar, x_bar);
}

static void flow_finish_gradient(Stage *self, const EvalContext *context) {
    Flow *flow = (Flow *)self;
    if (flow->ops->finish_gradient)
        flow->ops->finish_gradient(flow, context);
    potential_finish_gradient(flow->potential, context);
}

static void flow_add_generator(Stage *self, const EvalContext *context, State x, double weight, Row *energy) {
    Flow *flow = (Flow *)self;
    Row value;
    flow->potential->ops->compute_value(flow->potential, context, compute_integrals(flow, context, x),
                                        &value);
    rows_add(energy, energy, weight * flow->ops->sign, &value, 1);
}

Flow *chain_add_flow(Chain *chain, const IntegralOps *ops, Potential *potential) {
    static const StageOps stage_ops = {.load_parameters = flow_load_parameters,
                                       .apply_forward = flow_apply_forward,
                                       .apply_adjoint = flow_apply_adjoint,
                                       .finish_gradient = flow_finish_gradient,
                                       .add_generator = flow_add_generator};
    ModelBuilder *builder = &chain->builder;
    Flow *flow = chain_add_stage(chain, &stage_ops, ops->flow_bytes);
    flow->ops = ops;
    flow->potential = potential;
    flow->theta = builder_allocate_rows(builder, builder->n);
    if (!ops->select_integrals) {
        flow->integrals = builder_allocate_rows(builder, builder->n);
        flow->output = state_create(builder);
        builder->flops += 150.0 * builder->n;
    }
    builder_reserve_scratch(builder, SCRATCH_LAYER, 2 * builder->n);
    return flow;
}
