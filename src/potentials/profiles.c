// The functions of one variable u that a ridge layer uses: a few tanh units, or a polynomial.
#include "kernels/logarithm.h"
#include "kernels/narrow.h"
#include "potentials/potential.h"

static constexpr double INITIAL_AMPLITUDE = 0.01;
// Below this magnitude of k u, the integral of a unit is evaluated by its Taylor series.
static constexpr double MAX_SERIES_ARGUMENT = 1e-4;

typedef struct {
    Potential base;
    int width;               // the number of units or monomials
    const Tensor *a, *k, *b; // [width]; a polynomial has only `a`
    Row *features;           // [width]: tanh(k_j u + b_j), or u^(j + 1)
} Profile;

// Returns log(cosh z) + log 2.
INLINE Vec compute_log_cosh(Vec z) {
    return vec_abs(z) + vec_log(1 + vec_exp(-2 * vec_abs(z)));
}

// Phi is the sum of a_j (log cosh(k_j u + b_j) - log cosh b_j) / k_j.
static void tanh_profile_compute_value(Potential *self, const EvalContext *context, const Row *u,
                                       Row *value) {
    const Profile *profile = (Profile *)self;
    rows_fill(value, 0, 1);
    for (int j = 0; j < profile->width; j++) {
        double a = tensor_get_values(context, profile->a)[j], k = tensor_get_values(context, profile->k)[j],
               b = tensor_get_values(context, profile->b)[j], t = tanh(b);
        Vec value_at_zero = compute_log_cosh(vec_broadcast(b));
        EACH_VEC (v, 1) {
            Vec s = k * VEC(u)[v];
            Vec series = VEC(u)[v] * (t + (1 - t * t) * s * (0.5 - t * s / 3));
            Vec exact = (compute_log_cosh(s + b) - value_at_zero) / k;
            VEC(value)[v] += a * vec_select(vec_abs(s) < MAX_SERIES_ARGUMENT, series, exact);
        }
    }
}

// For a single sample, each tanh covers several units.
INLINE void compute_narrow_tanh_gradient(const Profile *profile, const EvalContext *context, const Row *u,
                                         Row *theta) {
    const double *k = tensor_get_values(context, profile->k), *b = tensor_get_values(context, profile->b);
    for (int j = 0; j < profile->width; j++)
        VEC(profile->features)[j] = k[j] * *VEC(u) + b[j];
    narrow_apply_tanh(profile->features, profile->width, context->sample_count);
    matmul_apply(theta, matrix_view(tensor_get_values(context, profile->a), 1, profile->width),
                 profile->features, nullptr, context->sample_count);
}

static void tanh_profile_compute_gradient(Potential *self, const EvalContext *context, const Row *u,
                                          Row *theta) {
    constexpr int GROUP_SIZE = IS_NARROW_TILE ? 1 : TANH_GROUP_SIZE;
    static_assert(VECTORS_PER_ROW % GROUP_SIZE == 0);
    const Profile *profile = (Profile *)self;
    if (IS_NARROW_TILE && profile->width > LANE_COUNT) {
        compute_narrow_tanh_gradient(profile, context, u, theta);
        return;
    }
    rows_fill(theta, 0, 1);
    for (int j = 0; j < profile->width; j++) {
        double a = tensor_get_values(context, profile->a)[j], k = tensor_get_values(context, profile->k)[j],
               b = tensor_get_values(context, profile->b)[j];
        Vec *features = VEC(profile->features + j);
        for (int offset = 0; offset < VECTORS_PER_ROW; offset += GROUP_SIZE) {
            Vec group[GROUP_SIZE];
            UNROLLED
            for (int v = 0; v < GROUP_SIZE; v++)
                group[v] = k * VEC(u)[offset + v] + b;
            vec_tanh_group(group, GROUP_SIZE);
            UNROLLED
            for (int v = 0; v < GROUP_SIZE; v++) {
                features[offset + v] = group[v];
                VEC(theta)[offset + v] += a * group[v];
            }
        }
    }
}

static void tanh_profile_compute_gradient_bar(Potential *self, const EvalContext *context, const Row *u,
                                              const Row *theta_bar, Row *u_bar) {
    const Profile *profile = (Profile *)self;
    for (int j = 0; j < profile->width; j++) {
        double a = tensor_get_values(context, profile->a)[j], k = tensor_get_values(context, profile->k)[j];
        const Vec *features = VEC(profile->features + j);
        Vec a_bar = {}, k_bar = {}, b_bar = {}; // The last two lack the factor a.
        EACH_VEC (v, 1) {
            Vec product = VEC(theta_bar)[v] * features[v];
            Vec argument_bar = VEC(theta_bar)[v] - product * features[v];
            a_bar += product;
            k_bar += argument_bar * VEC(u)[v];
            b_bar += argument_bar;
            VEC(u_bar)[v] += a * k * argument_bar;
        }
        tensor_get_gradient(context, profile->a)[j] += vec_sum(a_bar);
        tensor_get_gradient(context, profile->k)[j] += a * vec_sum(k_bar);
        tensor_get_gradient(context, profile->b)[j] += a * vec_sum(b_bar);
    }
}

static void polynomial_compute_value(Potential *self, const EvalContext *context, const Row *u, Row *value) {
    const Profile *profile = (Profile *)self;
    const double *a = tensor_get_values(context, profile->a);
    EACH_VEC (v, 1) {
        Vec sum = {};
        for (int j = profile->width - 1; j >= 0; j--)
            sum = sum * VEC(u)[v] + a[j];
        VEC(value)[v] = sum * VEC(u)[v] * VEC(u)[v];
    }
}

// Returns the row u^`exponent`, which the last `compute_gradient` has stored.
static const Row *get_power(const Profile *profile, const EvalContext *context, int exponent) {
    return exponent ? profile->features + (exponent - 1) : context->one;
}

static void polynomial_compute_gradient(Potential *self, const EvalContext *context, const Row *u,
                                        Row *theta) {
    const Profile *profile = (Profile *)self;
    rows_fill(theta, 0, 1);
    for (int j = 0; j < profile->width; j++) {
        rows_multiply(profile->features + j, u, get_power(profile, context, j), 1);
        rows_add(theta, theta, (j + 2) * tensor_get_values(context, profile->a)[j], profile->features + j, 1);
    }
}

static void polynomial_compute_gradient_bar(Potential *self, const EvalContext *context, const Row *,
                                            const Row *theta_bar, Row *u_bar) {
    const Profile *profile = (Profile *)self;
    for (int j = 0; j < profile->width; j++) {
        double factor = (j + 2) * (j + 1) * tensor_get_values(context, profile->a)[j];
        const Row *power = profile->features + j, *lower_power = get_power(profile, context, j);
        Vec a_bar = {};
        EACH_VEC (v, 1) {
            a_bar += VEC(theta_bar)[v] * VEC(power)[v];
            VEC(u_bar)[v] += factor * VEC(theta_bar)[v] * VEC(lower_power)[v];
        }
        tensor_get_gradient(context, profile->a)[j] += (j + 2) * vec_sum(a_bar);
    }
}

static const Tensor *declare_normal_tensor(ModelBuilder *builder, char name, int size, double scale) {
    return builder_declare_tensor(
        builder,
        (Tensor){.name = {name}, .shape = {size}, .initialiser = INITIALISER_NORMAL, .scale = scale});
}

static Profile *create_profile(ModelBuilder *builder, const PotentialOps *ops, int width) {
    Profile *profile = ARENA_NEW(builder->arena, Profile, 1);
    *profile = (Profile){.base = {.ops = ops, .size = 1},
                         .width = width,
                         .a = declare_normal_tensor(builder, 'a', width, INITIAL_AMPLITUDE),
                         .features = builder_allocate_rows(builder, width)};
    return profile;
}

Potential *potential_create_tanh_profile(ModelBuilder *builder, int width, double k_scale, double b_scale) {
    static const PotentialOps ops = {.compute_value = tanh_profile_compute_value,
                                     .compute_gradient = tanh_profile_compute_gradient,
                                     .compute_gradient_bar = tanh_profile_compute_gradient_bar};
    Profile *profile = create_profile(builder, &ops, width);
    profile->k = declare_normal_tensor(builder, 'k', width, k_scale);
    profile->b = declare_normal_tensor(builder, 'b', width, b_scale);
    builder->flops += 60.0 * width;
    return &profile->base;
}

Potential *potential_create_polynomial_profile(ModelBuilder *builder, int degree) {
    static const PotentialOps ops = {.compute_value = polynomial_compute_value,
                                     .compute_gradient = polynomial_compute_gradient,
                                     .compute_gradient_bar = polynomial_compute_gradient_bar};
    builder->flops += 10.0 * degree;
    return &create_profile(builder, &ops, degree - 1)->base;
}
