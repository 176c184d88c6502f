// A constant matrix whose rows lie in the lanes of vectors, so that the cost of a product is proportional to
// the number of samples. Each sum has the order of matmul_apply. Only the narrow back end defines these
// functions (see narrow.h).
#pragma once

#include "base/arena.h"
#include "kernels/matmul.h"

typedef struct PackedMatrix {
    const Vec *values, *bias; // They are padded with zeros to `vector_count` vectors in each column.
    ptrdiff_t row_count, vector_count, column_count;
    Vec *products; // [TILE samples, vector_count]: the result of the last product
} PackedMatrix;

// Copies `m` and `bias`, which has one value for each row, or is null.
PackedMatrix packed_matrix_create(Arena *arena, Matrix m, const double *bias);

// A strip of this many vectors of each column is contiguous, and its sums for one sample fit in registers.
static constexpr ptrdiff_t PACKED_STRIP_HEIGHT = 13;

// Entry k of sample s is values[k entry_stride + s sample_stride].
typedef struct {
    const double *values;
    ptrdiff_t entry_stride, sample_stride;
    int count; // a compile-time constant
} PackedSamples;

// Computes `height` vectors of the products, from vector `first`. `weights` are theirs in the first column of
// a strip of `strip_height` vectors.
INLINE void packed_matrix_multiply_block(const PackedMatrix *m, PackedSamples in, const Vec *weights,
                                         ptrdiff_t strip_height, ptrdiff_t first, int height) {
    Vec sums[TILE][PACKED_STRIP_HEIGHT];
    const Vec *bias = m->bias + first, *end = weights + m->column_count * strip_height;
    UNROLLED
    for (int s = 0; s < in.count; s++) {
        UNROLLED
        for (int v = 0; v < height; v++)
            sums[s][v] = bias[v];
    }
    do {
        UNROLLED
        for (int s = 0; s < in.count; s++) {
            UNROLLED
            for (int v = 0; v < height; v++)
                sums[s][v] += weights[v] * in.values[s * in.sample_stride];
        }
        weights += strip_height;
        in.values += in.entry_stride;
    } while (weights != end);
    Vec *products = m->products + first;
    UNROLLED
    for (int s = 0; s < in.count; s++, products += m->vector_count) {
        UNROLLED
        for (int v = 0; v < height; v++)
            products[v] = sums[s][v];
    }
}

// Calls packed_matrix_multiply_block with `height` as a compile-time constant.
INLINE void packed_matrix_dispatch_block(const PackedMatrix *m, PackedSamples in, const Vec *weights,
                                         ptrdiff_t strip_height, ptrdiff_t first, ptrdiff_t height) {
    UNROLLED
    for (int constant = 1; constant <= PACKED_STRIP_HEIGHT / in.count; constant++)
        if (constant == height)
            packed_matrix_multiply_block(m, in, weights, in.count == 1 ? constant : strip_height, first,
                                         constant);
}

void packed_matrix_multiply_strips(const PackedMatrix *m, const double *in, ptrdiff_t entry_stride,
                                   ptrdiff_t sample_stride, int sample_count);

// Sets the products of `m` to m in + bias. One sample and one strip take so little time that a call would
// add a tenth.
INLINE void packed_matrix_multiply(const PackedMatrix *m, const double *in, ptrdiff_t entry_stride,
                                   ptrdiff_t sample_stride, int sample_count) {
    if (sample_count == 1 && m->vector_count <= PACKED_STRIP_HEIGHT)
        packed_matrix_dispatch_block(m, (PackedSamples){in, entry_stride, 0, 1}, m->values, m->vector_count,
                                     0, m->vector_count);
    else
        packed_matrix_multiply_strips(m, in, entry_stride, sample_stride, sample_count);
}

INLINE void packed_matrix_multiply_rows(const PackedMatrix *m, const Row *in, int sample_count) {
    packed_matrix_multiply(m, (const double *)in, TILE, 1, sample_count);
}

// Multiplies `m` by the products of `previous`.
INLINE void packed_matrix_multiply_products(const PackedMatrix *m, const PackedMatrix *previous,
                                            int sample_count) {
    packed_matrix_multiply(m, (const double *)previous->products, 1, previous->vector_count * LANE_COUNT,
                           sample_count);
}

// Sets `out` [row_count] to the products of `m`, plus `addend` unless that is null. The last sample fills the
// remaining lanes.
INLINE void packed_matrix_store_products(const PackedMatrix *m, Row *out, const Row *addend,
                                         int sample_count) {
    const double *samples[LANE_COUNT];
    UNROLLED
    for (int s = 0; s < LANE_COUNT; s++)
        samples[s] =
            (const double *)(m->products + (s < sample_count ? s : sample_count - 1) * m->vector_count);
    for (ptrdiff_t i = 0, row_count = m->row_count; i < row_count; i++) {
        Vec row = vec_broadcast(samples[0][i]);
        UNROLLED
        for (int s = 1; s < LANE_COUNT; s++)
            if (sample_count > 1)
                row[s] = samples[s][i];
        VEC(out)[i] = addend ? VEC(addend)[i] + row : row;
    }
}
