// The Kerr potential: the sum of a x_i + gamma x_i^2, with two parameters.
#include "potentials/potential.h"

typedef struct {
    Potential base;
    const Tensor *a, *gamma;
} KerrPotential;

static void kerr_compute_value(Potential *self, const EvalContext *context, const Row *x, Row *value) {
    const KerrPotential *kerr = (KerrPotential *)self;
    rows_fill(value, 0, 1);
    rows_dot(value, *tensor_get_values(context, kerr->gamma), x, x, self->size);
    for (int i = 0; i < self->size; i++)
        rows_add(value, value, *tensor_get_values(context, kerr->a), x + i, 1);
}

static void kerr_compute_gradient(Potential *self, const EvalContext *context, const Row *x, Row *theta) {
    const KerrPotential *kerr = (KerrPotential *)self;
    double a = *tensor_get_values(context, kerr->a), gamma = *tensor_get_values(context, kerr->gamma);
    EACH_VEC (i, self->size)
        VEC(theta)[i] = a + 2 * gamma * VEC(x)[i];
}

static void kerr_compute_gradient_bar(Potential *self, const EvalContext *context, const Row *x,
                                      const Row *theta_bar, Row *x_bar) {
    const KerrPotential *kerr = (KerrPotential *)self;
    Row a_bar = {}, gamma_bar = {};
    for (int i = 0; i < self->size; i++)
        rows_add(&a_bar, &a_bar, 1, theta_bar + i, 1);
    rows_dot(&gamma_bar, 2, theta_bar, x, self->size);
    rows_add_sums(tensor_get_gradient(context, kerr->a), &a_bar, 1);
    rows_add_sums(tensor_get_gradient(context, kerr->gamma), &gamma_bar, 1);
    rows_add(x_bar, x_bar, 2 * *tensor_get_values(context, kerr->gamma), theta_bar, self->size);
}

Potential *potential_create_kerr(ModelBuilder *builder, int size) {
    static const PotentialOps ops = {.compute_value = kerr_compute_value,
                                     .compute_gradient = kerr_compute_gradient,
                                     .compute_gradient_bar = kerr_compute_gradient_bar};
    KerrPotential *kerr = ARENA_NEW(builder->arena, KerrPotential, 1);
    kerr->base = (Potential){.ops = &ops, .size = size};
    kerr->a = builder_declare_tensor(builder, (Tensor){.name = "a", .shape = {1}});
    kerr->gamma = builder_declare_tensor(builder, (Tensor){.name = "gamma", .shape = {1}, .scale = 0.05});
    return &kerr->base;
}
