// Potentials without parameters: the sum over i of a given function phi_i(x_i).
#include "potentials/potential.h"

typedef struct {
    Potential base;
    const double *coefficients; // [size], for phi_i(x) = coefficients[i] x; null if `on_site` is phi_i
    OnSiteEnergy on_site;
} AnalyticPotential;

// Sets `values` [size rows] to the derivatives of the given `order` of each phi_i.
static void evaluate_terms(const Potential *self, int order, const Row *x, Row *values) {
    const AnalyticPotential *analytic = (const AnalyticPotential *)self;
    if (!analytic->coefficients) {
        analytic->on_site.evaluate(analytic->on_site.context, order, (const double *)x,
                                   (size_t)self->size * TILE, (double *)values);
        return;
    }
    for (int i = 0; i < self->size; i++)
        if (order == 0)
            rows_scale(values + i, analytic->coefficients[i], x + i, 1);
        else
            rows_fill(values + i, order == 1 ? analytic->coefficients[i] : 0, 1);
}

static void analytic_compute_value(Potential *self, const EvalContext *context, const Row *x, Row *value) {
    Row *terms = context->scratch[SCRATCH_NETWORK];
    evaluate_terms(self, 0, x, terms);
    rows_fill(value, 0, 1);
    for (int i = 0; i < self->size; i++)
        rows_add(value, value, 1, terms + i, 1);
}

static void analytic_compute_gradient(Potential *self, const EvalContext *, const Row *x, Row *theta) {
    evaluate_terms(self, 1, x, theta);
}

static void analytic_compute_gradient_bar(Potential *self, const EvalContext *context, const Row *x,
                                          const Row *theta_bar, Row *x_bar) {
    Row *second_derivatives = context->scratch[SCRATCH_NETWORK];
    evaluate_terms(self, 2, x, second_derivatives);
    EACH_VEC (i, self->size)
        VEC(x_bar)[i] += VEC(second_derivatives)[i] * VEC(theta_bar)[i];
}

static AnalyticPotential *create_analytic(ModelBuilder *builder, int size) {
    static const PotentialOps ops = {.compute_value = analytic_compute_value,
                                     .compute_gradient = analytic_compute_gradient,
                                     .compute_gradient_bar = analytic_compute_gradient_bar};
    AnalyticPotential *analytic = ARENA_NEW(builder->arena, AnalyticPotential, 1);
    analytic->base = (Potential){.ops = &ops, .size = size};
    builder_reserve_scratch(builder, SCRATCH_NETWORK, size);
    return analytic;
}

Potential *potential_create_linear(ModelBuilder *builder, const double *coefficients, int size) {
    AnalyticPotential *analytic = create_analytic(builder, size);
    analytic->coefficients = coefficients;
    return &analytic->base;
}

Potential *potential_create_on_site(ModelBuilder *builder, OnSiteEnergy on_site, int size) {
    AnalyticPotential *analytic = create_analytic(builder, size);
    analytic->on_site = on_site;
    return &analytic->base;
}
