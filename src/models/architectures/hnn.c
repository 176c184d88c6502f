// hnn is dx/dt = G grad H(x). latent is the same in learned coordinates u(x) (Chen, Matsubara and Yaguchi,
// 2021): dx/dt = D^-1 G D^-T grad H(x), with D = du/dx. hnn:mechanical and hnn:general are in
// shooting/mechanics.h.
#include "base/name_table.h"
#include "models/fields/coordinates.h"
#include "models/fields/field.h"
#include "models/fields/structure.h"
#include "models/trajectory_model.h"
#include "shooting/mechanics.h"

typedef struct {
    Stage stage;
    int dimension;
    Potential *energy;
    StructureMatrix structure;
    Coordinates *coordinates; // It is null for hnn.
    Row *gradient, *velocity; // They hold the gradient of H in u, and dx/dt.
} EnergyField;

static void energy_field_load_parameters(Stage *self, const EvalContext *context) {
    const EnergyField *field = (EnergyField *)self;
    potential_load_parameters(field->energy, context);
    structure_load_parameters(&field->structure, context);
    if (field->coordinates)
        coordinates_load_parameters(field->coordinates, context);
}

static void energy_field_finish_gradient(Stage *self, const EvalContext *context) {
    const EnergyField *field = (EnergyField *)self;
    structure_finish_gradient(&field->structure, context);
    if (field->coordinates)
        coordinates_finish_gradient(field->coordinates, context);
}

static State energy_field_apply_forward(Stage *self, const EvalContext *context, State x) {
    const EnergyField *field = (EnergyField *)self;
    const LuSolver *solver =
        field->coordinates ? coordinates_factor_jacobian(field->coordinates, context, x.q) : nullptr;
    field->energy->ops->compute_gradient(field->energy, context, x.q, field->gradient);
    if (solver)
        lu_solver_solve_transposed(solver, field->gradient, field->gradient);
    structure_apply(&field->structure, field->gradient, field->velocity);
    if (solver)
        lu_solver_solve(solver, field->velocity, field->velocity);
    return (State){field->velocity, field->velocity + self->n};
}

static void energy_field_apply_adjoint(Stage *self, const EvalContext *context, State x, State x_bar) {
    const EnergyField *field = (EnergyField *)self;
    const LuSolver *solver = field->coordinates ? coordinates_get_solver(field->coordinates) : nullptr;
    Row *velocity_bar = context->scratch[SCRATCH_LAYER], *gradient_bar = velocity_bar + field->dimension;
    rows_copy(velocity_bar, x_bar.q, field->dimension);
    rows_fill(x_bar.q, 0, field->dimension);
    if (solver)
        lu_solver_solve_transposed(solver, velocity_bar, velocity_bar);
    structure_apply_bar(&field->structure, context, field->gradient, velocity_bar, gradient_bar);
    if (solver) {
        lu_solver_solve(solver, gradient_bar, gradient_bar);
        coordinates_apply_adjoint(field->coordinates, context, velocity_bar, field->velocity, x_bar.q);
        coordinates_apply_adjoint(field->coordinates, context, field->gradient, gradient_bar, x_bar.q);
    }
    field->energy->ops->compute_gradient_bar(field->energy, context, x.q, gradient_bar, x_bar.q);
}

// The field is the only stage of its chain, so this sets `energy` and the weight is always 1.
static void energy_field_add_generator(Stage *self, const EvalContext *context, State x, double,
                                       Row *energy) {
    Potential *hamiltonian = ((EnergyField *)self)->energy;
    hamiltonian->ops->compute_value(hamiltonian, context, x.q, energy);
}

static double energy_field_compute_min_singular_value(Stage *self, const EvalContext *context,
                                                      double upper_bound) {
    return coordinates_compute_min_singular_value(((EnergyField *)self)->coordinates, context, upper_bound);
}

static EnergyField *add_energy_field(Chain *chain, const ModelConfig *config, const StageOps *ops) {
    ModelBuilder *builder = &chain->builder;
    EnergyField *field = CHAIN_ADD_STAGE(chain, EnergyField, ops);
    int dimension = field->dimension = config->shape.dimension;
    field->energy = potential_create_dense(builder, dimension);
    field->structure = structure_create(builder, config->spec->structure_index, dimension);
    field->gradient = builder_allocate_rows(builder, dimension);
    field->velocity = builder_allocate_rows(builder, dimension);
    builder_reserve_scratch(builder, SCRATCH_LAYER, 2 * dimension);
    return field;
}

static void add_hnn(Chain *chain, const ModelConfig *config) {
    static const StageOps ops = {.load_parameters = energy_field_load_parameters,
                                 .apply_forward = energy_field_apply_forward,
                                 .apply_adjoint = energy_field_apply_adjoint,
                                 .finish_gradient = energy_field_finish_gradient,
                                 .add_generator = energy_field_add_generator};
    add_energy_field(chain, config, &ops);
}

static void add_latent(Chain *chain, const ModelConfig *config) {
    static const StageOps ops = {.load_parameters = energy_field_load_parameters,
                                 .apply_forward = energy_field_apply_forward,
                                 .apply_adjoint = energy_field_apply_adjoint,
                                 .finish_gradient = energy_field_finish_gradient,
                                 .add_generator = energy_field_add_generator,
                                 .compute_min_singular_value = energy_field_compute_min_singular_value};
    EnergyField *field = add_energy_field(chain, config, &ops);
    field->coordinates = coordinates_create(&chain->builder, field->dimension);
}

static const char *const mechanics_names[] = {[MECHANICS_CONSTANT_MASS] = "mechanical",
                                              [MECHANICS_GENERAL] = "general"};

static bool hnn_parse_arguments(Arena *arena, const char *arguments, ModelSpec *spec, Error *error) {
    spec->structure_index = arguments ? name_table_find(NAME_TABLE(mechanics_names), arguments) : -1;
    if (spec->structure_index >= 0) {
        field_set_properties(spec);
        spec->name = arena_printf(arena, "hnn:%s", mechanics_names[spec->structure_index]);
        spec->is_trained = false;
        spec->default_hidden = "16";
        spec->create_equations = trajectory_model_create_mechanics;
        return true;
    }
    bool ok = structure_parse(arena, arguments, spec, error);
    spec->learns_hamiltonian = spec->structure_index == STRUCTURE_CANONICAL;
    return ok || error_set_input(error, "%s; a recording also takes hnn:mechanical and hnn:general",
                                 arena_printf(arena, "%s", error->message));
}

static bool hnn_validate_shape(const ModelSpec *spec, const ModelShape *shape, Error *error) {
    if (!spec->create_equations)
        return structure_validate(spec, shape, error);
    return (shape->hidden.count == 1 && shape->hidden.sizes[0] <= MAX_MECHANICS_WIDTH) ||
           error_set_input(error, "the key hidden must be one width of at most %d", MAX_MECHANICS_WIDTH);
}

static void hnn_build_chain(Chain *chain, const ModelConfig *config) {
    if (!config->spec->create_equations)
        field_build_chain(chain, config, add_hnn);
}

static void latent_build_chain(Chain *chain, const ModelConfig *config) {
    field_build_chain(chain, config, add_latent);
}

const Architecture architecture_hnn = {
    .info = {.name = "hnn",
             .form = "hnn[:G]",
             .description = "dx/dt = G grad H; G is canonical, skew, gradient or damped; for noisy "
                            "recordings, mechanical or general",
             .example = "hnn:damped",
             .revision = 1,
             .parse_arguments = hnn_parse_arguments,
             .validate_shape = hnn_validate_shape},
    .build_chain = hnn_build_chain,
};
const Architecture architecture_latent = {
    .info = {.name = "latent",
             .form = "latent[:G]",
             .description = "the same in learned coordinates",
             .example = "latent:skew",
             .revision = 1,
             .parse_arguments = structure_parse,
             .validate_shape = structure_validate},
    .build_chain = latent_build_chain,
};
