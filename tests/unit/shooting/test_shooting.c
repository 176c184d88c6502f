// The sensitivities against finite differences, and fits against a damped oscillator's exact solution.
#include "shooting/fit.h"
#include "shooting/mechanics.h"
#include "unit/assertions.h"

static constexpr double FREQUENCY = 1.3;
static constexpr double DECAY_RATE = 0.05;

static ShootingModel *create_model(Arena *arena, MechanicsSpec spec, Backend backend) {
    Random random = random_create_stream(1, STREAM_PARAMETERS);
    Equations *equations =
        BACKEND_SELECT(mechanics_factory, backend)->create_equations(arena, &spec, &random);
    return shooting_model_create(arena, equations, spec.shape.n);
}

static Series allocate_series(Arena *arena, SeriesShape shape, size_t row_count) {
    return (Series){shape, row_count,
                    arena_allocate(arena, row_count * series_get_width(&shape), sizeof(double))};
}

// Returns the cost of the residuals for a noise of 1.
static double compute_cost(Arena *arena, const ShootingModel *model, const PropagatorPass *pass) {
    size_t output_count = (size_t)pass->series->shape.output_count,
           count = pass->series->row_count * output_count;
    double *outputs = ARENA_NEW(arena, double, count), cost = 0;
    model->ops->simulate_segments(model->propagator, pass, outputs, nullptr);
    for (size_t k = 0; k < count; k++)
        cost +=
            9 *
            log1p(pow(outputs[k] - series_get_row(pass->series, k / output_count)[1 + k % output_count], 2) /
                  8);
    return cost;
}

static void assert_derivative(Arena *arena, const ShootingModel *model, const PropagatorPass *pass,
                              double *value, double actual) {
    double original = *value, h = 1e-5;
    *value = original + h;
    double upper = compute_cost(arena, model, pass);
    *value = original - h;
    double expected = (upper - compute_cost(arena, model, pass)) / (2 * h);
    *value = original;
    assert_near(actual, expected, 1e-6 * (1 + fabs(expected)));
}

static NormalEquations linearise_model(Arena *arena, const ShootingModel *model, const PropagatorPass *pass,
                                       const bool *is_frozen, int max_sampling_interval) {
    size_t dimension = 2 * (size_t)model->n, size = (size_t)model->weight_count + 1;
    NormalEquations normal = {
        arena_allocate(arena, size * size, sizeof(double)),
        arena_allocate(arena, pass->segments.count * dimension * (dimension + size), sizeof(double)),
        is_frozen, max_sampling_interval};
    double *noise = ARENA_NEW(arena, double, dimension);
    for (size_t i = 0; i < dimension; i++)
        noise[i] = 1;
    model->ops->linearise_segments(model->propagator, pass, noise, &normal);
    return normal;
}

// Returns |J d|^2 by central differences. `direction` has a change of every initial state, then of the
// weights.
static double compute_curvature(Arena *arena, const ShootingModel *model, PropagatorPass pass,
                                const double *direction) {
    size_t dimension = 2 * (size_t)model->n, output_count = (size_t)pass.series->shape.output_count;
    size_t count = pass.series->row_count * output_count;
    const double *states = pass.initial_states;
    double *outputs = ARENA_NEW(arena, double, 3 * count), h = 1e-6, sum = 0;
    double *shifted_weights = ARENA_NEW(arena, double, (size_t)model->weight_count);
    double *shifted_states = ARENA_NEW(arena, double, pass.segments.count *dimension);
    pass.weights = shifted_weights;
    pass.initial_states = shifted_states;
    for (size_t point = 0; point < 3; point++) {
        double shift = h * ((double)point - 1);
        for (size_t k = 0; k < (size_t)model->weight_count; k++)
            shifted_weights[k] = model->weights[k] + shift * direction[dimension + k];
        for (size_t k = 0; k < pass.segments.count * dimension; k++)
            shifted_states[k] = states[k] + shift * direction[k % dimension];
        model->ops->simulate_segments(model->propagator, &pass, outputs + point * count, nullptr);
    }
    for (size_t k = 0; k < count; k++) {
        double residual =
            outputs[count + k] - series_get_row(pass.series, k / output_count)[1 + k % output_count];
        sum += 9 / (8 + residual * residual) * pow((outputs[2 * count + k] - outputs[k]) / (2 * h), 2);
    }
    return sum;
}

// Returns d' J' J d. `direction` is as above, but lacks the frozen weights.
static double evaluate_quadratic_form(const NormalEquations *normal, size_t segment_count, size_t dimension,
                                      size_t size, const double *direction) {
    double sum = 0;
    for (size_t row = 0; row < segment_count * dimension; row++)
        for (size_t k = 0; k + 1 < dimension + size; k++)
            sum += (k < dimension ? 1 : 2) * direction[row % dimension] * direction[k] *
                   normal->blocks[row * (dimension + size) + k];
    for (size_t j = 0; j + 1 < size; j++)
        for (size_t i = j; i + 1 < size; i++)
            sum += (i == j ? 1 : 2) * direction[dimension + i] * direction[dimension + j] *
                   normal->matrix[j * size + i];
    return sum;
}

static void check_linearisation(MechanicsKind kind, SeriesShape shape, Backend backend,
                                bool has_frozen_weights) {
    Arena arena = {};
    Random random = random_create_stream(2, STREAM_NOISE);
    ShootingModel *model =
        create_model(&arena, (MechanicsSpec){kind, shape, (double[MAX_SHOOTING_N]){0.7, 0, 1}, 5}, backend);
    size_t weight_count = (size_t)model->weight_count, dimension = 2 * (size_t)shape.n;
    for (size_t k = 0; k < weight_count; k++)
        model->weights[k] += 0.05 * random_draw_normal(&random);
    Series series = allocate_series(&arena, shape, 8);
    for (size_t k = 0; k < series.row_count * series_get_width(&shape); k++)
        series.values[k] = random_draw_uniform(&random, 0.05, 0.4);
    SegmentList segments = series_cut_segments(&arena, &series, 3);
    double *states = arena_allocate(&arena, segments.count * dimension, sizeof(double));
    for (size_t k = 0; k < segments.count * dimension; k++)
        states[k] = random_draw_uniform(&random, -1, 1);
    PropagatorPass pass = {model->weights, 0.25, &series, segments, states};
    bool *is_frozen = ARENA_NEW(&arena, bool, weight_count);
    size_t size = weight_count + 1;
    for (size_t k = 0; k < weight_count; k++)
        size -= is_frozen[k] = has_frozen_weights && random_draw_uniform(&random, 0, 1) < 0.5;
    NormalEquations normal = linearise_model(&arena, model, &pass, is_frozen, 1);
    double *direction = ARENA_NEW(&arena, double, dimension + weight_count);
    double *active_direction = ARENA_NEW(&arena, double, dimension + size);
    for (size_t k = 0, index = 0; k < dimension + weight_count; k++) {
        if (k >= dimension && is_frozen[k - dimension])
            continue;
        if (k >= dimension)
            assert_derivative(&arena, model, &pass, model->weights + k - dimension,
                              2 * normal.matrix[(index - dimension + 1) * size - 1]);
        active_direction[index++] = direction[k] = random_draw_normal(&random);
    }
    for (size_t k = 0; k < segments.count * dimension; k++)
        assert_derivative(&arena, model, &pass, states + k,
                          2 * normal.blocks[(k + 1) * (dimension + size) - 1]);
    double expected = compute_curvature(&arena, model, pass, direction);
    assert_near(evaluate_quadratic_form(&normal, segments.count, dimension, size, active_direction), expected,
                1e-6 * expected);
    arena_free(&arena);
}

TEST(test_normal_equations_match_finite_differences) {
    static const SeriesShape shapes[] = {
        {1, 0, 0, 2}, {1, 2, 1, 1}, {2, 1, 1, 4}, {3, 1, 0, 6}, {7, 0, 0, 14}};
    for (Backend backend = 0; backend < BACKEND_COUNT; backend++)
        for (size_t k = 0; k < 2 * (sizeof shapes / sizeof *shapes) && backend_is_available(backend); k++) {
            check_linearisation(MECHANICS_CONSTANT_MASS, shapes[k / 2], backend, k % 2);
            check_linearisation(MECHANICS_GENERAL, shapes[k / 2], backend, k % 2);
        }
}

static double compute_position(double t) {
    return exp(-DECAY_RATE * t) * cos(FREQUENCY * t);
}

// Returns the positions of the oscillator from t = 0 to 20.
static Series record_oscillator(Arena *arena, size_t row_count, double noise) {
    Random random = random_create_stream(3, STREAM_NOISE);
    Series series = allocate_series(arena, (SeriesShape){.n = 1, .output_count = 1}, row_count);
    double step = 20.0 / (double)row_count;
    for (size_t row = 0; row < row_count; row++) {
        series_get_row(&series, row)[0] = row + 1 < row_count ? step : 0;
        series_get_row(&series, row)[1] =
            compute_position((double)row * step) + noise * random_draw_normal(&random);
    }
    return series;
}

TEST(test_sampled_rows_keep_gradient_and_estimate_matrix) {
    Arena arena = {};
    Series series = record_oscillator(&arena, 400, 0.02);
    MechanicsSpec spec = {MECHANICS_CONSTANT_MASS, series.shape, (double[]){0}, 4};
    ShootingModel *model = create_model(&arena, spec, backend_get_selected());
    PropagatorPass pass = {model->weights, 0.25, &series, series_cut_segments(&arena, &series, 200),
                           (double[]){1, 0, 0.5, -0.3}};
    size_t size = (size_t)model->weight_count + 1;
    const bool *is_frozen = ARENA_NEW(&arena, bool, size);
    NormalEquations exact = linearise_model(&arena, model, &pass, is_frozen, 1);
    NormalEquations sampled = linearise_model(&arena, model, &pass, is_frozen, 5);
    assert_memory_not_equal(sampled.matrix, exact.matrix, size * size * sizeof(double));
    for (size_t k = 0; k + 1 < size; k++) {
        double diagonal = exact.matrix[k * (size + 1)];
        assert_near(sampled.matrix[k * (size + 1)], diagonal, 0.02 * diagonal);
        assert_near(sampled.matrix[(k + 1) * size - 1], exact.matrix[(k + 1) * size - 1], 0);
    }
    arena_free(&arena);
}

TEST(test_unit_of_time_is_independent_of_sampling_and_noise) {
    Arena arena = {};
    for (size_t row_count = 100; row_count <= 100'000; row_count *= 10) {
        Series series = record_oscillator(&arena, row_count, 0.02);
        assert_near(series_fit_units(&series, (double[]){0}).scales[0] * FREQUENCY, 1, 0.15);
    }
    arena_free(&arena);
}

TEST(test_fit_recovers_noise_and_motion_despite_outliers) {
    for (size_t row_count = 200; row_count <= 1000; row_count *= 5) {
        Arena arena = {};
        Series recorded = record_oscillator(&arena, row_count, 0.02);
        for (size_t row = 30; row < row_count; row += 100)
            series_get_row(&recorded, row)[1] += 1;
        SeriesUnits units = series_fit_units(&recorded, (double[]){0});
        Series series = series_standardise(&arena, &recorded, &units);
        MechanicsSpec spec = {MECHANICS_CONSTANT_MASS, series.shape, units.angle_scales, 4};
        ShootingModel *model = create_model(&arena, spec, backend_get_selected());
        Solver *solver = shooting_fit(&arena, model, &series,
                                      &(ShootingSpec){.max_segment_length = 256, .iteration_count = 30});
        assert_near(model->noise[0] * units.scales[1], 0.02, 0.004);
        double *states = arena_allocate(&arena, 2 * row_count, sizeof(double)), squared_error = 0;
        solver_compute_states(solver, states);
        for (size_t row = 0; row < row_count; row++)
            squared_error += pow(states[2 * row] * units.scales[1] + units.centres[1] -
                                     compute_position(20.0 * (double)row / (double)row_count),
                                 2);
        // A least-squares fit of k values has an expected squared error of k times the noise's variance.
        assert_less_equal(squared_error, 20 * 0.02 * 0.02);
        arena_free(&arena);
    }
}

// The initial state of a pair of rows can fit one of the two outputs exactly.
TEST(test_noise_has_lower_bound_on_pairs_of_random_rows) {
    Arena arena = {};
    Series series = allocate_series(&arena, (SeriesShape){.n = 1, .output_count = 2}, 400);
    Random random = random_create_stream(4, STREAM_NOISE);
    for (size_t row = 0; row < series.row_count; row++) {
        series_get_row(&series, row)[0] = row % 2 ? 0 : 1;
        for (int i = 1; i <= 2; i++)
            series_get_row(&series, row)[i] = random_draw_normal(&random) * i / 2;
    }
    MechanicsSpec spec = {MECHANICS_CONSTANT_MASS, series.shape, (double[]){0}, 4};
    ShootingModel *model = create_model(&arena, spec, backend_get_selected());
    shooting_fit(&arena, model, &series, &(ShootingSpec){.max_segment_length = 256, .iteration_count = 100});
    assert_less_equal(0.05, fmin(model->noise[0], model->noise[1]));
    arena_free(&arena);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_normal_equations_match_finite_differences),
        cmocka_unit_test(test_sampled_rows_keep_gradient_and_estimate_matrix),
        cmocka_unit_test(test_unit_of_time_is_independent_of_sampling_and_noise),
        cmocka_unit_test(test_fit_recovers_noise_and_motion_despite_outliers),
        cmocka_unit_test(test_noise_has_lower_bound_on_pairs_of_random_rows),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
