// A trained change of origin and of aspect ratio that is the same at every site:
// (q, p) -> (e^s q + c_q, e^-s p + c_p). A negative step selects its inverse.
#include "layers/layers.h"

#include <math.h>

typedef struct {
    Stage stage;
    const Tensor *parameters; // c_q, c_p, s
    State output;
} Frame;

// The map of one half of the state is y = factor (x - input_shift) + output_shift.
typedef struct {
    double factor, input_shift, output_shift;
    double exponent_sign; // d log(factor) / ds
} AffineMap;

// `half` is 0 for q and 1 for p.
static AffineMap get_affine_map(const Frame *frame, const EvalContext *context, int half) {
    const double *values = tensor_get_values(context, frame->parameters);
    bool is_inverse = stage_is_inverted(context);
    double exponent_sign = is_inverse == (half == 1) ? 1 : -1;
    return (AffineMap){.factor = exp(exponent_sign * values[2]),
                       .input_shift = is_inverse ? values[half] : 0,
                       .output_shift = is_inverse ? 0 : values[half],
                       .exponent_sign = exponent_sign};
}

static State frame_apply_forward(Stage *self, const EvalContext *context, State x) {
    const Frame *frame = (Frame *)self;
    for (int half = 0; half < 2; half++) {
        AffineMap map = get_affine_map(frame, context, half);
        const Row *input = half ? x.p : x.q;
        Row *output = half ? frame->output.p : frame->output.q;
        EACH_VEC (i, self->n)
            VEC(output)[i] = map.factor * (VEC(input)[i] - map.input_shift) + map.output_shift;
    }
    return frame->output;
}

static void frame_apply_adjoint(Stage *self, const EvalContext *context, State x, State x_bar) {
    const Frame *frame = (Frame *)self;
    double *parameters_bar = tensor_get_gradient(context, frame->parameters);
    for (int half = 0; half < 2; half++) {
        AffineMap map = get_affine_map(frame, context, half);
        const Row *input = half ? x.p : x.q;
        Row *adjoint = half ? x_bar.p : x_bar.q;
        Vec shift_bar = {}, factor_bar = {};
        EACH_VEC (i, self->n) {
            shift_bar += VEC(adjoint)[i];
            factor_bar += VEC(adjoint)[i] * (VEC(input)[i] - map.input_shift);
            VEC(adjoint)[i] *= map.factor;
        }
        parameters_bar[half] += (stage_is_inverted(context) ? -map.factor : 1) * vec_sum(shift_bar);
        parameters_bar[2] += map.exponent_sign * map.factor * vec_sum(factor_bar);
    }
}

void chain_add_frame(Chain *chain, double sign) {
    static const StageOps ops = {.apply_forward = frame_apply_forward, .apply_adjoint = frame_apply_adjoint};
    Frame *frame = CHAIN_ADD_STAGE(chain, Frame, &ops);
    frame->stage.step = (StepScale){.factor = sign, .uses_step = false};
    chain->builder.layer = 0;
    frame->parameters = builder_declare_tensor(&chain->builder, (Tensor){.name = "frame", .shape = {3}});
    frame->output = state_create(&chain->builder);
}
