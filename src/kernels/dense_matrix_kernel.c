#include "kernels/dense_matrix.h"

#include "kernels/blas_lock.h"

#include <cblas.h>
#include <lapacke.h>

static CBLAS_TRANSPOSE get_transposition(Matrix matrix) {
    return matrix.row_stride == matrix.column_count && matrix.column_stride == 1 ? CblasNoTrans : CblasTrans;
}

static int get_leading_dimension(Matrix matrix) {
    return (int)(get_transposition(matrix) == CblasNoTrans ? matrix.row_stride : matrix.column_stride);
}

void matrix_multiply(double *c, double alpha, Matrix a, Matrix b, double beta) {
    blas_acquire_lock();
    cblas_dgemm(CblasRowMajor, get_transposition(a), get_transposition(b), a.row_count, b.column_count,
                a.column_count, alpha, a.values, get_leading_dimension(a), b.values, get_leading_dimension(b),
                beta, c, b.column_count);
    blas_release_lock();
}

// Symmetrises the 2 x 2 block at the row `i` and the column `j`, and its mirror image.
INLINE void symmetrise_block(double *out, double weight, const double *a, ptrdiff_t n, ptrdiff_t i,
                             ptrdiff_t j) {
    ptrdiff_t lower = i * n + j, upper = j * n + i;
    Vec2 first = *(const Vec2 *)(a + upper), second = *(const Vec2 *)(a + upper + n);
    Vec2 top = weight * (*(const Vec2 *)(a + lower) + (Vec2){first[0], second[0]});
    Vec2 bottom = weight * (*(const Vec2 *)(a + lower + n) + (Vec2){first[1], second[1]});
    *(Vec2 *)(out + lower) = top;
    *(Vec2 *)(out + lower + n) = bottom;
    *(Vec2 *)(out + upper) = (Vec2){top[0], bottom[0]};
    *(Vec2 *)(out + upper + n) = (Vec2){top[1], bottom[1]};
}

void matrix_symmetrise(double *out, double weight, const double *a, int n) {
    // Each strip has enough rows for the transposed accesses to use complete cache lines.
    constexpr int STRIP_ROW_COUNT = 16;
    ptrdiff_t even_count = n - n % 2;
    for (ptrdiff_t first_row = 0; first_row < even_count; first_row += STRIP_ROW_COUNT) {
        ptrdiff_t end_row =
            first_row + STRIP_ROW_COUNT < even_count ? first_row + STRIP_ROW_COUNT : even_count;
        for (ptrdiff_t j = 0; j < end_row; j += 2)
            for (ptrdiff_t i = j > first_row ? j : first_row; i < end_row; i += 2)
                symmetrise_block(out, weight, a, n, i, j);
    }
    for (ptrdiff_t i = even_count, j = 0; i < n && j < n; j++)
        out[i * n + j] = out[j * n + i] = weight * (a[i * n + j] + a[j * n + i]);
}

bool matrix_diagonalise(double *a, double *eigenvalues, int n) {
    blas_acquire_lock();
    lapack_int status = LAPACKE_dsyev(LAPACK_COL_MAJOR, 'V', 'U', n, a, n, eigenvalues);
    blas_release_lock();
    return status == 0;
}
