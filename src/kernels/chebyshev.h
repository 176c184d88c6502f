// Chebyshev series on [-1, 1], fitted at Lobatto nodes. Each level doubles the degree and reuses the nodes of
// the previous level, so level l needs the function values on the first 2^l rows of nodes.
#pragma once

#include "kernels/rows.h"

constexpr int CHEBYSHEV_LEVEL_COUNT = 3;
constexpr int CHEBYSHEV_ROW_COUNT = 1 << (CHEBYSHEV_LEVEL_COUNT - 1);
constexpr int CHEBYSHEV_MAX_TERMS = (TILE - 1) * CHEBYSHEV_ROW_COUNT + 1;

typedef struct {
    int level, term_count;
    double coefficients[CHEBYSHEV_MAX_TERMS];
    double derivative[CHEBYSHEV_MAX_TERMS + 1]; // the derivative's coefficients, in the adjoint's basis
} ChebyshevSeries;

// Returns the CHEBYSHEV_ROW_COUNT rows of nodes, in static storage. It must be called before the first fit.
const Row *chebyshev_get_nodes();

// Fits `series` to `values` [2^level rows] at the nodes, and truncates the negligible terms. Returns false if
// the series has not converged, or if the values are all zero or not finite.
bool chebyshev_fit_series(ChebyshevSeries *series, int level, const Row *values);
// The adjoint of the fit, which sets `values_bar`. `coefficients_bar` holds one vector of partial sums for
// each term of the adjoint's basis.
void chebyshev_fit_series_bar(const ChebyshevSeries *series, const Vec *coefficients_bar, Row *values_bar);

// Sets the row `y` to the series at the row `t`, whose values lie in [-1, 1].
void chebyshev_evaluate_series(const ChebyshevSeries *series, const Row *t, Row *y);
// Adds to `coefficients_bar`, and sets `t_bar`.
void chebyshev_evaluate_series_bar(const ChebyshevSeries *series, const Row *t, const Row *y_bar,
                                   Vec *coefficients_bar, Row *t_bar);
