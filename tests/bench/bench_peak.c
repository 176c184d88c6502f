// Prints this core's peak rate in GFLOP/s with the selected back end, measured by multiply-adds on registers.
#include "backends/backend.h"
#include "base/clock.h"

#include <stdio.h>

// The dependency chains are independent, so that their latencies overlap.
static constexpr int CHAIN_COUNT = 12;
static constexpr int ITERATION_COUNT = 20'000'000;
static constexpr int REPETITION_COUNT = 5;

// Defines the function `name`, which returns the rate in GFLOP/s with vectors of `lane_count` doubles.
#define DEFINE_MEASUREMENT(name, lane_count, attributes)                                                     \
    attributes static double name() {                                                                        \
        typedef double Vec __attribute__((vector_size(8 * (lane_count))));                                   \
        static volatile double source = 0.5;                                                                 \
        Vec sums[CHAIN_COUNT], factor = source - (Vec){};                                                    \
        for (int k = 0; k < CHAIN_COUNT; k++)                                                                \
            sums[k] = factor + k;                                                                            \
        double start_seconds = clock_get_monotonic_seconds();                                                \
        for (int iteration = 0; iteration < ITERATION_COUNT; iteration++)                                    \
            _Pragma("GCC unroll 16") for (int k = 0; k < CHAIN_COUNT; k++) sums[k] =                         \
                sums[k] * factor + factor;                                                                   \
        for (int k = 0; k < CHAIN_COUNT; k++)                                                                \
            source = sums[k][0] / 2;                                                                         \
        return 2e-9 * (lane_count) * CHAIN_COUNT * ITERATION_COUNT /                                         \
               (clock_get_monotonic_seconds() - start_seconds);                                              \
    }

DEFINE_MEASUREMENT(measure_generic, 2, )
#ifdef __x86_64__
DEFINE_MEASUREMENT(measure_avx2, 4, __attribute__((target("avx2,fma"))))
DEFINE_MEASUREMENT(measure_avx512, 8, __attribute__((target("avx512f"))))
static double (*const measurements[])() = {measure_generic, measure_avx2, measure_avx512};
#else
static double (*const measurements[])() = {measure_generic};
#endif

int main() {
    double max_rate = 0;
    for (int repetition = 0; repetition < REPETITION_COUNT; repetition++) {
        double rate = measurements[backend_get_selected()]();
        max_rate = rate > max_rate ? rate : max_rate;
    }
    printf("%s %.1f\n", backend_names[backend_get_selected()], max_rate);
    return 0;
}
