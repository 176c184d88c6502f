// Kernels of the narrow back end, whose rows are one vector. A single sample would leave all lanes but one
// unused, so its rows are packed into the lanes instead, and each result is copied to all lanes of its row.
// A sample's operations and their order are those of a wide tile.
#pragma once

#include "kernels/matmul.h"

// Returns whether the rows of a tile with `sample_count` samples should be packed.
INLINE bool narrow_should_pack(int sample_count) {
    return IS_NARROW_TILE && sample_count == 1;
}

// Returns lane 0 of the first LANE_COUNT of `row_count` rows, which are `stride` apart. The last row fills
// any remaining lanes.
INLINE Vec narrow_pack_rows(const Row *rows, ptrdiff_t stride, int row_count) {
    Vec packed = {};
    UNROLLED
    for (int lane = 0; lane < LANE_COUNT; lane++)
        packed[lane] = rows[(lane < row_count ? lane : row_count - 1) * stride].lanes[0];
    return packed;
}

// Fills each of the same rows with its lane of `packed`.
INLINE void narrow_unpack_rows(Row *rows, ptrdiff_t stride, Vec packed, int row_count) {
    UNROLLED
    for (int lane = 0; lane < LANE_COUNT; lane++)
        if (lane < row_count)
            rows_fill(rows + lane * stride, packed[lane], 1);
}

// Returns the size of the next block of `remaining_count` items, such that no last block is tiny.
INLINE int narrow_get_block_size(int remaining_count, int max_size) {
    return remaining_count <= max_size       ? remaining_count
           : remaining_count <= 2 * max_size ? (remaining_count + 1) / 2
                                             : max_size;
}

// Only the narrow back end defines the following, so a call must depend on IS_NARROW_TILE.

// Applies tanh in place.
void narrow_apply_tanh(Row *rows, int row_count, int sample_count);
void narrow_apply_sigmoid(Row *out, const Row *in, int row_count, int sample_count);
// Replaces the angles of a single sample by their sines.
void narrow_compute_packed_sincos(Row *angles, Row *cosines, int row_count);
