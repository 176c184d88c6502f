#include "models/fields/structure.h"

#include "base/name_table.h"
#include "kernels/dense_matrix.h"
#include "models/fields/field.h"

typedef struct StructureKind {
    const char *name;
    bool has_j;          // G includes J.
    bool is_dissipative; // The factor L contributes -LL'. Otherwise the factor A contributes A - A'.
    Tensor factor;       // Its name is empty if G has no learned part.
} StructureKind;

static const StructureKind structure_kinds[] = {
    {.name = "canonical", .has_j = true},
    {.name = "skew", .factor = {.name = "G_A", .initialiser = INITIALISER_NORMAL, .scale = 0.3}},
    {.name = "gradient",
     .is_dissipative = true,
     .factor = {.name = "G_L", .initialiser = INITIALISER_IDENTITY, .scale = 1}},
    // L = 0 is a stationary point, so the damping starts small but not at 0.
    {.name = "damped",
     .has_j = true,
     .is_dissipative = true,
     .factor = {.name = "G_L", .initialiser = INITIALISER_IDENTITY, .scale = 0.1}},
};

bool structure_parse(Arena *arena, const char *arguments, ModelSpec *spec, Error *error) {
    spec->structure_index =
        arguments ? name_table_lookup(NAME_TABLE(structure_kinds), arguments, "structure matrix", error)
                  : STRUCTURE_CANONICAL;
    if (spec->structure_index > STRUCTURE_CANONICAL)
        spec->name = arena_printf(arena, "%s:%s", spec->family, structure_kinds[spec->structure_index].name);
    if (spec->structure_index < 0)
        return false;
    field_set_properties(spec);
    spec->has_independent_scales = !structure_kinds[spec->structure_index].has_j;
    return true;
}

bool structure_validate(const ModelSpec *spec, const ModelShape *shape, Error *error) {
    const StructureKind *kind = &structure_kinds[spec->structure_index];
    return !kind->has_j || shape->dimension % 2 == 0 ||
           error_set_input(error, "the %s matrix needs an even state dimension, not %d; use %s:gradient",
                           kind->name, shape->dimension, spec->family);
}

StructureMatrix structure_create(ModelBuilder *builder, int structure_index, int dimension) {
    StructureMatrix g = {.kind = &structure_kinds[structure_index], .dimension = dimension};
    Tensor factor = g.kind->factor;
    if (*factor.name) {
        factor.shape[0] = factor.shape[1] = dimension;
        g.factor = builder_declare_tensor(builder, factor);
        g.learned = builder_allocate_doubles(builder, tensor_get_size(&factor));
        g.learned_bar_offset = builder_reserve_accumulators(builder, tensor_get_size(&factor));
        builder->flops += 6.0 * dimension * dimension;
    }
    return g;
}

// Adds `a` - `a`' to `sum`. Both are `n` by `n`.
static void add_antisymmetrised(double *sum, const double *a, ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i++)
        for (ptrdiff_t j = 0; j < n; j++)
            sum[i * n + j] += a[i * n + j] - a[j * n + i];
}

void structure_load_parameters(const StructureMatrix *g, const EvalContext *context) {
    if (!g->factor)
        return;
    int d = g->dimension;
    Matrix factor = tensor_get_matrix(context, g->factor);
    memset(g->learned, 0, tensor_get_size(g->factor) * sizeof(double));
    if (g->kind->is_dissipative)
        matrix_multiply(g->learned, -1, factor, matrix_transpose(factor), 0);
    else
        add_antisymmetrised(g->learned, factor.values, d);
}

void structure_finish_gradient(const StructureMatrix *g, const EvalContext *context) {
    if (!g->factor)
        return;
    int d = g->dimension;
    Matrix g_bar = matrix_view(context->accumulators + g->learned_bar_offset, d, d);
    Matrix factor = tensor_get_matrix(context, g->factor);
    double *factor_bar = tensor_get_gradient(context, g->factor);
    if (g->kind->is_dissipative) {
        matrix_multiply(factor_bar, -1, g_bar, factor, 1);
        matrix_multiply(factor_bar, -1, matrix_transpose(g_bar), factor, 1);
    } else {
        add_antisymmetrised(factor_bar, g_bar.values, d);
    }
}

typedef enum { APPLY_G, APPLY_G_TRANSPOSED } StructureProduct;

static void apply_matrix(const StructureMatrix *g, StructureProduct product, const Row *x, Row *out) {
    bool is_transposed = product == APPLY_G_TRANSPOSED;
    int d = g->dimension, n = d / 2;
    Matrix learned = matrix_view(g->learned, d, d);
    if (g->kind->has_j) {
        rows_scale(out, is_transposed ? -1 : 1, x + n, n);
        rows_scale(out + n, is_transposed ? 1 : -1, x, n);
    } else {
        rows_fill(out, 0, d);
    }
    if (g->factor)
        matmul_add(out, out, is_transposed ? matrix_transpose(learned) : learned, x, TILE);
}

void structure_apply(const StructureMatrix *g, const Row *x, Row *out) {
    apply_matrix(g, APPLY_G, x, out);
}

void structure_apply_bar(const StructureMatrix *g, const EvalContext *context, const Row *x,
                         const Row *out_bar, Row *x_bar) {
    if (g->factor)
        matmul_add_outer_product(context->accumulators + g->learned_bar_offset, g->dimension, g->dimension,
                                 out_bar, x, TILE);
    apply_matrix(g, APPLY_G_TRANSPOSED, out_bar, x_bar);
}
