// HenonNet (Burby, Tang and Maulik). A layer applies four times the map (q, p) -> (p + eta, -q + h grad
// V(p)), which is a shear q -= h grad V(p) and then a quarter turn. Four turns are the identity.
#include "models/architectures/architecture.h"

typedef struct {
    Stage stage;
    const Tensor *eta;
    State out;
} QuarterTurn;

// Sets `out` = `x` + `sign` eta.
static void add_eta(Row *out, const Row *x, double sign, const QuarterTurn *turn,
                    const EvalContext *context) {
    for (int i = 0; i < turn->stage.n; i++)
        rows_add(out + i, x + i, sign * tensor_get_values(context, turn->eta)[i], context->one, 1);
}

static State quarter_turn_apply_forward(Stage *self, const EvalContext *context, State x) {
    const QuarterTurn *turn = (QuarterTurn *)self;
    if (stage_is_inverted(context)) {
        rows_scale(turn->out.q, -1, x.p, self->n);
        add_eta(turn->out.p, x.q, -1, turn, context);
    } else {
        add_eta(turn->out.q, x.p, 1, turn, context);
        rows_scale(turn->out.p, -1, x.q, self->n);
    }
    return turn->out;
}

static void quarter_turn_apply_adjoint(Stage *self, const EvalContext *context, State, State x_bar) {
    double *eta_bar = tensor_get_gradient(context, ((QuarterTurn *)self)->eta);
    if (stage_is_inverted(context)) {
        rows_scale(x_bar.p, -1, x_bar.p, self->n);
        rows_add_sums(eta_bar, x_bar.p, self->n);
        rows_scale(x_bar.q, -1, x_bar.q, self->n);
    } else {
        rows_add_sums(eta_bar, x_bar.q, self->n);
    }
    EACH_VEC (i, self->n) {
        Vec q_bar = VEC(x_bar.q)[i];
        VEC(x_bar.q)[i] = -VEC(x_bar.p)[i];
        VEC(x_bar.p)[i] = q_bar;
    }
}

static void add_henon_map(Chain *chain) {
    static const StageOps ops = {.apply_forward = quarter_turn_apply_forward,
                                 .apply_adjoint = quarter_turn_apply_adjoint};
    ModelBuilder *builder = &chain->builder;
    chain->step = (StepScale){.factor = -1, .uses_step = true};
    layer_P.add_stages(chain);
    chain->step = (StepScale){.factor = 1, .uses_step = false};
    QuarterTurn *turn = CHAIN_ADD_STAGE(chain, QuarterTurn, &ops);
    turn->eta = builder_declare_tensor(builder, (Tensor){.name = "eta", .shape = {builder->n}});
    turn->out = state_create(builder);
}

static void henonnet_build_chain(Chain *chain, const ModelConfig *config) {
    ModelBuilder *builder = &chain->builder;
    builder->hidden = (HiddenSizes){.count = 1, .sizes = {config->spec->layer_size}};
    for (builder->layer = 0; builder->layer < config->spec->depth; builder->layer++)
        for (int k = 0; k < 4; k++)
            add_henon_map(chain);
}

const Architecture architecture_henonnet = {
    .info = {.name = "henonnet",
             .form = "henonnet:LAYERS:WIDTH",
             .description = "each layer is one Henon map, four times",
             .example = "henonnet:2:6",
             .revision = 1,
             .parse_arguments = architecture_parse_layers_and_width,
             .layer_codes = "P"},
    .build_chain = henonnet_build_chain,
};
