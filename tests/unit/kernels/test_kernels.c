// Compares the elementary functions with libm in long double, and checks the LU solver by its residuals and
// the singular values against LAPACK.
#include "backends/backend.h"
#include "base/name_table.h"
#include "base/random.h"
#include "kernels_probe.h"
#include "unit/assertions.h"

#include <float.h>
#include <lapacke.h>

static void check_each_backend(void (*check)(const KernelProbe *)) {
    for (Backend backend = BACKEND_GENERIC; backend < BACKEND_COUNT; backend++)
        if (backend_is_available(backend))
            check(BACKEND_SELECT(kernel_probe, backend));
}

static long double (*const reference_functions[ELEMENTARY_FUNCTION_COUNT])(long double) = {tanhl, expl, sinl,
                                                                                           cosl};

static void check_relative_errors(const KernelProbe *probe) {
    Random random = random_create_stream(1, STREAM_TEST);
    for (int iteration = 0; iteration < 2000; iteration++) {
        Row x, y[ELEMENTARY_FUNCTION_COUNT];
        for (int lane = 0; lane < TILE; lane++)
            x.lanes[lane] = random_draw_uniform(&random, -1, 1) * pow(10, iteration % 20 - 10);
        probe->evaluate_elementary(&x, y);
        for (int f = 0; f < ELEMENTARY_FUNCTION_COUNT; f++)
            for (int lane = 0; lane < TILE; lane++) {
                long double expected = reference_functions[f](x.lanes[lane]);
                if (isnormal((double)expected))
                    assert_less_equal((double)fabsl(y[f].lanes[lane] / expected - 1), 4 * DBL_EPSILON);
            }
    }
}

TEST(test_elementary_functions_are_accurate_to_a_few_ulps) {
    check_each_backend(check_relative_errors);
}

static void check_extreme_arguments(const KernelProbe *probe) {
    Row x = {.lanes = {NAN, INFINITY, -INFINITY, 1e300, -1e300, 710, -746, 0}}, y[ELEMENTARY_FUNCTION_COUNT];
    probe->evaluate_elementary(&x, y);
    for (int f = 0; f < ELEMENTARY_FUNCTION_COUNT; f++)
        for (int lane = 0; lane < 8; lane++) {
            double expected = (double)reference_functions[f](x.lanes[lane]), actual = y[f].lanes[lane];
            assert_true(isnan(expected) ? isnan(actual)
                                        : actual == expected || fabs(actual - expected) < 1e-15);
        }
}

TEST(test_elementary_functions_propagate_nan_and_saturate) {
    check_each_backend(check_extreme_arguments);
}

static constexpr int N = 5;

static void check_linear_algebra(const KernelProbe *probe) {
    Random random = random_create_stream(2, STREAM_TEST);
    Row a[N * N], b[N], x[N], x_transposed[N];
    double min_singular_value = INFINITY;
    for (int lane = 0; lane < TILE; lane++) {
        double dense[N * N], singular_values[N], workspace[N];
        // The diagonal is zero in a third of the samples, and of order 1e-17 in another third.
        for (int i = 0; i < N * N; i++)
            dense[i] = a[i].lanes[lane] =
                random_draw_normal(&random) * (i % (N + 1) ? 1 : (double[]){0, 1e-17, 1}[lane % 3]);
        for (int i = 0; i < N; i++)
            b[i].lanes[lane] = random_draw_normal(&random);
        assert_int_equal(LAPACKE_dgesvd(LAPACK_ROW_MAJOR, 'N', 'N', N, N, dense, N, singular_values, nullptr,
                                        N, nullptr, N, workspace),
                         0);
        min_singular_value = fmin(min_singular_value, singular_values[N - 1]);
    }
    probe->solve_systems(N, a, b, x, x_transposed);
    for (int lane = 0; lane < TILE; lane++)
        for (int i = 0; i < N; i++) {
            double product = 0, transposed_product = 0, magnitude = 1;
            for (int j = 0; j < N; j++) {
                product += a[i * N + j].lanes[lane] * x[j].lanes[lane];
                transposed_product += a[j * N + i].lanes[lane] * x_transposed[j].lanes[lane];
                magnitude += fabs(x[j].lanes[lane]) + fabs(x_transposed[j].lanes[lane]);
            }
            assert_near(product, b[i].lanes[lane], 1e-14 * magnitude);
            assert_near(transposed_product, b[i].lanes[lane], 1e-14 * magnitude);
        }
    Row scratch[N * N + N];
    const double upper_bounds[] = {INFINITY, 1.001 * min_singular_value, 0.9 * min_singular_value};
    for (size_t k = 0; k < COUNT_OF(upper_bounds); k++)
        assert_near(probe->compute_min_singular_value(a, N, upper_bounds[k], scratch),
                    fmin(upper_bounds[k], min_singular_value), 1e-13);
}

TEST(test_lu_solver_is_stable_with_small_diagonal_entries) {
    check_each_backend(check_linear_algebra);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_elementary_functions_are_accurate_to_a_few_ulps),
        cmocka_unit_test(test_elementary_functions_propagate_nan_and_saturate),
        cmocka_unit_test(test_lu_solver_is_stable_with_small_diagonal_entries),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
