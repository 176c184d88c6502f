// Both kinds of equations are G F: a constant matrix G, which is -L L' or J - L L', times a force F.
#include "shooting/mechanics.h"

#include "shooting/energy_function.h"

static constexpr double INPUT_PRECISION = 0.01;
// Only the ratios of the energies to the masses are observable, so the first mass is held at 1.
static constexpr double GAUGE_PRECISION = 1e8;
static constexpr double INITIAL_DISSIPATION_FACTOR = 0.1;

typedef struct {
    Equations equations;
    int n, input_count, force_count;
    EnergyFunction *energy, *dissipation; // `dissipation` is null for MECHANICS_GENERAL.
    int input_offset, factor_offset;      // of the weights B [n, input_count], and of L's lower triangle
    const double *weights;
    double *matrix;              // G [force_count, force_count]
    Vec *force, *force_jacobian; // F, and its derivative in the state
} Mechanics;

static int get_factor_index(const Mechanics *mechanics, int row, int column) {
    return mechanics->factor_offset + row * (row + 1) / 2 + column;
}

static void mechanics_load_weights(Equations *self, const double *weights) {
    Mechanics *mechanics = (Mechanics *)self;
    int m = mechanics->force_count, n = mechanics->n;
    mechanics->weights = weights;
    energy_function_load_weights(mechanics->energy, weights);
    if (mechanics->dissipation)
        energy_function_load_weights(mechanics->dissipation, weights);
    for (int i = 0; i < m; i++)
        for (int e = 0; e < m; e++) {
            double entry = (e == i + n) - (i == e + n);
            for (int j = 0; j <= i && j <= e; j++)
                entry -=
                    weights[get_factor_index(mechanics, i, j)] * weights[get_factor_index(mechanics, e, j)];
            mechanics->matrix[i * m + e] = entry;
        }
}

// Also sets the forces' entries of the weight Jacobian of `field`, if it has one.
INLINE void compute_force(Mechanics *mechanics, const Vec *x, const Vec *covariates,
                          const FieldValue *field) {
    ptrdiff_t n = mechanics->n;
    const Vec *parameters = covariates + mechanics->input_count;
    EnergyDerivatives derivatives = {.gradient = mechanics->force,
                                     .hessian = field->state_jacobian ? mechanics->force_jacobian : nullptr,
                                     .hessian_stride = 2 * n,
                                     .field = field};
    energy_function_differentiate(mechanics->energy, x, parameters, &derivatives);
    if (mechanics->dissipation) {
        Vec friction[MAX_SHOOTING_N];
        derivatives.gradient = friction;
        derivatives.hessian = field->state_jacobian ? mechanics->force_jacobian + n : nullptr;
        energy_function_differentiate(mechanics->dissipation, x + n, parameters, &derivatives);
        for (int i = 0; i < n; i++)
            mechanics->force[i] += friction[i];
    }
    for (int i = 0, index = mechanics->input_offset; i < n; i++)
        for (int e = 0; e < mechanics->input_count; e++, index++) {
            mechanics->force[i] -= mechanics->weights[index] * covariates[e];
            if (field->state_jacobian)
                field->weight_jacobian[mechanics->equations.entry_offsets[index]] = -covariates[e];
        }
}

// Sets `product` = G `factor`; both are [m, column_count].
INLINE void multiply_columns(const double *matrix, int m, const Vec *restrict factor, ptrdiff_t column_count,
                             Vec *restrict product) {
    for (int i = 0; i < m; i++)
        for (ptrdiff_t column = 0; column < column_count; column++) {
            Vec sum = matrix[(ptrdiff_t)i * m] * factor[column];
            for (int e = 1; e < m; e++)
                sum += matrix[i * m + e] * factor[e * column_count + column];
            product[i * column_count + column] = sum;
        }
}

static void apply_matrix(const Mechanics *mechanics, const Vec *factor, int column_count, Vec *product) {
    switch (mechanics->force_count) { // A constant size unrolls the innermost loop.
    case 1:
        multiply_columns(mechanics->matrix, 1, factor, column_count, product);
        break;
    case 2:
        multiply_columns(mechanics->matrix, 2, factor, column_count, product);
        break;
    case 4:
        multiply_columns(mechanics->matrix, 4, factor, column_count, product);
        break;
    default:
        multiply_columns(mechanics->matrix, mechanics->force_count, factor, column_count, product);
    }
}

// Sets the derivatives of -L L' F in the entries of L. Those in column j of L have the rows from j.
INLINE void set_factor_jacobian(const Mechanics *mechanics, const FieldValue *field) {
    int m = mechanics->force_count;
    for (int j = 0; j < m; j++) {
        double factors[2 * MAX_SHOOTING_N];
        Vec product = {};
        for (int e = j; e < m; e++) {
            factors[e] = -mechanics->weights[get_factor_index(mechanics, e, j)];
            product += factors[e] * mechanics->force[e];
        }
        for (int i = j; i < m; i++) {
            int index = get_factor_index(mechanics, i, j);
            if (field->is_frozen[index])
                continue;
            Vec *column = field->weight_jacobian + mechanics->equations.entry_offsets[index];
            for (int e = j; e < m; e++)
                column[e - j] = factors[e] * mechanics->force[i];
            column[i - j] += product;
        }
    }
}

static void mechanics_evaluate_field(Equations *self, const Vec *x, const Vec *covariates,
                                     const FieldValue *field) {
    Mechanics *mechanics = (Mechanics *)self;
    compute_force(mechanics, x, covariates, field);
    apply_matrix(mechanics, mechanics->force, 1, field->values);
    if (!field->state_jacobian)
        return;
    apply_matrix(mechanics, mechanics->force_jacobian, 2 * mechanics->n, field->state_jacobian);
    set_factor_jacobian(mechanics, field);
}

// The diagonal of an inverse mass matrix's factor has the prior mean 1. Every other entry can be pruned.
static void add_factor(Arena *arena, Mechanics *mechanics) {
    Equations *equations = &mechanics->equations;
    double diagonal = equations->is_second_order ? 1 : INITIAL_DISSIPATION_FACTOR;
    mechanics->factor_offset = equations->weight_count;
    for (int i = 0; i < mechanics->force_count; i++)
        for (int j = 0; j <= i; j++) {
            bool is_mass = equations->is_second_order && i == j;
            WeightPrior prior = {.mean = is_mass,
                                 .precision = is_mass && i == 0 ? GAUGE_PRECISION : 1,
                                 .group = is_mass ? 0 : equations->weight_count + 1};
            equations_add_weight(arena, equations, i == j ? diagonal : 0, prior,
                                 equations_create_row_mask(j, mechanics->force_count - j));
        }
}

static Equations *mechanics_create_equations(Arena *arena, const MechanicsSpec *spec, Random *random) {
    static const EquationOps ops = {.load_weights = mechanics_load_weights,
                                    .evaluate_field = mechanics_evaluate_field};
    bool is_second_order = spec->kind == MECHANICS_CONSTANT_MASS;
    int n = spec->shape.n, m = is_second_order ? n : 2 * n;
    Mechanics *mechanics = ARENA_NEW(arena, Mechanics, 1);
    Equations *equations = &mechanics->equations;
    *mechanics = (Mechanics){
        .equations = {.ops = &ops, .backend = COMPILED_BACKEND, .is_second_order = is_second_order},
        .n = n,
        .input_count = spec->shape.input_count,
        .force_count = m};
    EnergySpec energy = {.argument_count = m,
                         .parameter_count = spec->shape.parameter_count,
                         .width = spec->width,
                         .position_count = n,
                         .angle_scales = spec->angle_scales};
    mechanics->energy = energy_function_create(arena, &energy, random, equations);
    energy.position_count = 0;
    energy.is_dissipation = true;
    if (is_second_order)
        mechanics->dissipation = energy_function_create(arena, &energy, random, equations);
    mechanics->input_offset = equations->weight_count;
    for (int k = 0; k < n * mechanics->input_count; k++)
        equations_add_weight(
            arena, equations, 0,
            (WeightPrior){.precision = INPUT_PRECISION, .group = equations->weight_count + 1},
            equations_create_row_mask(m + k / mechanics->input_count, 1));
    add_factor(arena, mechanics);
    size_t row_count = (size_t)m;
    mechanics->matrix = arena_allocate(arena, row_count * row_count, sizeof(double));
    equations->force_matrix = mechanics->matrix;
    mechanics->force = vec_allocate(arena, row_count);
    mechanics->force_jacobian = vec_allocate(arena, row_count * 2 * (size_t)n);
    return equations;
}

const MechanicsFactory PER_BACKEND(mechanics_factory) = {.create_equations = mechanics_create_equations};
