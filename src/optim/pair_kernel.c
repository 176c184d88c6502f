#include "optim/pair_kernel.h"

// Independent partial sums, which fill several vector registers.
static constexpr int SUM_COUNT = 32;

static void pair_store_vector(int size, const double *restrict x, void *restrict stored) {
    float *values = stored;
    for (int i = 0; i < size; i++)
        values[i] = (float)x[i];
}

static double pair_compute_dot(int size, const void *stored, const double *x) {
    const float *values = stored;
    double sums[SUM_COUNT] = {}, total = 0;
    int i = 0;
    for (; i + SUM_COUNT <= size; i += SUM_COUNT)
        for (int k = 0; k < SUM_COUNT; k++)
            sums[k] += values[i + k] * x[i + k];
    for (; i < size; i++)
        total += values[i] * x[i];
    for (int k = 0; k < SUM_COUNT; k++)
        total += sums[k];
    return total;
}

static void pair_add_multiple(int size, double factor, const void *restrict stored, double *restrict x) {
    const float *values = stored;
    for (int i = 0; i < size; i++)
        x[i] += factor * values[i];
}

const PairOps PER_BACKEND(float_pair_ops) = {.value_bytes = sizeof(float),
                                             .store_vector = pair_store_vector,
                                             .compute_dot = pair_compute_dot,
                                             .add_multiple = pair_add_multiple};
