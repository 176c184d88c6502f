// The model formula is the flow of H = sum c_j f_j, by collocation in the data's units. Its tensors are
// fixed, since symbolic/regression.h sets them and no optimiser does.
#include "base/strings.h"
#include "kernels/rows.h"
#include "models/architectures/architecture.h"
#include "models/formula_model.h"
#include "symbolic/collocation.h"

#include <math.h>

static constexpr int MAX_HALVING_COUNT = 8;
static constexpr double ADJOINT_TOLERANCE = 1e-15;
static constexpr double DEFAULT_MAX_STEP = 0.25;
static constexpr double FLOPS_PER_COORDINATE = 2e4;

typedef struct {
    Stage stage;
    Arena *arena;
    const ParameterLayout *layout;
    TermLibrarySpec library_spec;
    double map_time;       // It is 0 if the step is an input.
    Row *output, *scratch; // [2n]
    // Each `load_parameters` sets the following, and allocates: the terms that are kept determine the
    // programs.
    Normalisation normalisation;
    Collocation *collocation;
    const Program *hamiltonian;
} FormulaStage;

static void formula_load_parameters(Stage *stage, const EvalContext *context) {
    FormulaStage *self = (FormulaStage *)stage;
    FormulaModel model = formula_model_view(self->arena, &self->library_spec, self->layout, context->w);
    CollocationSpec spec = {
        .field = field_compile(self->arena, &model.library, model.coefficients, FIELD_WITH_JACOBIAN),
        .scales = model.normalisation.scale,
        .max_step = *model.max_step,
        .max_halving_count = MAX_HALVING_COUNT};
    self->normalisation = model.normalisation;
    self->collocation = PER_BACKEND(collocation_ops).create(self->arena, &spec);
    self->hamiltonian = field_compile_hamiltonian(self->arena, &model.library, model.coefficients);
}

static void convert_to_data_units(const FormulaStage *self, State x, Row *out) {
    for (int i = 0, n = self->stage.n; i < 2 * n; i++)
        EACH_VEC (v, 1) {
            Vec coordinate = VEC(i < n ? x.q + i : x.p + i - n)[v];
            VEC(out + i)[v] = self->normalisation.centre[i] + self->normalisation.scale[i] * coordinate;
        }
}

static Row compute_times(const FormulaStage *self, const EvalContext *context, double sign) {
    Row times;
    rows_scale(&times, sign * (self->map_time > 0 ? self->map_time : self->normalisation.duration),
               context->h, 1);
    return times;
}

static State formula_apply_forward(Stage *stage, const EvalContext *context, State x) {
    FormulaStage *self = (FormulaStage *)stage;
    Row times = compute_times(self, context, 1), *y = self->output;
    convert_to_data_units(self, x, self->scratch);
    PER_BACKEND(collocation_ops)
        .advance(self->collocation, &times, self->scratch, nullptr, context->sample_count);
    for (int i = 0; i < 2 * stage->n; i++)
        EACH_VEC (v, 1) {
            Vec offset = VEC(self->scratch + i)[v] - self->normalisation.centre[i];
            VEC(y + i)[v] = offset / self->normalisation.scale[i];
        }
    return (State){y, y + stage->n};
}

// The method is symmetric and symplectic, so its adjoint is the same method, backwards from the image.
static void formula_apply_adjoint(Stage *stage, const EvalContext *context, State, State x_bar) {
    FormulaStage *self = (FormulaStage *)stage;
    int dimension = 2 * stage->n;
    Row times = compute_times(self, context, -1), *covector = x_bar.q; // The adjoint's rows are adjacent.
    convert_to_data_units(self, (State){self->output, self->output + stage->n}, self->scratch);
    for (int i = 0; i < dimension; i++)
        rows_scale(covector + i, 1 / self->normalisation.scale[i], covector + i, 1);
    Tangents tangents = {.columns = covector, .count = 1, .is_adjoint = true, .tolerance = ADJOINT_TOLERANCE};
    PER_BACKEND(collocation_ops).advance(self->collocation, &times, self->scratch, &tangents, TILE);
    for (int i = 0; i < dimension; i++)
        rows_scale(covector + i, self->normalisation.scale[i], covector + i, 1);
}

static void formula_add_generator(Stage *stage, const EvalContext *, State x, double weight, Row *energy) {
    FormulaStage *self = (FormulaStage *)stage;
    Row value;
    convert_to_data_units(self, x, self->scratch);
    program_run(self->hamiltonian, self->scratch, &value);
    rows_add(energy, energy, weight / self->normalisation.energy, &value, 1);
}

static void formula_build_chain(Chain *chain, const ModelConfig *config) {
    static const StageOps ops = {.load_parameters = formula_load_parameters,
                                 .apply_forward = formula_apply_forward,
                                 .apply_adjoint = formula_apply_adjoint,
                                 .add_generator = formula_add_generator};
    if (config->spec->create_equations)
        return;
    ModelBuilder *builder = &chain->builder;
    int dimension = config->shape.dimension;
    FormulaStage *self = CHAIN_ADD_STAGE(chain, FormulaStage, &ops);
    self->arena = builder->arena;
    self->layout = builder->layout;
    self->library_spec = formula_model_get_library_spec(config->spec, &config->shape);
    self->map_time = config->shape.task == TASK_MAP ? config->map_time : 0;
    self->output = builder_allocate_rows(builder, dimension);
    self->scratch = builder_allocate_rows(builder, dimension);
    double term_count = term_library_count_terms(&self->library_spec);
    builder_declare_tensor(builder, (Tensor){.name = "c",
                                             .shape = {(int)term_count},
                                             .initialiser = INITIALISER_NORMAL,
                                             .scale = 0.2 / sqrt(term_count),
                                             .is_fixed = true});
    builder_declare_tensor(
        builder, (Tensor){.name = "max_step", .shape = {1}, .scale = DEFAULT_MAX_STEP, .is_fixed = true});
    builder_declare_tensor(builder, (Tensor){.name = "fit", .shape = {1}, .is_fixed = true});
    builder->flops += FLOPS_PER_COORDINATE * dimension;
}

static bool formula_parse_arguments(Arena *arena, const char *arguments, ModelSpec *spec, Error *error) {
    if (!arguments)
        return error_set_input(error, "formula must have the form %s", architecture_formula.info.form);
    StringList parts = string_split(arena, arguments, ":");
    if (!architecture_parse_count(parts.items[0], "degree", MAX_FORMULA_DEGREE, &spec->layer_size, error))
        return false;
    static const char *const option_names[] = {"trig", "lattice"};
    for (size_t i = 1; i < parts.count; i++) {
        int option = name_table_lookup(NAME_TABLE(option_names), parts.items[i], "formula option", error);
        if (option < 0)
            return false;
        *(option == 0 ? &spec->has_trig : &spec->is_lattice_model) = true;
    }
    spec->name = arena_printf(arena, "formula:%d%s%s", spec->layer_size, spec->has_trig ? ":trig" : "",
                              spec->is_lattice_model ? ":lattice" : "");
    spec->is_formula = true;
    spec->is_trained = false;
    return true;
}

static bool formula_validate_shape(const ModelSpec *spec, const ModelShape *shape, Error *error) {
    TermLibrarySpec library_spec = formula_model_get_library_spec(spec, shape);
    // The library of a fit to trajectories depends on the recording's columns, so resolve_run validates it.
    return spec->create_equations || term_library_validate(&library_spec, error);
}

const Architecture architecture_formula = {
    .info = {.name = "formula",
             .form = "formula:DEGREE[:trig][:lattice]",
             .description = "a Hamiltonian, or a recording's equations, as a short sum that run prints",
             .example = "formula:2:trig",
             .revision = 1,
             .parse_arguments = formula_parse_arguments,
             .validate_shape = formula_validate_shape},
    .build_chain = formula_build_chain,
};
