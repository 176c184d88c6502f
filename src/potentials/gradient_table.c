#include "potentials/gradient_table.h"

#include <math.h>
#include <pthread.h>

static constexpr int NODE_COUNT = 12;
static constexpr int INTERVALS_PER_UNIT = 16;
// The intervals are centred on the multiples of their width, up to this many on each side of 0.
static constexpr int MAX_INTERVAL_INDEX = 16 * INTERVALS_PER_UNIT;
// This bounds the last two Chebyshev coefficients, relative to the larger of 1 and the first.
static constexpr double TOLERANCE = 2e-15;

typedef enum : char { INTERVAL_UNUSED, INTERVAL_FITTED, INTERVAL_NOT_CONVERGED } IntervalStatus;

struct GradientTable {
    Potential *phi;
    IntervalStatus statuses[2 * MAX_INTERVAL_INDEX + 1];
    // The coefficients of the powers of t in [-1, 1], starting with the constant.
    double polynomials[2 * MAX_INTERVAL_INDEX + 1][NODE_COUNT];
};

static double nodes[NODE_COUNT];
static double node_weights[NODE_COUNT][NODE_COUNT]; // [k][j]: the weight of node j in the coefficient of T_k
static double monomials[NODE_COUNT][NODE_COUNT];    // [k][j]: the coefficient of t^j in T_k

static void initialise_constants() {
    for (int k = 0; k < NODE_COUNT; k++) {
        nodes[k] = cos(M_PI * (k + 0.5) / NODE_COUNT);
        for (int j = 0; j < NODE_COUNT; j++) {
            node_weights[k][j] = (k ? 2 : 1) * cos(M_PI * k * (j + 0.5) / NODE_COUNT) / NODE_COUNT;
            monomials[k][j] = k < 2 ? j == k : (j ? 2 * monomials[k - 1][j - 1] : 0) - monomials[k - 2][j];
        }
    }
}

GradientTable *gradient_table_create(ModelBuilder *builder, Potential *phi) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, initialise_constants);
    GradientTable *table = ARENA_NEW(builder->arena, GradientTable, 1);
    table->phi = phi;
    return table;
}

[[gnu::cold]] static void fit_interval(GradientTable *table, const EvalContext *context, int index) {
    constexpr int ROW_COUNT = (NODE_COUNT + TILE - 1) / TILE;
    EvalContext node_context = *context;
    node_context.sample_count = ROW_COUNT > 1 ? TILE : NODE_COUNT;
    Row points[ROW_COUNT] = {}, rows[ROW_COUNT];
    for (int j = 0; j < NODE_COUNT; j++)
        points[j / TILE].lanes[j % TILE] = (index - MAX_INTERVAL_INDEX + nodes[j] / 2) / INTERVALS_PER_UNIT;
    for (int row = 0; row < ROW_COUNT; row++)
        table->phi->ops->compute_gradient(table->phi, &node_context, points + row, rows + row);
    // Subtracting one of the values keeps the rounding errors of the sums below those of the values.
    double *polynomial = table->polynomials[index], offset = rows->lanes[0];
    bool has_converged = true;
    for (int k = NODE_COUNT - 1; k >= 0; k--) {
        double coefficient = 0;
        for (int j = 0; j < NODE_COUNT; j++)
            coefficient = fma(node_weights[k][j], rows[j / TILE].lanes[j % TILE] - offset, coefficient);
        has_converged &= k < NODE_COUNT - 2 || fabs(coefficient) <= TOLERANCE * fmax(1, fabs(offset));
        for (int j = 0; j <= k; j++)
            polynomial[j] = fma(coefficient, monomials[k][j], polynomial[j]);
    }
    polynomial[0] += offset;
    table->statuses[index] = has_converged ? INTERVAL_FITTED : INTERVAL_NOT_CONVERGED;
}

// Returns false, and leaves `value` unchanged, if no polynomial applies at `x`.
INLINE bool evaluate_polynomial(GradientTable *table, const EvalContext *context, double x, double *value) {
    double position = x * INTERVALS_PER_UNIT;
    if (!(fabs(position) < MAX_INTERVAL_INDEX))
        return false;
    int index = (int)(position + (MAX_INTERVAL_INDEX + 0.5));
    if (table->statuses[index] == INTERVAL_UNUSED)
        fit_interval(table, context, index);
    if (table->statuses[index] != INTERVAL_FITTED)
        return false;
    // Horner's rule on the even and the odd powers separately has half the latency.
    const double *c = table->polynomials[index];
    double t = 2 * (position - (index - MAX_INTERVAL_INDEX)), square = t * t;
    Vec2 sum = *(const Vec2 *)(c + NODE_COUNT - 2);
    UNROLLED
    for (int j = NODE_COUNT - 4; j >= 0; j -= 2)
        sum = sum * square + *(const Vec2 *)(c + j);
    *value = sum[0] + t * sum[1];
    return true;
}

void gradient_table_evaluate(GradientTable *table, const EvalContext *context, const Row *x, Row *theta,
                             int row_count) {
    for (int i = 0, sample_count = context->sample_count; i < row_count; i++) {
        Row direct;
        bool has_direct = false;
        for (int lane = 0; lane < sample_count; lane++) {
            double value = 0;
            if (!evaluate_polynomial(table, context, x[i].lanes[lane], &value)) {
                if (!has_direct)
                    table->phi->ops->compute_gradient(table->phi, context, x + i, &direct);
                has_direct = true;
                value = direct.lanes[lane];
            }
            if (lane == 0) // This also sets the unused lanes.
                rows_fill(theta + i, value, 1);
            else
                theta[i].lanes[lane] = value;
        }
    }
}
