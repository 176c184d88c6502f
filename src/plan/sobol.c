#include "plan/sobol.h"

#include <math.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

static constexpr int BIT_COUNT = 32;

// The primitive polynomials and initial direction numbers of S. Joe and F. Y. Kuo, "Constructing Sobol
// sequences with better two-dimensional projections", SIAM J. Sci. Comput. 30 (2008), as SciPy lists them.
static const struct {
    uint8_t polynomial, initial_numbers[7];
} generators[MAX_SOBOL_DIMENSIONS] = {
    {1, {1}},
    {3, {1}},
    {7, {1, 3}},
    {11, {1, 3, 1}},
    {13, {1, 1, 1}},
    {19, {1, 1, 3, 3}},
    {25, {1, 3, 5, 13}},
    {37, {1, 1, 5, 5, 17}},
    {41, {1, 1, 5, 5, 5}},
    {47, {1, 1, 7, 11, 19}},
    {55, {1, 1, 5, 1, 1}},
    {59, {1, 1, 1, 3, 11}},
    {61, {1, 3, 5, 5, 31}},
    {67, {1, 3, 3, 9, 7, 49}},
    {91, {1, 1, 1, 15, 21, 21}},
    {97, {1, 3, 1, 13, 27, 49}},
    {103, {1, 1, 1, 15, 7, 5}},
    {109, {1, 3, 1, 15, 13, 25}},
    {115, {1, 1, 5, 5, 19, 61}},
    {131, {1, 3, 7, 11, 23, 15, 103}},
    {137, {1, 3, 7, 13, 13, 15, 69}},
    {143, {1, 1, 3, 13, 7, 35, 63}},
    {145, {1, 3, 5, 9, 1, 25, 53}},
    {157, {1, 3, 1, 13, 9, 35, 107}},
    {167, {1, 3, 1, 5, 27, 61, 31}},
    {171, {1, 1, 5, 11, 19, 41, 61}},
    {185, {1, 3, 5, 3, 3, 13, 69}},
    {191, {1, 1, 7, 13, 1, 19, 1}},
    {193, {1, 3, 7, 5, 13, 19, 59}},
    {203, {1, 1, 3, 9, 25, 29, 41}},
    {211, {1, 3, 5, 13, 23, 1, 55}},
    {213, {1, 3, 7, 3, 13, 59, 17}},
};

static uint32_t compute_unscrambled_bits(uint32_t index, int dimension) {
    unsigned polynomial = generators[dimension].polynomial;
    int degree = ilogb(polynomial);
    uint32_t numbers[BIT_COUNT], bits = 0;
    for (int k = 0; k < BIT_COUNT && index >> k; k++) {
        if (k < degree || !degree) {
            numbers[k] = generators[dimension].initial_numbers[degree ? k : 0];
        } else {
            numbers[k] = numbers[k - degree];
            for (int j = 1; j <= degree; j++)
                numbers[k] ^= (polynomial >> (degree - j) & 1) * (numbers[k - j] << j);
        }
        bits ^= (index >> k & 1) * (numbers[k] << (BIT_COUNT - 1 - k));
    }
    return bits;
}

// Each bit is flipped by a hash of the bits above it, which preserves the stratification of the points.
double sobol_compute_coordinate(uint32_t index, int dimension) {
    uint64_t bits = compute_unscrambled_bits(index, dimension), scrambled = bits;
    for (int k = 0; k < BIT_COUNT; k++) {
        const uint8_t salt[] = {(uint8_t)dimension, (uint8_t)k};
        scrambled ^= (XXH3_64bits_withSeed(salt, sizeof salt, bits >> (k + 1)) >> 63) << k;
    }
    return ((double)scrambled + 0.5) * 0x1p-32;
}
