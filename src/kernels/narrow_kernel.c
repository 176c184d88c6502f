#include "kernels/narrow.h"

#include "kernels/elementary.h"

static_assert(IS_NARROW_TILE && TILE == LANE_COUNT && LANE_COUNT == 4);

// The number of accumulators of a product, which hides the latency of a multiply-add.
static constexpr int MAX_SUM_COUNT = 10;
// A product that transposes its matrix is limited by loads with fewer.
static constexpr int MAX_TRANSPOSING_SUM_COUNT = 5;

// Computes the first `row_count` rows of the product, with a sample in each lane.
INLINE void multiply_samples(Row *out, Matrix m, const Row *in, const double *bias, int row_count) {
    Vec sums[MAX_SUM_COUNT] = {};
    UNROLLED
    for (int r = 0; r < row_count; r++)
        sums[r] = vec_broadcast(bias ? bias[r] : 0);
    const double *column = m.values;
    NOT_UNROLLED
    for (int k = 0; k < m.column_count; k++, column += m.column_stride) {
        UNROLLED
        for (int r = 0; r < row_count; r++)
            sums[r] += column[r * m.row_stride] * VEC(in)[k];
    }
    UNROLLED
    for (int r = 0; r < row_count; r++)
        VEC(out)[r] = sums[r];
}

// Adds the products of two columns of four rows, which start at `entries`, with two inputs to `sum`.
INLINE Vec add_transposed_pair(Vec sum, const double *entries, ptrdiff_t row_stride, const Row *in) {
    Vec even_rows = _mm256_loadu2_m128d(entries + 2 * row_stride, entries);
    Vec odd_rows = _mm256_loadu2_m128d(entries + 3 * row_stride, entries + row_stride);
    sum += _mm256_unpacklo_pd(even_rows, odd_rows) * in[0].lanes[0];
    return sum + _mm256_unpackhi_pd(even_rows, odd_rows) * in[1].lanes[0];
}

// Computes `sum_count` groups of four rows of the product, for one sample. The last group starts at row
// `last_row`, so it may overlap the previous one. Either stride of `m` is 1, as `is_row_major` says.
INLINE void multiply_packed(Row *out, Matrix m, const Row *in, const double *bias, int sum_count,
                            ptrdiff_t last_row, bool is_row_major) {
    Vec sums[MAX_SUM_COUNT] = {};
    ptrdiff_t rows[MAX_SUM_COUNT] = {}, stride = m.row_stride;
    UNROLLED
    for (ptrdiff_t g = 0; g < sum_count; g++) {
        rows[g] = g + 1 < sum_count ? g * LANE_COUNT : last_row;
        sums[g] = bias ? _mm256_loadu_pd(bias + rows[g]) : _mm256_setzero_pd();
    }
    int k = 0;
    NOT_UNROLLED
    for (; is_row_major && k + 1 < m.column_count; k += 2) {
        UNROLLED
        for (int g = 0; g < sum_count; g++)
            sums[g] = add_transposed_pair(sums[g], m.values + rows[g] * stride + k, stride, in + k);
    }
    NOT_UNROLLED
    for (; k < m.column_count; k++) {
        UNROLLED
        for (int g = 0; g < sum_count; g++) {
            const double *w =
                m.values + (is_row_major ? rows[g] * stride + k : rows[g] + k * m.column_stride);
            Vec weights = is_row_major ? _mm256_setr_pd(w[0], w[stride], w[2 * stride], w[3 * stride])
                                       : _mm256_loadu_pd(w);
            sums[g] += weights * in[k].lanes[0];
        }
    }
    UNROLLED
    for (int g = 0; g < sum_count; g++)
        narrow_unpack_rows(out + rows[g], 1, sums[g], LANE_COUNT);
}

typedef void MultiplyBlock(Row *out, const Matrix *m, int first_row, const Row *in, const double *bias);

// Each number of accumulators has its own functions, so that a small product has a short prologue.
#define DEFINE_BLOCK(name, count, call)                                                                      \
    static void name##_##count(Row *out, const Matrix *matrix, int first_row, const Row *in,                 \
                               const double *bias) {                                                         \
        Matrix m = matrix_view_rows(*matrix, first_row, (count) * LANE_COUNT);                               \
        out += first_row;                                                                                    \
        bias = bias ? bias + first_row : nullptr;                                                            \
        call;                                                                                                \
    }
#define DEFINE_SAMPLES(count) DEFINE_BLOCK(multiply_samples, count, multiply_samples(out, m, in, bias, count))
#define DEFINE_COLUMN_MAJOR(count)                                                                           \
    DEFINE_BLOCK(multiply_column_major, count,                                                               \
                 multiply_packed(out, m, in, bias, count, m.row_count - LANE_COUNT, false))
#define DEFINE_ROW_MAJOR(count)                                                                              \
    DEFINE_BLOCK(multiply_row_major, count,                                                                  \
                 multiply_packed(out, m, in, bias, count, m.row_count - LANE_COUNT, true))
#define SAMPLES(count) multiply_samples_##count,
#define COLUMN_MAJOR(count) multiply_column_major_##count,
#define ROW_MAJOR(count) multiply_row_major_##count,
// clang-format off
#define UP_TO_5(X) X(1) X(2) X(3) X(4) X(5)
#define UP_TO_10(X) UP_TO_5(X) X(6) X(7) X(8) X(9) X(10)

UP_TO_10(DEFINE_SAMPLES)
UP_TO_10(DEFINE_COLUMN_MAJOR)
UP_TO_5(DEFINE_ROW_MAJOR)

static MultiplyBlock *const sample_blocks[MAX_SUM_COUNT] = {UP_TO_10(SAMPLES)};
static MultiplyBlock *const column_major_blocks[MAX_SUM_COUNT] = {UP_TO_10(COLUMN_MAJOR)};
static MultiplyBlock *const row_major_blocks[MAX_TRANSPOSING_SUM_COUNT] = {UP_TO_5(ROW_MAJOR)};
// clang-format on

INLINE void multiply_blocks(Row *out, const Matrix *m, const Row *in, const double *bias,
                            MultiplyBlock *const *blocks, int max_sum_count, int rows_per_sum) {
    for (int first_row = 0, sum_count; first_row < m->row_count; first_row += sum_count * rows_per_sum) {
        sum_count = narrow_get_block_size((m->row_count - first_row + rows_per_sum - 1) / rows_per_sum,
                                          max_sum_count);
        blocks[sum_count - 1](out, m, first_row, in, bias);
    }
}

void narrow_apply_matmul(Row *out, const Matrix *m, const Row *in, const double *bias, int sample_count) {
    if (!narrow_should_pack(sample_count) || m->row_count <= LANE_COUNT)
        multiply_blocks(out, m, in, bias, sample_blocks, MAX_SUM_COUNT, 1);
    else if (m->row_stride == 1)
        multiply_blocks(out, m, in, bias, column_major_blocks, MAX_SUM_COUNT, LANE_COUNT);
    else
        multiply_blocks(out, m, in, bias, row_major_blocks, MAX_TRANSPOSING_SUM_COUNT, LANE_COUNT);
}

INLINE void apply_packed_tanh(Row *rows, int row_count) {
    narrow_unpack_rows(rows, 1, vec_tanh(narrow_pack_rows(rows, 1, row_count)), row_count);
}

void narrow_apply_tanh(Row *rows, int row_count, int sample_count) {
    if (!narrow_should_pack(sample_count)) {
        EACH_VEC (i, row_count)
            VEC(rows)[i] = vec_tanh(VEC(rows)[i]);
        return;
    }
    for (; row_count >= LANE_COUNT; rows += LANE_COUNT, row_count -= LANE_COUNT)
        apply_packed_tanh(rows, LANE_COUNT);
    if (row_count > 0)
        apply_packed_tanh(rows, row_count);
}

void narrow_apply_sigmoid(Row *out, const Row *in, int row_count, int sample_count) {
    rows_scale(out, 0.5, in, row_count);
    narrow_apply_tanh(out, row_count, sample_count);
    EACH_VEC (i, row_count)
        VEC(out)[i] = 0.5 + 0.5 * VEC(out)[i];
}

void narrow_compute_packed_sincos(Row *angles, Row *cosines, int row_count) {
    for (int i = 0; i < row_count; i += LANE_COUNT) {
        Vec sine, cosine;
        vec_sincos(narrow_pack_rows(angles + i, 1, row_count - i), &sine, &cosine);
        narrow_unpack_rows(angles + i, 1, sine, row_count - i);
        narrow_unpack_rows(cosines + i, 1, cosine, row_count - i);
    }
}
