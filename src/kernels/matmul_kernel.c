#include "kernels/matmul.h"

typedef struct {
    Row *out;
    const Row *addend;
} OutputContext;

INLINE void store_vector(const void *context, int index, Vec value) {
    const OutputContext *output = context;
    VEC(output->out)[index] = value;
}

INLINE void add_vector(const void *context, int index, Vec value) {
    const OutputContext *output = context;
    VEC(output->out)[index] = VEC(output->addend)[index] + value;
}

int matmul_apply_partial_rows(Row out[BLOCK_ROW_COUNT], Matrix m, int first_row, const Row *in,
                              const double *bias, int vector_count) {
    m = matrix_view_rows(m, first_row, BLOCK_ROW_COUNT);
    UNROLLED
    for (int count = 1; count <= BLOCK_ROW_COUNT; count++)
        for (int offset = 0; count == m.row_count && offset < vector_count; offset += PARTIAL_VECTOR_COUNT)
            matmul_apply_block(m, (MatmulBlock){0, count, offset, PARTIAL_VECTOR_COUNT}, in,
                               bias ? bias + first_row : nullptr, store_vector, &(OutputContext){.out = out});
    return m.row_count;
}

void matmul_apply(Row *out, Matrix m, const Row *in, const double *bias, int sample_count) {
    if (IS_NARROW_TILE)
        narrow_apply_matmul(out, &m, in, bias, sample_count);
    else
        matmul_apply_fused(m, in, bias, store_vector, &(OutputContext){.out = out}, sample_count);
}

void matmul_add(Row *out, const Row *addend, Matrix m, const Row *in, int sample_count) {
    matmul_apply_fused(m, in, nullptr, add_vector, &(OutputContext){.out = out, .addend = addend},
                       sample_count);
}

// The shape of the block of an outer product whose accumulators fit in registers.
static constexpr int OUTER_ROW_COUNT = LANE_COUNT == 8 ? 5 : 3;
static constexpr int OUTER_COLUMN_COUNT = 4;

#if LANE_COUNT == 8
#define EVEN_LANES 0, 8, 2, 10, 4, 12, 6, 14
#define ODD_LANES 1, 9, 3, 11, 5, 13, 7, 15
#define EVEN_PAIRS 0, 1, 4, 5, 8, 9, 12, 13
#define ODD_PAIRS 2, 3, 6, 7, 10, 11, 14, 15
#elif LANE_COUNT == 4
#define EVEN_LANES 0, 4, 2, 6
#define ODD_LANES 1, 5, 3, 7
#define EVEN_PAIRS 0, 1, 4, 5
#define ODD_PAIRS 2, 3, 6, 7
#else
#define EVEN_LANES 0, 2
#define ODD_LANES 1, 3
#endif

#define SHUFFLE __builtin_shufflevector

// Adds the sum of the lanes of vectors[i] to sum[i], for i < `count` <= 4. The reductions share their
// shuffles.
INLINE void add_lane_sums(double *sum, const Vec vectors[OUTER_COLUMN_COUNT], int count) {
    Vec a = vectors[0], b = vectors[count > 1], c = vectors[count > 2 ? 2 : 0],
        d = vectors[count > 3 ? 3 : count > 1];
    Vec ab = SHUFFLE(a, b, EVEN_LANES) + SHUFFLE(a, b, ODD_LANES);
    Vec cd = SHUFFLE(c, d, EVEN_LANES) + SHUFFLE(c, d, ODD_LANES);
    typedef double Vec4 __attribute__((vector_size(32), may_alias, aligned(8)));
#if LANE_COUNT == 2
    Vec4 lane_sums = {ab[0], ab[1], cd[0], cd[1]};
#else
    Vec abcd = SHUFFLE(ab, cd, EVEN_PAIRS) + SHUFFLE(ab, cd, ODD_PAIRS);
#if LANE_COUNT == 8
    abcd = SHUFFLE(abcd, abcd, EVEN_PAIRS) + SHUFFLE(abcd, abcd, ODD_PAIRS);
#endif
    Vec4 lane_sums = {abcd[0], abcd[1], abcd[2], abcd[3]};
#endif
    if (count == OUTER_COLUMN_COUNT)
        *(Vec4 *)sum += lane_sums;
    else
        for (int i = 0; i < count; i++)
            sum[i] += lane_sums[i];
}

typedef struct {
    double *sum;
    int column_count;
    const OuterTerm *terms;
    int term_count;
    int vector_count; // of each row
} OuterProduct;

INLINE void add_outer_block(OuterProduct product, int first_row, int first_column, int row_count,
                            int column_count) {
    Vec sums[OUTER_ROW_COUNT][OUTER_COLUMN_COUNT] = {};
    for (int term = 0; term < product.term_count; term++) {
        const Row *a = product.terms[term].left + first_row, *b = product.terms[term].right + first_column;
        NOT_UNROLLED
        for (int v = 0; v < product.vector_count; v++) {
            UNROLLED
            for (int c = 0; c < column_count; c++) {
                UNROLLED
                for (int r = 0; r < row_count; r++)
                    sums[r][c] += VEC(a + r)[v] * VEC(b + c)[v];
            }
        }
    }
    UNROLLED
    for (int r = 0; r < row_count; r++)
        add_lane_sums(product.sum + (ptrdiff_t)(first_row + r) * product.column_count + first_column, sums[r],
                      column_count);
}

INLINE void add_outer_strip(OuterProduct product, int first_row, int row_count) {
    int first_column = 0;
    for (; first_column + OUTER_COLUMN_COUNT <= product.column_count; first_column += OUTER_COLUMN_COUNT)
        add_outer_block(product, first_row, first_column, row_count, OUTER_COLUMN_COUNT);
    UNROLLED
    for (int remainder = 1; remainder < OUTER_COLUMN_COUNT; remainder++)
        if (product.column_count - first_column == remainder)
            add_outer_block(product, first_row, first_column, row_count, remainder);
}

void matmul_add_outer_products(double *sum, int row_count, int column_count, const OuterTerm *terms,
                               int term_count, int sample_count) {
    OuterProduct product = {.sum = sum,
                            .column_count = column_count,
                            .terms = terms,
                            .term_count = term_count,
                            .vector_count = matmul_count_vectors(sample_count)};
    int first_row = 0;
    for (; first_row + OUTER_ROW_COUNT <= row_count; first_row += OUTER_ROW_COUNT)
        add_outer_strip(product, first_row, OUTER_ROW_COUNT);
    UNROLLED
    for (int remainder = 1; remainder < OUTER_ROW_COUNT; remainder++)
        if (row_count - first_row == remainder)
            add_outer_strip(product, first_row, remainder);
}

INLINE Vec reduce_row(const Row *row) {
    Vec sum = VEC(row)[0];
    for (int v = 1; v < VECTORS_PER_ROW; v++)
        sum += VEC(row)[v];
    return sum;
}

void rows_add_sums(double *sum, const Row *rows, int row_count) {
    int row = 0;
    for (; row + OUTER_COLUMN_COUNT <= row_count; row += OUTER_COLUMN_COUNT) {
        const Row *r = rows + row;
        add_lane_sums(sum + row,
                      (Vec[]){reduce_row(r), reduce_row(r + 1), reduce_row(r + 2), reduce_row(r + 3)}, 4);
    }
    for (; row < row_count; row++)
        sum[row] += vec_sum(reduce_row(rows + row));
}
