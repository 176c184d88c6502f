#include "symbolic/pair_residuals.h"

#include "base/finite.h"
#include "kernels/blas_lock.h"

#include <lapacke.h>
#include <string.h>

static constexpr int MAX_HALVING_COUNT = 3;
static constexpr double SENSITIVITY_TOLERANCE = 1e-7;
static constexpr size_t QR_BLOCK_SIZE = 32;

typedef struct {
    size_t sample_count;
    Row *x, *y, *t; // `x` and `y` are [dimension].
} PairTile;

static PairTile create_tile(Arena *arena, size_t dimension) {
    Row *rows = ARENA_NEW(arena, Row, 2 * dimension + 1);
    return (PairTile){.x = rows, .y = rows + dimension, .t = rows + 2 * dimension};
}

static void load_tile(const PairResiduals *residuals, size_t first_index, PairTile *tile) {
    const RegressionProblem *problem = residuals->problem;
    size_t dimension = residuals->dimension;
    tile->sample_count = tile_get_sample_count(first_index, problem->count);
    tile_load(tile->x, problem->x + first_index * dimension, tile->sample_count, dimension);
    tile_load(tile->y, problem->y + first_index * dimension, tile->sample_count, dimension);
    tile_load(tile->t, problem->t + first_index, tile->sample_count, 1);
}

static const CollocationOps *get_ops() {
    return BACKEND_SELECT(collocation_ops, backend_get_selected());
}

static Collocation *create_collocation(Arena *arena, const PairResiduals *residuals,
                                       const double *coefficients, FieldParts parts, size_t forcing_count) {
    CollocationSpec spec = {.field = field_compile(arena, residuals->problem->library, coefficients, parts),
                            .scales = residuals->problem->scales,
                            .max_step = residuals->max_step,
                            .max_halving_count = MAX_HALVING_COUNT,
                            .forcing_count = forcing_count};
    return get_ops()->create(arena, &spec);
}

void pair_residuals_predict(const PairResiduals *residuals, const double *coefficients, double *images) {
    Arena scratch = {};
    const RegressionProblem *problem = residuals->problem;
    Collocation *collocation =
        create_collocation(&scratch, residuals, coefficients, FIELD_WITHOUT_JACOBIAN, 0);
    PairTile tile = create_tile(&scratch, residuals->dimension);
    for (size_t first = 0; first < problem->count && !is_stopped(problem->stop); first += TILE) {
        load_tile(residuals, first, &tile);
        get_ops()->advance(collocation, tile.t, tile.x, nullptr, TILE);
        tile_store(images + first * residuals->dimension, tile.x, tile.sample_count, residuals->dimension);
    }
    arena_free(&scratch);
}

double pair_residuals_sum_squares(const PairResiduals *residuals, const double *a, const double *b) {
    double sum = 0;
    for (size_t i = 0; i < residuals->problem->count * residuals->dimension; i++) {
        double difference = residuals->weights[i % residuals->dimension] * (a[i] - b[i]);
        sum += difference * difference;
    }
    return replace_nan_with_infinity(sum);
}

// Sets each of `tangents` to the step times its forcing at the midpoints. `midpoints` is scratch.
static void evaluate_midpoint_rule(const PairTile *tile, size_t dimension, const Tangents *tangents,
                                   Row *midpoints) {
    for (size_t i = 0; i < dimension; i++)
        for (int lane = 0; lane < TILE; lane++)
            midpoints[i].lanes[lane] = (tile->x[i].lanes[lane] + tile->y[i].lanes[lane]) / 2;
    for (size_t k = 0; k < tangents->count; k++) {
        Row *column = tangents->columns + k * dimension;
        program_run(tangents->forcings[k], midpoints, column);
        for (size_t i = 0; i < dimension; i++)
            for (int lane = 0; lane < TILE; lane++)
                column[i].lanes[lane] *= tile->t->lanes[lane];
    }
}

TriangularSystem pair_residuals_linearise(Arena *arena, const PairResiduals *residuals,
                                          const double *coefficients, const Program *const *terms,
                                          size_t term_count) {
    const RegressionProblem *problem = residuals->problem;
    size_t dimension = residuals->dimension, size = term_count + 1;
    size_t block_size = size < QR_BLOCK_SIZE ? size : QR_BLOCK_SIZE;
    TriangularSystem system = {size, arena_allocate(arena, size * size, sizeof(double))};
    Arena scratch = {};
    Collocation *collocation =
        coefficients ? create_collocation(&scratch, residuals, coefficients, FIELD_WITH_JACOBIAN, term_count)
                     : nullptr;
    PairTile tile = create_tile(&scratch, dimension);
    Row *columns = arena_allocate(&scratch, size * dimension, sizeof(Row));
    Row *residual = columns + term_count * dimension;
    double *reflectors = arena_allocate(&scratch, 2 * block_size * size, sizeof(double));
    Tangents tangents = {
        .columns = columns, .count = term_count, .forcings = terms, .tolerance = SENSITIVITY_TOLERANCE};
    for (size_t first = 0; first < problem->count && !is_stopped(problem->stop); first += TILE) {
        load_tile(residuals, first, &tile);
        memset(columns, 0, size * dimension * sizeof *columns);
        if (collocation)
            get_ops()->advance(collocation, tile.t, tile.x, &tangents, TILE);
        else
            evaluate_midpoint_rule(&tile, dimension, &tangents, residual);
        for (size_t i = 0; i < dimension; i++)
            for (int lane = 0; lane < TILE; lane++)
                residual[i].lanes[lane] = tile.y[i].lanes[lane] - tile.x[i].lanes[lane];
        for (size_t i = 0; i < size * dimension; i++)
            for (size_t lane = 0; lane < TILE; lane++)
                columns[i].lanes[lane] *= lane < tile.sample_count ? residuals->weights[i % dimension] : 0;
        int row_count = (int)dimension * TILE;
        blas_acquire_lock();
        LAPACKE_dtpqrt_work(LAPACK_COL_MAJOR, row_count, (int)size, 0, (int)block_size, system.values,
                            (int)size, (double *)columns, row_count, reflectors, (int)block_size,
                            reflectors + block_size * size);
        blas_release_lock();
    }
    arena_free(&scratch);
    return system;
}
