#include "layers/plane_matrix.h"

#include "kernels/dense_matrix.h"

static constexpr double INITIAL_SCALE = 0.3;

struct PlaneMatrix {
    int row_count, n;
    bool is_swapped;
    const Tensor *a_scalar, *b_scalar; // at n = 1
    const Tensor *factors;             // S [3, n, n]; null at n = 1
    const Tensor *left_factor;
    double *symmetric; // [3, n, n]: S1, S2 and S3
    // These are [row_count, n]: W if there is no `left_factor`, W S1, W (1 + S1 S2), and two for scratch.
    double *identity, *first_product, *a, *a_bar, *b;
};

static const Tensor *declare_random_tensor(ModelBuilder *builder, Tensor tensor) {
    tensor.initialiser = INITIALISER_NORMAL;
    tensor.scale = INITIAL_SCALE;
    return builder_declare_tensor(builder, tensor);
}

PlaneMatrix *plane_matrix_create(ModelBuilder *builder, const Tensor *left_factor) {
    int n = builder->n, row_count = left_factor ? left_factor->shape[0] : n;
    PlaneMatrix *plane = ARENA_NEW(builder->arena, PlaneMatrix, 1);
    *plane = (PlaneMatrix){
        .row_count = row_count, .n = n, .is_swapped = builder->layer % 2, .left_factor = left_factor};
    if (n == 1) {
        plane->a_scalar = declare_random_tensor(builder, (Tensor){.name = "A", .shape = {1, 1}});
        plane->b_scalar = declare_random_tensor(builder, (Tensor){.name = "B", .shape = {1, 1}});
        return plane;
    }
    size_t entry_count = (size_t)row_count * (size_t)n;
    plane->factors = declare_random_tensor(builder, (Tensor){.name = "S", .shape = {3, n, n}});
    plane->symmetric = builder_allocate_doubles(builder, tensor_get_size(plane->factors));
    plane->first_product = builder_allocate_doubles(builder, entry_count);
    plane->a = builder_allocate_doubles(builder, entry_count);
    plane->a_bar = builder_allocate_doubles(builder, entry_count);
    plane->b = builder_allocate_doubles(builder, entry_count);
    plane->identity = left_factor ? nullptr : builder_allocate_doubles(builder, entry_count);
    for (size_t i = 0; plane->identity && i < entry_count; i += (size_t)n + 1)
        plane->identity[i] = 1;
    return plane;
}

static Matrix view_product(const PlaneMatrix *plane, const double *values) {
    return matrix_view(values, plane->row_count, plane->n);
}

static const double *get_left_factor(const PlaneMatrix *plane, const EvalContext *context) {
    return plane->left_factor ? tensor_get_values(context, plane->left_factor) : plane->identity;
}

// Returns the offset of the factor `index`, from 0 to 2, in an array [3, n, n].
static ptrdiff_t get_factor_offset(const PlaneMatrix *plane, ptrdiff_t index) {
    return index * plane->n * plane->n;
}

// Adds `in` times the factor `index` to `out`, which is first multiplied by `out_scale`.
static void apply_factor(const PlaneMatrix *plane, int index, const double *in, double out_scale,
                         double *out) {
    matrix_multiply(out, 1, view_product(plane, in),
                    matrix_view(plane->symmetric + get_factor_offset(plane, index), plane->n, plane->n),
                    out_scale);
}

// The adjoint of apply_factor. `in_bar` may be null.
static void apply_factor_bar(const PlaneMatrix *plane, const EvalContext *context, int index,
                             const double *in, const double *out_bar, double *in_bar) {
    double *s_bar = tensor_get_gradient(context, plane->factors) + get_factor_offset(plane, index);
    matrix_multiply(s_bar, 1, matrix_transpose(view_product(plane, in)), view_product(plane, out_bar), 1);
    // This leaves unchanged what another stage with the same tensor has added.
    matrix_symmetrise(s_bar, 0.5, s_bar, plane->n);
    if (in_bar)
        apply_factor(plane, index, out_bar, 1, in_bar);
}

static void copy_rows(const PlaneMatrix *plane, double *out, ptrdiff_t out_stride, const double *in,
                      ptrdiff_t in_stride) {
    for (int row = 0; row < plane->row_count; row++)
        memcpy(out + row * out_stride, in + row * in_stride, (size_t)plane->n * sizeof *out);
}

void plane_matrix_compute(PlaneMatrix *plane, const EvalContext *context, double *values) {
    ptrdiff_t n = plane->n, a_column = plane->is_swapped ? 0 : n;
    if (!plane->factors) {
        values[0] = *tensor_get_values(context, plane->b_scalar);
        values[1] = *tensor_get_values(context, plane->a_scalar);
        return;
    }
    for (int k = 0; k < 3; k++)
        matrix_symmetrise(plane->symmetric + get_factor_offset(plane, k), 0.5,
                          tensor_get_values(context, plane->factors) + get_factor_offset(plane, k), plane->n);
    apply_factor(plane, 0, get_left_factor(plane, context), 0, plane->first_product);
    copy_rows(plane, plane->a, n, get_left_factor(plane, context), n);
    apply_factor(plane, 1, plane->first_product, 1, plane->a);
    copy_rows(plane, plane->b, n, plane->first_product, n);
    apply_factor(plane, 2, plane->a, 1, plane->b);
    copy_rows(plane, values + a_column, 2 * n, plane->a, n);
    copy_rows(plane, values + n - a_column, 2 * n, plane->b, n);
}

void plane_matrix_compute_bar(PlaneMatrix *plane, const EvalContext *context, const double *values_bar) {
    ptrdiff_t n = plane->n, a_column = plane->is_swapped ? 0 : n;
    if (!plane->factors) {
        *tensor_get_gradient(context, plane->b_scalar) += values_bar[0];
        *tensor_get_gradient(context, plane->a_scalar) += values_bar[1];
        return;
    }
    double *b_bar = plane->b;
    double *left_bar = plane->left_factor ? tensor_get_gradient(context, plane->left_factor) : nullptr;
    copy_rows(plane, plane->a_bar, n, values_bar + a_column, 2 * n);
    copy_rows(plane, b_bar, n, values_bar + n - a_column, 2 * n);
    apply_factor_bar(plane, context, 2, plane->a, b_bar, plane->a_bar);
    apply_factor_bar(plane, context, 1, plane->first_product, plane->a_bar, b_bar);
    apply_factor_bar(plane, context, 0, get_left_factor(plane, context), b_bar, left_bar);
    for (ptrdiff_t i = 0; left_bar && i < plane->row_count * n; i++)
        left_bar[i] += plane->a_bar[i];
}
