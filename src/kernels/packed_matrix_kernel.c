#include "kernels/packed_matrix.h"

#include "kernels/narrow.h"

static_assert(IS_NARROW_TILE && TILE == LANE_COUNT);

INLINE ptrdiff_t get_strip_height(ptrdiff_t remaining_count) {
    return remaining_count < PACKED_STRIP_HEIGHT ? remaining_count : PACKED_STRIP_HEIGHT;
}

PackedMatrix packed_matrix_create(Arena *arena, Matrix m, const double *bias) {
    ptrdiff_t vector_count = (m.row_count + LANE_COUNT - 1) / LANE_COUNT;
    Vec *values = arena_allocate(arena, (size_t)vector_count * (size_t)m.column_count, sizeof(Vec));
    Vec *packed_bias = arena_allocate(arena, (size_t)vector_count, sizeof(Vec));
    for (ptrdiff_t i = 0; i < m.row_count; i++) {
        ptrdiff_t v = i / LANE_COUNT, first = v - v % PACKED_STRIP_HEIGHT;
        ptrdiff_t height = get_strip_height(vector_count - first);
        for (ptrdiff_t j = 0; j < m.column_count; j++)
            values[first * m.column_count + j * height + v - first][i % LANE_COUNT] =
                m.values[i * m.row_stride + j * m.column_stride];
        packed_bias[v][i % LANE_COUNT] = bias ? bias[i] : 0;
    }
    return (PackedMatrix){.values = values,
                          .bias = packed_bias,
                          .row_count = m.row_count,
                          .vector_count = vector_count,
                          .column_count = m.column_count,
                          .products = arena_allocate(arena, (size_t)vector_count * TILE, sizeof(Vec))};
}

INLINE void multiply_strips(const PackedMatrix *m, PackedSamples in) {
    for (ptrdiff_t first = 0; first < m->vector_count; first += PACKED_STRIP_HEIGHT) {
        int strip_height = (int)get_strip_height(m->vector_count - first);
        for (int offset = 0, height; offset < strip_height; offset += height) {
            height = narrow_get_block_size(strip_height - offset, (int)PACKED_STRIP_HEIGHT / in.count);
            packed_matrix_dispatch_block(m, in, m->values + first * m->column_count + offset, strip_height,
                                         first + offset, height);
        }
    }
}

void packed_matrix_multiply_strips(const PackedMatrix *m, const double *in, ptrdiff_t entry_stride,
                                   ptrdiff_t sample_stride, int sample_count) {
    UNROLLED
    for (int constant = 1; constant <= TILE; constant++)
        if (constant == sample_count)
            multiply_strips(m, (PackedSamples){in, entry_stride, sample_stride, constant});
}
