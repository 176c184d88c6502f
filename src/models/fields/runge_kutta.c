// A recording has no derivatives, so a vector field is trained on it through Runge-Kutta steps.
#include "models/fields/field.h"

static constexpr int NODE_COUNT = 4;
static constexpr double NODES[NODE_COUNT] = {0, 0.5, 0.5, 1};
static constexpr double WEIGHTS[NODE_COUNT] = {1 / 6.0, 1 / 3.0, 1 / 3.0, 1 / 6.0};

typedef struct {
    Stage stage;
    int dimension;
    Stage *fields[NODE_COUNT]; // They share their tensors, and each has its own activations.
    Row *points[NODE_COUNT];   // The states at which the fields are evaluated.
    Row *out, *out_bar, *point_bar;
} RungeKutta;

static State view_state(const Stage *self, Row *rows) {
    return (State){rows, rows + self->n};
}

// Sets `out` = `a` + `weight` h `b`.
static void add_scaled_step(const RungeKutta *method, const EvalContext *context, Row *out, const Row *a,
                            double weight, const Row *b) {
    Row step;
    rows_scale(&step, weight, context->h, 1);
    rows_multiply_add(out, a, &step, b, method->dimension);
}

static void runge_kutta_load_parameters(Stage *self, const EvalContext *context) {
    for (int k = 0; k < NODE_COUNT; k++) {
        Stage *field = ((RungeKutta *)self)->fields[k];
        if (field->ops->load_parameters)
            field->ops->load_parameters(field, context);
    }
}

static void runge_kutta_finish_gradient(Stage *self, const EvalContext *context) {
    for (int k = 0; k < NODE_COUNT; k++) {
        Stage *field = ((RungeKutta *)self)->fields[k];
        if (field->ops->finish_gradient)
            field->ops->finish_gradient(field, context);
    }
}

static State runge_kutta_apply_forward(Stage *self, const EvalContext *context, State x) {
    RungeKutta *method = (RungeKutta *)self;
    rows_copy(method->points[0], x.q, method->dimension);
    for (int k = 0; k < NODE_COUNT; k++) {
        Stage *field = method->fields[k];
        const Row *stage_derivative =
            field->ops->apply_forward(field, context, view_state(self, method->points[k])).q;
        add_scaled_step(method, context, method->out, k ? method->out : x.q, WEIGHTS[k], stage_derivative);
        if (k + 1 < NODE_COUNT)
            add_scaled_step(method, context, method->points[k + 1], x.q, NODES[k + 1], stage_derivative);
    }
    return view_state(self, method->out);
}

static void runge_kutta_apply_adjoint(Stage *self, const EvalContext *context, State, State x_bar) {
    RungeKutta *method = (RungeKutta *)self;
    int dimension = method->dimension;
    Row *point_bar = method->point_bar;
    rows_copy(method->out_bar, x_bar.q, dimension);
    rows_fill(point_bar, 0, dimension);
    for (int k = NODE_COUNT - 1; k >= 0; k--) {
        Stage *field = method->fields[k];
        if (k + 1 < NODE_COUNT)
            rows_scale(point_bar, NODES[k + 1], point_bar, dimension);
        rows_add(point_bar, point_bar, WEIGHTS[k], method->out_bar, dimension);
        rows_multiply(point_bar, context->h, point_bar, dimension);
        field->ops->apply_adjoint(field, context, view_state(self, method->points[k]),
                                  view_state(self, point_bar));
        rows_add(x_bar.q, x_bar.q, 1, point_bar, dimension);
    }
}

void field_build_chain(Chain *chain, const ModelConfig *config, FieldFactory *add_field) {
    static const StageOps ops = {.load_parameters = runge_kutta_load_parameters,
                                 .apply_forward = runge_kutta_apply_forward,
                                 .apply_adjoint = runge_kutta_apply_adjoint,
                                 .finish_gradient = runge_kutta_finish_gradient};
    ModelBuilder *builder = &chain->builder;
    if (!config->substep_count)
        add_field(chain, config);
    for (int step = 0; step < config->substep_count; step++) {
        chain->step.factor = 1.0 / config->substep_count;
        RungeKutta *method = CHAIN_ADD_STAGE(chain, RungeKutta, &ops);
        int dimension = method->dimension = config->shape.dimension;
        for (int k = 0; k < NODE_COUNT; k++) {
            add_field(chain, config);
            method->fields[k] = chain->stages[--chain->stage_count];
            method->points[k] = builder_allocate_rows(builder, dimension);
        }
        method->out = builder_allocate_rows(builder, dimension);
        method->out_bar = builder_allocate_rows(builder, dimension);
        method->point_bar = builder_allocate_rows(builder, dimension);
    }
}
