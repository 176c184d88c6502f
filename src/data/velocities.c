#include "data/velocities.h"

static constexpr size_t WINDOW_ROW_COUNT = 5;

// Fills `weights` [row_count], whose dot product with the window's values is the derivative at
// `target_index`. `steps` is [row_count - 1], and `row_count` is at least 2.
static void compute_derivative_weights(const double *steps, size_t row_count, size_t target_index,
                                       double *weights) {
    // The fit uses the orthogonal polynomials 1, s and s^2 - a s - b of the centred time s, in first steps.
    double s[WINDOW_ROW_COUNT] = {}, mean = 0, square_sum = 0, cube_sum = 0;
    for (size_t i = 1; i < row_count; i++) {
        s[i] = s[i - 1] + steps[i - 1] / steps[0];
        mean += s[i] / (double)row_count;
    }
    for (size_t i = 0; i < row_count; i++) {
        s[i] -= mean;
        square_sum += s[i] * s[i];
        cube_sum += s[i] * s[i] * s[i];
    }
    double a = cube_sum / square_sum, b = square_sum / (double)row_count;
    double quadratic[WINDOW_ROW_COUNT], quadratic_norm = 0;
    for (size_t i = 0; i < row_count; i++) {
        quadratic[i] = s[i] * (s[i] - a) - b;
        quadratic_norm += quadratic[i] * quadratic[i];
    }
    double quadratic_factor = row_count > 2 ? (2 * s[target_index] - a) / quadratic_norm : 0;
    for (size_t i = 0; i < row_count; i++)
        weights[i] = (s[i] / square_sum + quadratic_factor * quadratic[i]) / steps[0];
}

void velocities_append_estimates(Arena *arena, Trajectories *trajectories, const GapInfo *gaps) {
    size_t n = trajectories->dimension;
    const double *positions = trajectories->states;
    double *states = arena_allocate(arena, trajectories->row_count * 2 * n, sizeof *states);
    for (size_t first = 0, last = 0; first < trajectories->row_count; first = last + 1) {
        for (last = first; gaps->steps[last] != 0;)
            last++;
        size_t window_count = last - first < WINDOW_ROW_COUNT ? last - first + 1 : WINDOW_ROW_COUNT;
        for (size_t row = first, start = first; row <= last; row++) {
            start += row > start + WINDOW_ROW_COUNT / 2 && start + window_count <= last;
            double weights[WINDOW_ROW_COUNT] = {}, *state = states + row * 2 * n;
            if (window_count > 1)
                compute_derivative_weights(gaps->steps + start, window_count, row - start, weights);
            memcpy(state, positions + row * n, n * sizeof *state);
            for (size_t k = 0; k < window_count; k++)
                for (size_t i = 0; i < n; i++)
                    state[n + i] += weights[k] * (positions[(start + k) * n + i] - state[i]);
        }
    }
    trajectories->states = states;
    trajectories->dimension = 2 * n;
}
