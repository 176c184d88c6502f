// A linear symplectic map, as shears by quadratic potentials, and a translation.
#include "kernels/dense_matrix.h"
#include "kernels/packed_matrix.h"
#include "layers/layers.h"

// The shear by x'Hx / 2, whose Hessian H is weight (S + S') for a trained matrix S.
typedef struct {
    Stage stage;
    ShearKind kind;
    const Tensor *matrices;
    size_t matrix_offset; // the offset of S in `matrices`
    double weight;
    // The adjoint adds to the gradient of S as if S were H. Of the stages that share S, one then corrects it.
    bool finishes_gradient;
    double *hessian; // [n, n]
    Row *output;     // the half of the state that changes
    Arena *arena;
    PackedMatrix *packed_hessian; // only in the narrow back end; the stages that share S share it
} LinearShear;

static Matrix get_hessian(const LinearShear *shear) {
    return matrix_view(shear->hessian, shear->stage.n, shear->stage.n);
}

// Sets `out` = `addend` + H `in`.
INLINE void add_hessian_product(const LinearShear *shear, const EvalContext *context, Row *out,
                                const Row *addend, const Row *in) {
    if (IS_NARROW_TILE) {
        packed_matrix_multiply_rows(shear->packed_hessian, in, context->sample_count);
        packed_matrix_store_products(shear->packed_hessian, out, addend, context->sample_count);
    } else {
        matmul_add(out, addend, get_hessian(shear), in, context->sample_count);
    }
}

// Returns `x` with the argument of the potential as q. It is its own inverse.
static State orient_state(const LinearShear *shear, State x) {
    return shear->kind == SHEAR_BY_P ? state_swap(x) : x;
}

// Returns h `rows`, which may be stored in SCRATCH_LAYER.
static const Row *multiply_by_step(const EvalContext *context, const Row *rows, int row_count) {
    if (context->h == context->one)
        return rows;
    rows_multiply(context->scratch[SCRATCH_LAYER], context->h, rows, row_count);
    return context->scratch[SCRATCH_LAYER];
}

static void linear_shear_load_parameters(Stage *self, const EvalContext *context) {
    const LinearShear *shear = (LinearShear *)self;
    matrix_symmetrise(shear->hessian, shear->weight,
                      tensor_get_values(context, shear->matrices) + shear->matrix_offset, self->n);
    if (IS_NARROW_TILE && !shear->packed_hessian->values)
        *shear->packed_hessian = packed_matrix_create(shear->arena, get_hessian(shear), nullptr);
}

static State linear_shear_apply_forward(Stage *self, const EvalContext *context, State x) {
    const LinearShear *shear = (LinearShear *)self;
    x = orient_state(shear, x);
    add_hessian_product(shear, context, shear->output, x.p, multiply_by_step(context, x.q, self->n));
    return orient_state(shear, (State){x.q, shear->output});
}

static void linear_shear_apply_adjoint(Stage *self, const EvalContext *context, State x, State x_bar) {
    const LinearShear *shear = (LinearShear *)self;
    x_bar = orient_state(shear, x_bar);
    const Row *product_bar = multiply_by_step(context, x_bar.p, self->n);
    if (!context->is_for_prediction)
        matmul_add_outer_product(tensor_get_gradient(context, shear->matrices) + shear->matrix_offset,
                                 self->n, self->n, product_bar, orient_state(shear, x).q,
                                 context->sample_count);
    if (context_needs_adjoint(context, orient_state(shear, x).q))
        add_hessian_product(shear, context, x_bar.q, x_bar.q, product_bar);
}

static void linear_shear_finish_gradient(Stage *self, const EvalContext *context) {
    const LinearShear *shear = (LinearShear *)self;
    double *gradient = tensor_get_gradient(context, shear->matrices) + shear->matrix_offset;
    if (shear->finishes_gradient)
        matrix_symmetrise(gradient, shear->weight, gradient, self->n);
}

static void linear_shear_add_generator(Stage *self, const EvalContext *context, State x, double weight,
                                       Row *energy) {
    const LinearShear *shear = (LinearShear *)self;
    const Row *argument = orient_state(shear, x).q;
    Row *product = context->scratch[SCRATCH_LAYER];
    matmul_apply(product, get_hessian(shear), argument, nullptr, context->sample_count);
    rows_dot(energy, (shear->kind == SHEAR_BY_P ? 0.5 : -0.5) * weight, argument, product, self->n);
}

static void add_linear_shears(Chain *chain, int factor_count, double weight) {
    static const StageOps ops = {.load_parameters = linear_shear_load_parameters,
                                 .apply_forward = linear_shear_apply_forward,
                                 .apply_adjoint = linear_shear_apply_adjoint,
                                 .finish_gradient = linear_shear_finish_gradient,
                                 .add_generator = linear_shear_add_generator};
    ModelBuilder *builder = &chain->builder;
    int n = builder->n;
    size_t entry_count = (size_t)n * (size_t)n, tensor_count = builder->layout->tensor_count;
    const Tensor *matrices = builder_declare_tensor(builder, (Tensor){.name = "S",
                                                                      .shape = {factor_count, n, n},
                                                                      .initialiser = INITIALISER_NORMAL,
                                                                      .scale = 0.01});
    LayerCache *cache = builder_get_layer_cache(builder);
    if (!cache->packed_matrices)
        cache->packed_matrices = ARENA_NEW(builder->arena, PackedMatrix, (size_t)factor_count);
    for (int k = 0; k < factor_count; k++) {
        LinearShear *shear = CHAIN_ADD_STAGE(chain, LinearShear, &ops);
        shear->kind = k % 2 ? SHEAR_BY_P : SHEAR_BY_Q;
        shear->matrices = matrices;
        shear->matrix_offset = (size_t)k * entry_count;
        shear->weight = weight;
        shear->arena = builder->arena;
        shear->packed_hessian = cache->packed_matrices + k;
        shear->finishes_gradient = builder->layout->tensor_count > tensor_count;
        shear->hessian = builder_allocate_doubles(builder, entry_count);
        shear->output = builder_allocate_rows(builder, n);
        builder->flops += 6.0 * (double)entry_count;
    }
    builder_reserve_scratch(builder, SCRATCH_LAYER, n);
}

typedef struct {
    Stage stage;
    const Tensor *shift; // [2, n]
    State output;
} Translation;

static void translate_rows(Row *output, const Row *x, const double *shift, const Row *h, int n) {
    for (int i = 0; i < n; i++)
        rows_add(output + i, x + i, shift[i], h, 1);
}

static State translation_apply_forward(Stage *self, const EvalContext *context, State x) {
    const Translation *translation = (Translation *)self;
    const double *shift = tensor_get_values(context, translation->shift);
    translate_rows(translation->output.q, x.q, shift, context->h, self->n);
    translate_rows(translation->output.p, x.p, shift + self->n, context->h, self->n);
    return translation->output;
}

static void translation_apply_adjoint(Stage *self, const EvalContext *context, State, State x_bar) {
    double *shift_bar = tensor_get_gradient(context, ((Translation *)self)->shift);
    matmul_add_outer_product(shift_bar, 1, self->n, context->h, x_bar.q, context->sample_count);
    matmul_add_outer_product(shift_bar + self->n, 1, self->n, context->h, x_bar.p, context->sample_count);
}

static void translation_add_generator(Stage *self, const EvalContext *context, State x, double weight,
                                      Row *energy) {
    const double *shift = tensor_get_values(context, ((Translation *)self)->shift);
    for (int i = 0; i < self->n; i++) {
        rows_add(energy, energy, weight * shift[i], x.p + i, 1);
        rows_add(energy, energy, -weight * shift[self->n + i], x.q + i, 1);
    }
}

void chain_add_linear(Chain *chain, int factor_count, double weight) {
    static const StageOps ops = {.apply_forward = translation_apply_forward,
                                 .apply_adjoint = translation_apply_adjoint,
                                 .add_generator = translation_add_generator};
    ModelBuilder *builder = &chain->builder;
    add_linear_shears(chain, factor_count, weight);
    Translation *translation = CHAIN_ADD_STAGE(chain, Translation, &ops);
    translation->shift = builder_declare_tensor(builder, (Tensor){.name = "shift", .shape = {2, builder->n}});
    translation->output = state_create(builder);
}

static void linear_add_stages(Chain *chain) {
    chain_add_linear(chain, 4, 0.5);
}

const Layer layer_L = {
    .info = {.code = "L",
             .description = "linear: four triangular factors, then a translation",
             .revision = 1,
             .has_no_network = true},
    .add_stages = linear_add_stages,
};
