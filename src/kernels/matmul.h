// Products of a small matrix with a tile, and of two tiles, blocked to stay in registers.
// `sample_count` is the number of lanes in use. Products skip the vectors beyond them, as if these were zero.
#pragma once

#include "kernels/rows.h"

// A view of a matrix that all samples share. Entry (i, j) is values[i row_stride + j column_stride].
typedef struct {
    const double *values;
    int row_count, column_count;
    ptrdiff_t row_stride, column_stride;
} Matrix;

// Returns a view of the row-major array `values`.
INLINE Matrix matrix_view(const double *values, int row_count, int column_count) {
    return (Matrix){.values = values,
                    .row_count = row_count,
                    .column_count = column_count,
                    .row_stride = column_count,
                    .column_stride = 1};
}

INLINE Matrix matrix_transpose(Matrix m) {
    return (Matrix){.values = m.values,
                    .row_count = m.column_count,
                    .column_count = m.row_count,
                    .row_stride = m.column_stride,
                    .column_stride = m.row_stride};
}

// Returns a view of the rows of `m` from `first_row`, but of at most `max_row_count`.
INLINE Matrix matrix_view_rows(Matrix m, int first_row, int max_row_count) {
    m.values += first_row * m.row_stride;
    m.row_count = m.row_count - first_row < max_row_count ? m.row_count - first_row : max_row_count;
    return m;
}

// Sets out = m in + bias. `bias` has one value for each row, or is null.
void matmul_apply(Row *out, Matrix m, const Row *in, const double *bias, int sample_count);
// Sets out = addend + m in. `out` may be the same array as `addend`.
void matmul_add(Row *out, const Row *addend, Matrix m, const Row *in, int sample_count);

typedef struct {
    const Row *left, *right;
} OuterTerm;

// Adds left right', summed over the samples and over `terms` [term_count], to `sum` [row_count,
// column_count].
void matmul_add_outer_products(double *sum, int row_count, int column_count, const OuterTerm *terms,
                               int term_count, int sample_count);

INLINE void matmul_add_outer_product(double *sum, int row_count, int column_count, const Row *left,
                                     const Row *right, int sample_count) {
    matmul_add_outer_products(sum, row_count, column_count, &(OuterTerm){left, right}, 1, sample_count);
}

// Adds each of `rows`, summed over the samples, to its entry of `sum` [row_count].
void rows_add_sums(double *sum, const Row *rows, int row_count);

// Consumes the vector at `index` of a product, while `value` is still in a register.
typedef void Epilogue(const void *context, int index, Vec value);

constexpr int BLOCK_ROW_COUNT = 5;
constexpr int BLOCK_VECTOR_COUNT = 5;

// A partly filled tile is processed in steps of this many vectors.
constexpr int PARTIAL_VECTOR_COUNT = IS_NARROW_TILE ? 1 : 2;

// Returns the number of vectors of each row that a product computes.
INLINE int matmul_count_vectors(int sample_count) {
    constexpr int step = PARTIAL_VECTOR_COUNT * LANE_COUNT;
    int count = (sample_count + step - 1) / step * PARTIAL_VECTOR_COUNT;
    return count < VECTORS_PER_ROW ? count : VECTORS_PER_ROW;
}

// The rows and vectors of a product whose sums stay in registers. The counts are compile-time constants.
typedef struct {
    int first_row, row_count;
    int first_vector, vector_count;
} MatmulBlock;

INLINE void matmul_apply_block(Matrix m, MatmulBlock block, const Row *in, const double *bias,
                               Epilogue *epilogue, const void *context) {
    Vec sums[BLOCK_ROW_COUNT][BLOCK_VECTOR_COUNT];
    UNROLLED
    for (int r = 0; r < block.row_count; r++) {
        Vec initial_value = vec_broadcast(bias ? bias[block.first_row + r] : 0);
        UNROLLED
        for (int v = 0; v < block.vector_count; v++)
            sums[r][v] = initial_value;
    }
    const double *column = m.values + block.first_row * m.row_stride;
    int k = 0;
    do {
        UNROLLED
        for (int r = 0; r < block.row_count; r++) {
            Vec weight = vec_broadcast(column[k * m.column_stride + r * m.row_stride]);
            UNROLLED
            for (int v = 0; v < block.vector_count; v++)
                sums[r][v] += weight * VEC(in + k)[block.first_vector + v];
        }
    } while (++k < m.column_count);
    UNROLLED
    for (int r = 0; r < block.row_count; r++) {
        UNROLLED
        for (int v = 0; v < block.vector_count; v++)
            epilogue(context, (block.first_row + r) * VECTORS_PER_ROW + block.first_vector + v, sums[r][v]);
    }
}

// Computes `row_count` complete rows of the product, at most BLOCK_ROW_COUNT, starting at `first_row`.
INLINE void matmul_apply_rows(Matrix m, int first_row, int row_count, const Row *in, const double *bias,
                              Epilogue *epilogue, const void *context) {
    // Below AVX-512 there are sixteen vector registers, which leaves ten for accumulators.
    const int vector_count = LANE_COUNT == 8 || row_count <= 2 ? BLOCK_VECTOR_COUNT : 2;
    for (int offset = 0; offset < VECTORS_PER_ROW; offset += vector_count)
        matmul_apply_block(m, (MatmulBlock){first_row, row_count, offset, vector_count}, in, bias, epilogue,
                           context);
}

// Sets the first `vector_count` vectors of each row of `out` to those of the product's rows from `first_row`,
// and returns the number of these rows.
int matmul_apply_partial_rows(Row out[BLOCK_ROW_COUNT], Matrix m, int first_row, const Row *in,
                              const double *bias, int vector_count);

// This is matmul_apply in the narrow back end (narrow.h), and only there.
void narrow_apply_matmul(Row *out, const Matrix *m, const Row *in, const double *bias, int sample_count);

INLINE void matmul_apply_fused_narrow(Matrix m, const Row *in, const double *bias, Epilogue *epilogue,
                                      const void *context, int sample_count) {
    constexpr int MAX_ROW_COUNT = 200;
    Row rows[MAX_ROW_COUNT];
    for (int first_row = 0; first_row < m.row_count; first_row += MAX_ROW_COUNT) {
        Matrix strip = matrix_view_rows(m, first_row, MAX_ROW_COUNT);
        narrow_apply_matmul(rows, &strip, in, bias ? bias + first_row : nullptr, sample_count);
        for (int i = 0; i < strip.row_count; i++)
            epilogue(context, first_row + i, VEC(rows)[i]);
    }
}

// Computes m in + bias and passes each vector to `epilogue`, which is inlined. The expansion is large, so
// each use belongs in its own function.
INLINE void matmul_apply_fused(Matrix m, const Row *in, const double *bias, Epilogue *epilogue,
                               const void *context, int sample_count) {
    if (IS_NARROW_TILE) {
        matmul_apply_fused_narrow(m, in, bias, epilogue, context, sample_count);
        return;
    }
    int first_row = 0, vector_count = matmul_count_vectors(sample_count);
    if (vector_count < VECTORS_PER_ROW) {
        Row rows[BLOCK_ROW_COUNT] = {};
        for (; first_row < m.row_count; first_row += BLOCK_ROW_COUNT) {
            int row_count = matmul_apply_partial_rows(rows, m, first_row, in, bias, vector_count);
            NOT_UNROLLED
            EACH_VEC (i, row_count)
                epilogue(context, first_row * VECTORS_PER_ROW + i, VEC(rows)[i]);
        }
        return;
    }
    for (; first_row + BLOCK_ROW_COUNT <= m.row_count; first_row += BLOCK_ROW_COUNT)
        matmul_apply_rows(m, first_row, BLOCK_ROW_COUNT, in, bias, epilogue, context);
    UNROLLED
    for (int remainder = 1; remainder < BLOCK_ROW_COUNT; remainder++)
        if (m.row_count - first_row == remainder)
            matmul_apply_rows(m, first_row, remainder, in, bias, epilogue, context);
}
