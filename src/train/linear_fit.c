#include "train/linear_fit.h"

#include "kernels/blas_lock.h"

#include <lapacke.h>
#include <math.h>

// Directions of the design matrix below this fraction of the largest hold only the rounding of the samples.
static constexpr double RANK_TOLERANCE = 1e-8;

// Both matrices are column-major, with `row_count` rows. LAPACK returns the solution in `targets`, so the
// rows are padded with zeros to at least `feature_count`.
typedef struct {
    size_t row_count, feature_count;
    double *features; // For each power of h, the columns are h^k x and then h^k.
    double *targets;
} LeastSquares;

static LeastSquares create_least_squares(Arena *arena, const TiledSamples *samples, Target target,
                                         size_t term_count) {
    size_t dimension = samples->dimension, feature_count = term_count * (dimension + 1);
    size_t row_count = samples->count > feature_count ? samples->count : feature_count;
    LeastSquares problem = {.row_count = row_count,
                            .feature_count = feature_count,
                            .features = arena_allocate(arena, row_count * feature_count, sizeof(double)),
                            .targets = arena_allocate(arena, row_count * dimension, sizeof(double))};
    for (size_t k = 0; k < samples->count; k++) {
        LossTile tile = tiled_samples_get_tile(samples, k / TILE);
        size_t lane = k % TILE, column = 0;
        double power = 1;
        for (size_t term = 0; term < term_count; term++) {
            power *= tile.h ? tile.h->lanes[lane] : 1;
            for (size_t i = 0; i <= dimension; i++)
                problem.features[column++ * row_count + k] =
                    power * (i < dimension ? tile.x[i].lanes[lane] : 1);
        }
        for (size_t i = 0; i < dimension; i++)
            problem.targets[i * row_count + k] =
                tile.y[i].lanes[lane] - (target == TARGET_DERIVATIVE ? 0 : tile.x[i].lanes[lane]);
    }
    return problem;
}

static bool solve_least_squares(Arena *arena, const LeastSquares *problem, size_t target_count) {
    lapack_int row_count = (lapack_int)problem->row_count, rank = 0;
    lapack_int *pivots = ARENA_NEW(arena, lapack_int, problem->feature_count);
    blas_acquire_lock();
    lapack_int status = LAPACKE_dgelsy(LAPACK_COL_MAJOR, row_count, (lapack_int)problem->feature_count,
                                       (lapack_int)target_count, problem->features, row_count,
                                       problem->targets, row_count, pivots, RANK_TOLERANCE, &rank);
    blas_release_lock();
    return status == 0;
}

void linear_fit_parameters(Arena *arena, const Model *model, const TiledSamples *samples, Target target,
                           double *parameters) {
    const Tensor *offset_tensor = layout_find_tensor(&model->layout, 0, "b");
    double *matrices = parameters + layout_find_tensor(&model->layout, 0, "A")->offset;
    double *offsets = parameters + offset_tensor->offset;
    size_t dimension = samples->dimension, term_count = (size_t)offset_tensor->shape[0];
    LeastSquares problem = create_least_squares(arena, samples, target, term_count);
    bool ok = solve_least_squares(arena, &problem, dimension);
    for (size_t term = 0; term < term_count; term++)
        for (size_t i = 0; i < dimension; i++) {
            const double *solution = problem.targets + i * problem.row_count + term * (dimension + 1);
            for (size_t j = 0; j < dimension; j++)
                *matrices++ = solution[j];
            *offsets++ = ok ? solution[dimension] : NAN;
        }
}
