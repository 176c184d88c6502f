// Compares the predictions for a whole tile with those for a few states, which use the narrow back end.
#pragma once

#include "unit/models/model_fixture.h"

typedef enum { RESULT_STEP, RESULT_INVERSE, RESULT_ENERGY, RESULT_JACOBIAN, RESULT_COUNT } ResultKind;

// Evaluates the first `count` samples. The result has capacity for a Jacobian of each.
static inline double *compute_results(ModelFixture *fixture, Predictor *predictor, ResultKind kind,
                                      size_t count) {
    double *results =
        arena_allocate(&fixture->arena, count * fixture->dimension, fixture->dimension * sizeof *results);
    const double *x = fixture->samples.x;
    if (kind == RESULT_JACOBIAN)
        predictor_compute_jacobians(predictor, x, fixture_get_steps(fixture), results, count);
    else if (kind == RESULT_ENERGY)
        predictor_compute_energy(predictor, x, results, count);
    else
        predictor_step(predictor, x, fixture_get_steps(fixture),
                       kind == RESULT_INVERSE ? DIRECTION_INVERSE : DIRECTION_FORWARD, results, count);
    return results;
}

static inline void check_batch_sizes(ModelFixture *fixture) {
    static const size_t counts[] = {1, 2, 3, 5};
    Predictor *predictor = fixture_create_predictor(fixture);
    size_t dimension = fixture->dimension;
    const size_t widths[RESULT_COUNT] = {dimension, dimension, 1, dimension * dimension};
    for (ResultKind kind = 0; kind < RESULT_COUNT; kind++) {
        const double *expected = compute_results(fixture, predictor, kind, TILE);
        for (size_t k = 0; k < sizeof counts / sizeof *counts; k++) {
            const double *actual = compute_results(fixture, predictor, kind, counts[k]);
            if (kind == RESULT_STEP || kind == RESULT_INVERSE)
                assert_same_predictions(fixture, actual, expected, counts[k] * dimension);
            assert_small(fixture, compute_relative_error(actual, expected, counts[k] * widths[kind], 1),
                         1e-9);
        }
    }
}
