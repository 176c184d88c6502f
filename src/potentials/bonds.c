// The sum of one function phi over the differences x_{i+1} - x_i of a ring of sites.
#include "potentials/potential.h"

typedef struct {
    Potential base;
    Potential *sitewise; // the sum of phi over its rows
    Row *differences;    // of the last `compute_gradient`
} BondPotential;

// Sets differences_i = x_{i+1} - x_i.
static void compute_differences(Row *differences, const Row *x, int n) {
    rows_add(differences, x + 1, -1, x, n - 1);
    rows_add(differences + (n - 1), x, -1, x + (n - 1), 1);
}

static void bond_load_parameters(Potential *self, const EvalContext *context) {
    Potential *sitewise = ((BondPotential *)self)->sitewise;
    sitewise->ops->load_parameters(sitewise, context);
}

static void bond_compute_value(Potential *self, const EvalContext *context, const Row *x, Row *value) {
    const BondPotential *bond = (BondPotential *)self;
    compute_differences(bond->differences, x, self->size);
    bond->sitewise->ops->compute_value(bond->sitewise, context, bond->differences, value);
}

static void bond_compute_gradient(Potential *self, const EvalContext *context, const Row *x, Row *theta) {
    const BondPotential *bond = (BondPotential *)self;
    int n = self->size;
    Row *forces = context->scratch[SCRATCH_POTENTIAL];
    compute_differences(bond->differences, x, n);
    bond->sitewise->ops->compute_gradient(bond->sitewise, context, bond->differences, forces);
    rows_add(theta, forces + (n - 1), -1, forces, 1);
    rows_add(theta + 1, forces, -1, forces + 1, n - 1);
}

static void bond_compute_gradient_bar(Potential *self, const EvalContext *context, const Row *,
                                      const Row *theta_bar, Row *x_bar) {
    const BondPotential *bond = (BondPotential *)self;
    int n = self->size;
    Row *forces_bar = context->scratch[SCRATCH_POTENTIAL], *differences_bar = forces_bar + n;
    compute_differences(forces_bar, theta_bar, n);
    rows_fill(differences_bar, 0, n);
    bond->sitewise->ops->compute_gradient_bar(bond->sitewise, context, bond->differences, forces_bar,
                                              differences_bar);
    for (int i = 0; i < n; i++) {
        const Row *previous = differences_bar + (i ? i : n) - 1;
        EACH_VEC (v, 1)
            VEC(x_bar + i)[v] += VEC(previous)[v] - VEC(differences_bar + i)[v];
    }
}

static void bond_finish_gradient(Potential *self, const EvalContext *context) {
    Potential *sitewise = ((BondPotential *)self)->sitewise;
    sitewise->ops->finish_gradient(sitewise, context);
}

Potential *potential_create_bonds(ModelBuilder *builder, PotentialFactory *factory, int size) {
    static const PotentialOps ops = {.load_parameters = bond_load_parameters,
                                     .compute_value = bond_compute_value,
                                     .compute_gradient = bond_compute_gradient,
                                     .compute_gradient_bar = bond_compute_gradient_bar,
                                     .finish_gradient = bond_finish_gradient};
    BondPotential *bond = ARENA_NEW(builder->arena, BondPotential, 1);
    bond->base = (Potential){.ops = &ops, .size = size};
    bond->sitewise = potential_create_sitewise(builder, factory, size);
    bond->differences = builder_allocate_rows(builder, size);
    builder_reserve_scratch(builder, SCRATCH_POTENTIAL, 2 * size);
    return &bond->base;
}
