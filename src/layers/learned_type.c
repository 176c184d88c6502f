// The learned-type layer.
// I_j = (a q^2 + d p^2) / 2 + b q p + c_q q + c_p p for each pair, which rotates, squeezes or shears as
// delta = a d - b^2 is positive, negative or zero. With the field v = A x + J c and A^2 = -delta, the flow is
// x + s v + r A v, where s = theta c_1(u), r = theta^2 c_2(u), u = delta theta^2 and c_k are Stumpff's
// functions.
#include "kernels/elementary.h"
#include "layers/layers.h"

typedef struct {
    Flow flow;
    const Tensor *quadratic, *linear; // (a, b, d) and (c_q, c_p) of each pair
    Row *c1, *c2, *c3, *c4;           // n rows each: Stumpff's functions in the last forward pass
    size_t coefficients_bar_offset;   // in the accumulators, of n CoefficientsBar
} LearnedType;

typedef struct {
    double a, b, d, cq, cp, delta;
} Coefficients;

typedef struct {
    Vec a, b, d, cq, cp;
} CoefficientsBar;

static Coefficients get_coefficients(const Flow *self, const EvalContext *context, ptrdiff_t j) {
    const LearnedType *layer = (const LearnedType *)self;
    const double *m = tensor_get_values(context, layer->quadratic) + 3 * j,
                 *c = tensor_get_values(context, layer->linear) + 2 * j;
    return (Coefficients){
        .a = m[0], .b = m[1], .d = m[2], .cq = c[0], .cp = c[1], .delta = m[0] * m[2] - m[1] * m[1]};
}

static CoefficientsBar *get_coefficients_bar(const Flow *self, const EvalContext *context, int j) {
    return (CoefficientsBar *)(context->accumulators + ((const LearnedType *)self)->coefficients_bar_offset) +
           j;
}

#define EACH_VEC_OF_PAIR(i, j) for (int i = (j) * VECTORS_PER_ROW; i < ((j) + 1) * VECTORS_PER_ROW; i++)

static void learned_type_compute_integrals(Flow *self, const EvalContext *context, State x) {
    for (int j = 0; j < self->stage.n; j++) {
        Coefficients m = get_coefficients(self, context, j);
        EACH_VEC_OF_PAIR (i, j) {
            Vec q = VEC(x.q)[i], p = VEC(x.p)[i];
            VEC(self->integrals)[i] = (m.a / 2 * q + m.b * p + m.cq) * q + (m.d / 2 * p + m.cp) * p;
        }
    }
}

static void learned_type_compute_integrals_bar(Flow *self, const EvalContext *context, State x,
                                               const Row *integrals_bar, State x_bar) {
    for (int j = 0; j < self->stage.n; j++) {
        Coefficients m = get_coefficients(self, context, j);
        CoefficientsBar sum = *get_coefficients_bar(self, context, j);
        EACH_VEC_OF_PAIR (i, j) {
            Vec q = VEC(x.q)[i], p = VEC(x.p)[i], weight = VEC(integrals_bar)[i];
            VEC(x_bar.q)[i] += weight * (m.a * q + m.b * p + m.cq);
            VEC(x_bar.p)[i] += weight * (m.b * q + m.d * p + m.cp);
            sum.a += weight * q * q / 2;
            sum.b += weight * q * p;
            sum.d += weight * p * p / 2;
            sum.cq += weight * q;
            sum.cp += weight * p;
        }
        *get_coefficients_bar(self, context, j) = sum;
    }
}

// Sets c[k] to c_k(u), the sum of (-u)^m / (2m + k)!, for k from 1 to 4. The series is used for |u| <= 3,
// where the closed forms cancel. All lanes of `u` have one sign, which is positive if `is_elliptic`.
INLINE void compute_stumpff(Vec u, bool is_elliptic, Vec c[5]) {
    static const double c3_coefficients[] = {1 / 51'090'942'171'709'440'000.0,
                                             1 / 121'645'100'408'832'000.0,
                                             1 / 355'687'428'096'000.0,
                                             1 / 1'307'674'368'000.0,
                                             1 / 6'227'020'800.0,
                                             1 / 39'916'800.0,
                                             1 / 362'880.0,
                                             1 / 5040.0,
                                             1 / 120.0,
                                             1 / 6.0};
    static const double c4_coefficients[] = {1 / 1'124'000'727'777'607'680'000.0,
                                             1 / 2'432'902'008'176'640'000.0,
                                             1 / 6'402'373'705'728'000.0,
                                             1 / 20'922'789'888'000.0,
                                             1 / 87'178'291'200.0,
                                             1 / 479'001'600.0,
                                             1 / 3'628'800.0,
                                             1 / 40'320.0,
                                             1 / 720.0,
                                             1 / 24.0};
    c[3] = vec_polynomial(-u, c3_coefficients, 10);
    c[4] = vec_polynomial(-u, c4_coefficients, 10);
    c[1] = 1 - u * c[3];
    c[2] = 0.5 - u * c[4];
    Mask is_large = vec_abs(u) > 3;
    if (!vec_any(is_large))
        return;
    Vec root = vec_sqrt(vec_abs(u)), reciprocal = 1 / u, sine, cosine;
    if (is_elliptic) {
        vec_sincos(root, &sine, &cosine);
    } else {
        Vec half = vec_exp(root) / 2;
        sine = half - 0.25 / half;
        cosine = half + 0.25 / half;
    }
    c[1] = vec_select(is_large, sine / root, c[1]);
    c[2] = vec_select(is_large, (1 - cosine) * reciprocal, c[2]);
    c[3] = vec_select(is_large, (1 - c[1]) * reciprocal, c[3]);
    c[4] = vec_select(is_large, (0.5 - c[2]) * reciprocal, c[4]);
}

typedef struct {
    Vec q, p;
} PairState;

INLINE PairState multiply_by_a(Coefficients m, PairState x) {
    return (PairState){m.b * x.q + m.d * x.p, -m.a * x.q - m.b * x.p};
}

INLINE PairState multiply_by_a_transposed(Coefficients m, PairState x) {
    return (PairState){m.b * x.q - m.a * x.p, m.d * x.q - m.b * x.p};
}

INLINE PairState compute_velocity(Coefficients m, PairState x) {
    PairState v = multiply_by_a(m, x);
    return (PairState){v.q + m.cp, v.p - m.cq};
}

static State learned_type_apply_flow(Flow *self, const EvalContext *context, State x) {
    LearnedType layer = *(LearnedType *)self;
    for (int j = 0; j < self->stage.n; j++) {
        Coefficients m = get_coefficients(self, context, j);
        EACH_VEC_OF_PAIR (i, j) {
            Vec theta = VEC(layer.flow.theta)[i], c[5];
            compute_stumpff(m.delta * theta * theta, m.delta > 0, c);
            Vec s = theta * c[1], r = theta * theta * c[2];
            PairState point = {VEC(x.q)[i], VEC(x.p)[i]}, v = compute_velocity(m, point),
                      av = multiply_by_a(m, v);
            VEC(layer.flow.output.q)[i] = point.q + s * v.q + r * av.q;
            VEC(layer.flow.output.p)[i] = point.p + s * v.p + r * av.p;
            VEC(layer.c1)[i] = c[1];
            VEC(layer.c2)[i] = c[2];
            VEC(layer.c3)[i] = c[3];
            VEC(layer.c4)[i] = c[4];
        }
    }
    return self->output;
}

static const Row *learned_type_apply_flow_bar(Flow *self, const EvalContext *context, State x, State x_bar,
                                              Row *theta_bar) {
    LearnedType layer = *(LearnedType *)self;
    for (int j = 0; j < self->stage.n; j++) {
        Coefficients m = get_coefficients(self, context, j);
        CoefficientsBar sum = *get_coefficients_bar(self, context, j);
        EACH_VEC_OF_PAIR (i, j) {
            Vec theta = VEC(layer.flow.theta)[i], c2 = VEC(layer.c2)[i], c3 = VEC(layer.c3)[i];
            Vec s = theta * VEC(layer.c1)[i], r = theta * theta * c2;
            PairState point = {VEC(x.q)[i], VEC(x.p)[i]}, y_bar = {VEC(x_bar.q)[i], VEC(x_bar.p)[i]};
            PairState v = compute_velocity(m, point), at_y_bar = multiply_by_a_transposed(m, y_bar);
            Vec s_bar = y_bar.q * v.q + y_bar.p * v.p, r_bar = at_y_bar.q * v.q + at_y_bar.p * v.p;
            Vec delta_bar =
                theta * theta * theta / 2 * (s_bar * (c3 - c2) + r_bar * theta * (2 * VEC(layer.c4)[i] - c3));
            PairState v_bar = {s * y_bar.q + r * at_y_bar.q, s * y_bar.p + r * at_y_bar.p};
            PairState point_bar = multiply_by_a_transposed(m, v_bar);
            VEC(theta_bar)[i] = s_bar * (1 - m.delta * r) + r_bar * s;
            VEC(x_bar.q)[i] = y_bar.q + point_bar.q;
            VEC(x_bar.p)[i] = y_bar.p + point_bar.p;
            sum.a += m.d * delta_bar - r * y_bar.p * v.q - v_bar.p * point.q;
            sum.b += r * (y_bar.q * v.q - y_bar.p * v.p) + v_bar.q * point.q - v_bar.p * point.p -
                     2 * m.b * delta_bar;
            sum.d += m.a * delta_bar + r * y_bar.q * v.p + v_bar.q * point.p;
            sum.cq -= v_bar.p;
            sum.cp += v_bar.q;
        }
        *get_coefficients_bar(self, context, j) = sum;
    }
    return theta_bar;
}

static void learned_type_finish_gradient(Flow *self, const EvalContext *context) {
    const LearnedType *layer = (LearnedType *)self;
    if (layer->quadratic->is_fixed)
        return;
    double *m = tensor_get_gradient(context, layer->quadratic),
           *c = tensor_get_gradient(context, layer->linear);
    for (int j = 0; j < self->stage.n; j++, m += 3, c += 2) {
        const CoefficientsBar *sum = get_coefficients_bar(self, context, j);
        m[0] += vec_sum(sum->a);
        m[1] += vec_sum(sum->b);
        m[2] += vec_sum(sum->d);
        c[0] += vec_sum(sum->cq);
        c[1] += vec_sum(sum->cp);
    }
}

// Returns (a, b, d) for each letter of `types`, in `arena`.
static const double *create_fixed_coefficients(Arena *arena, const char *types) {
    double *m = ARENA_NEW(arena, double, 3 * strlen(types));
    for (size_t j = 0; types[j]; j++) {
        m[3 * j] = types[j] == 'E';
        m[3 * j + 1] = types[j] == 'H';
        m[3 * j + 2] = types[j] != 'H';
    }
    return m;
}

void chain_add_learned_type(Chain *chain, const char *types) {
    static const IntegralOps ops = {.flow_bytes = sizeof(LearnedType),
                                    .sign = 1,
                                    .compute_integrals = learned_type_compute_integrals,
                                    .apply_flow = learned_type_apply_flow,
                                    .apply_flow_bar = learned_type_apply_flow_bar,
                                    .compute_integrals_bar = learned_type_compute_integrals_bar,
                                    .finish_gradient = learned_type_finish_gradient};
    ModelBuilder *builder = &chain->builder;
    int n = builder->n;
    LearnedType *layer =
        (LearnedType *)chain_add_flow(chain, &ops, potential_create(builder, potential_create_dense, n));
    bool is_near_parabolic = builder->init == INIT_NEAR_PARABOLIC;
    Tensor quadratic = {.name = "M",
                        .shape = {n, 3},
                        .initialiser = INITIALISER_NORMAL,
                        .scale = is_near_parabolic ? 0.1 : 1};
    Tensor linear = {.name = "c",
                     .shape = {n, 2},
                     .initialiser = INITIALISER_NORMAL,
                     .scale = is_near_parabolic ? 1 : 0.5};
    if (types) {
        quadratic = (Tensor){.name = "M",
                             .shape = {n, 3},
                             .values = create_fixed_coefficients(builder->arena, types),
                             .is_fixed = true};
        linear = (Tensor){.name = "c", .shape = {n, 2}, .is_fixed = true};
    }
    layer->quadratic = builder_declare_tensor(builder, quadratic);
    layer->linear = builder_declare_tensor(builder, linear);
    layer->c1 = builder_allocate_rows(builder, n);
    layer->c2 = builder_allocate_rows(builder, n);
    layer->c3 = builder_allocate_rows(builder, n);
    layer->c4 = builder_allocate_rows(builder, n);
    layer->coefficients_bar_offset =
        builder_reserve_accumulators(builder, (size_t)n * sizeof(CoefficientsBar) / sizeof(double));
    builder->flops += 150.0 * n;
}

static void learned_type_add_stages(Chain *chain) {
    chain_add_learned_type(chain, nullptr);
}

const Layer layer_W = {
    .info = {.code = "W",
             .description = "learned type: each pair is rotated, squeezed or sheared",
             .revision = 1},
    .add_stages = learned_type_add_stages,
};
