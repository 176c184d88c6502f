// The sigmoid potentials of SympNets (Jin, Zhang, Zhu, Tang and Karniadakis, 2020): a . softplus(z), where
// z is K'x + b, or x itself.
#include "kernels/elementary.h"
#include "kernels/logarithm.h"
#include "kernels/narrow.h"
#include "kernels/packed_network.h"
#include "potentials/potential.h"

static constexpr double INITIAL_SCALE = 0.01;

typedef struct {
    Potential base;
    int width;
    const Tensor *directions, *bias; // K [size, width] and b [width]; null if z is x
    const Tensor *a;
    Row *sigmoids, *weighted; // `width` rows each: sigmoid(z), and a sigmoid(z)
    Arena *arena;
    LayerCache *cache;
} RidgePotential;

static void ridges_load_parameters(Potential *self, const EvalContext *context) {
    RidgePotential *ridges = (RidgePotential *)self;
    if (IS_NARROW_TILE && ridges->directions && !ridges->cache->packed_network) {
        PackedNetwork *packed = ridges->cache->packed_network = packed_network_create(ridges->arena, 1, true);
        packed_network_set_layer(ridges->arena, packed, 0,
                                 matrix_transpose(tensor_get_matrix(context, ridges->directions)),
                                 tensor_get_values(context, ridges->bias));
        packed_network_set_layer(ridges->arena, packed, 1,
                                 matrix_view(tensor_get_values(context, ridges->a), 1, ridges->width),
                                 nullptr);
    }
}

// Returns z, which is either `x` or stored in `ridges->sigmoids`.
static const Row *compute_preactivations(const RidgePotential *ridges, const EvalContext *context,
                                         const Row *x) {
    if (!ridges->directions)
        return x;
    matmul_apply(ridges->sigmoids, matrix_transpose(tensor_get_matrix(context, ridges->directions)), x,
                 tensor_get_values(context, ridges->bias), context->sample_count);
    return ridges->sigmoids;
}

static void ridges_compute_value(Potential *self, const EvalContext *context, const Row *x, Row *value) {
    const RidgePotential *ridges = (RidgePotential *)self;
    const Row *z = compute_preactivations(ridges, context, x);
    EACH_VEC (i, ridges->width) {
        Vec z_i = VEC(z)[i];
        VEC(ridges->weighted)[i] = vec_max(vec_broadcast(0), z_i) + vec_log(1 + vec_exp(-vec_abs(z_i)));
    }
    matmul_apply(value, matrix_view(tensor_get_values(context, ridges->a), 1, ridges->width),
                 ridges->weighted, nullptr, context->sample_count);
}

static void ridges_compute_gradient(Potential *self, const EvalContext *context, const Row *x, Row *theta) {
    const RidgePotential *ridges = (RidgePotential *)self;
    if (IS_NARROW_TILE && context->is_forward_only && ridges->directions && ridges->cache->packed_network) {
        packed_network_compute_softplus_gradient(ridges->cache->packed_network, x, theta,
                                                 context->sample_count);
        return;
    }
    const Row *z = compute_preactivations(ridges, context, x);
    Row *sigmoids = ridges->sigmoids, *weighted = ridges->directions ? ridges->weighted : theta;
    if (IS_NARROW_TILE)
        narrow_apply_sigmoid(sigmoids, z, ridges->width, context->sample_count);
    for (int j = 0; j < ridges->width; j++) {
        double a = tensor_get_values(context, ridges->a)[j];
        EACH_VEC (v, 1) {
            Vec sigmoid = IS_NARROW_TILE ? VEC(sigmoids + j)[v] : vec_sigmoid(VEC(z + j)[v]);
            VEC(sigmoids + j)[v] = sigmoid;
            VEC(weighted + j)[v] = a * sigmoid;
        }
    }
    if (ridges->directions)
        matmul_apply(theta, tensor_get_matrix(context, ridges->directions), weighted, nullptr,
                     context->sample_count);
}

static void ridges_compute_gradient_bar(Potential *self, const EvalContext *context, const Row *x,
                                        const Row *theta_bar, Row *x_bar) {
    const RidgePotential *ridges = (RidgePotential *)self;
    int width = ridges->width;
    Row *z_bar = context->scratch[SCRATCH_NETWORK];
    const Row *weighted_bar = theta_bar;
    if (ridges->directions) {
        matmul_apply(z_bar, matrix_transpose(tensor_get_matrix(context, ridges->directions)), theta_bar,
                     nullptr, context->sample_count);
        weighted_bar = z_bar;
    }
    for (int j = 0; j < width; j++) {
        double a = tensor_get_values(context, ridges->a)[j];
        Vec a_bar = {}, bias_bar = {};
        EACH_VEC (v, 1) {
            Vec sigmoid = VEC(ridges->sigmoids + j)[v], product = VEC(weighted_bar + j)[v] * sigmoid;
            a_bar += product;
            bias_bar += VEC(z_bar + j)[v] = product * (a - a * sigmoid);
        }
        tensor_get_gradient(context, ridges->a)[j] += vec_sum(a_bar);
        if (ridges->bias)
            tensor_get_gradient(context, ridges->bias)[j] += vec_sum(bias_bar);
    }
    if (!ridges->directions) {
        rows_add(x_bar, x_bar, 1, z_bar, width);
        return;
    }
    if (!context->is_for_prediction)
        matmul_add_outer_products(tensor_get_gradient(context, ridges->directions), self->size, width,
                                  (OuterTerm[]){{theta_bar, ridges->weighted}, {x, z_bar}}, 2,
                                  context->sample_count);
    matmul_add(x_bar, x_bar, tensor_get_matrix(context, ridges->directions), z_bar, context->sample_count);
}

static RidgePotential *create_ridges(ModelBuilder *builder, int size, int width) {
    static const PotentialOps ops = {.load_parameters = ridges_load_parameters,
                                     .compute_value = ridges_compute_value,
                                     .compute_gradient = ridges_compute_gradient,
                                     .compute_gradient_bar = ridges_compute_gradient_bar};
    RidgePotential *ridges = ARENA_NEW(builder->arena, RidgePotential, 1);
    *ridges =
        (RidgePotential){.base = {.ops = &ops, .size = size},
                         .width = width,
                         .arena = builder->arena,
                         .cache = builder_get_layer_cache(builder),
                         .a = builder_declare_tensor(builder, (Tensor){.name = "a",
                                                                       .shape = {width},
                                                                       .initialiser = INITIALISER_NORMAL,
                                                                       .scale = INITIAL_SCALE}),
                         .sigmoids = builder_allocate_rows(builder, width),
                         .weighted = builder_allocate_rows(builder, width)};
    builder_reserve_scratch(builder, SCRATCH_NETWORK, width);
    builder->flops += 100.0 * width;
    return ridges;
}

Potential *potential_create_softplus(ModelBuilder *builder, int size) {
    return &create_ridges(builder, size, size)->base;
}

Potential *potential_create_ridges(ModelBuilder *builder, int size) {
    int width = builder->hidden.sizes[0];
    RidgePotential *ridges = create_ridges(builder, size, width);
    ridges->directions = builder_declare_tensor(builder, (Tensor){.name = "K",
                                                                  .shape = {size, width},
                                                                  .initialiser = INITIALISER_NORMAL,
                                                                  .scale = INITIAL_SCALE});
    ridges->bias = builder_declare_tensor(builder, (Tensor){.name = "b", .shape = {width}});
    builder->flops += 12.0 * size * width;
    return &ridges->base;
}
