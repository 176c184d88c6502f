#include "base/random.h"
#include "optim/adam.h"
#include "optim/broyden.h"
#include "optim/lbfgs.h"
#include "optim/line_search.h"
#include "unit/assertions.h"

static constexpr int SIZE = 10;
static constexpr size_t MAX_STEPS = 600;
static constexpr size_t HISTORY_LENGTH = 7;

// Rosenbrock's function in five independent planes. Its minimum is at (1, ..., 1).
typedef struct {
    double scale;           // This factor multiplies the function.
    double domain_bound;    // The value is NaN where a coordinate's magnitude exceeds this bound.
    size_t stop_step_count; // The observer stops the optimiser at this `step_count`; 0 for never.
    size_t step_count;      // The number of observations in `values` and `points`.
    double values[MAX_STEPS], points[MAX_STEPS][SIZE];
} RosenbrockProblem;

typedef enum { METHOD_LBFGS, METHOD_FLOAT_LBFGS, METHOD_BROYDEN, METHOD_ADAM, METHOD_COUNT } OptimiserMethod;

static double evaluate_rosenbrock(void *context, const double *w, double *gradient) {
    const RosenbrockProblem *problem = context;
    double sum = 0;
    for (int i = 0; i < SIZE; i += 2) {
        double u = w[i + 1] - w[i] * w[i], v = 1 - w[i];
        sum += fmax(fabs(w[i]), fabs(w[i + 1])) > problem->domain_bound ? NAN : 100 * u * u + v * v;
        gradient[i] = problem->scale * (-400 * u * w[i] - 2 * v);
        gradient[i + 1] = problem->scale * 200 * u;
    }
    return problem->scale * sum;
}

static bool record_step(void *context, const double *w, double value) {
    RosenbrockProblem *problem = context;
    memcpy(problem->points[problem->step_count], w, sizeof problem->points[0]);
    problem->values[problem->step_count++] = value;
    return problem->step_count != problem->stop_step_count;
}

static Objective get_objective(RosenbrockProblem *problem) {
    return (Objective){
        .size = SIZE, .evaluate = evaluate_rosenbrock, .observe = record_step, .context = problem};
}

static void draw_initial_point(uint64_t seed, double *w) {
    Random random = random_create_stream(seed, STREAM_PARAMETERS);
    for (int i = 0; i < SIZE; i++)
        w[i] = random_draw_uniform(&random, -1, 1);
}

// Calls the optimiser `call_count` times with one state, from the initial point of seed 3.
static void run_optimiser(OptimiserMethod method, RosenbrockProblem *problem, int call_count, double *w) {
    Arena arena = {};
    Objective objective = get_objective(problem);
    LbfgsState lbfgs = lbfgs_create_state(&arena, SIZE, MAX_STEPS, HISTORY_LENGTH,
                                          method == METHOD_FLOAT_LBFGS ? PAIRS_IN_FLOAT : PAIRS_IN_DOUBLE);
    BroydenState broyden = broyden_create_state(&arena, SIZE, MAX_STEPS);
    AdamState adam =
        adam_create_state(&arena, SIZE, (AdamSpec){.step_count = 100, .rate = 1e-2, .final_rate = 1e-4});
    draw_initial_point(3, w);
    for (int k = 0; k < call_count; k++)
        if (method == METHOD_LBFGS || method == METHOD_FLOAT_LBFGS)
            lbfgs_minimise(&lbfgs, &objective, w);
        else if (method == METHOD_BROYDEN)
            broyden_minimise(&broyden, &objective, w);
        else
            adam_minimise(&adam, &objective, w);
    arena_free(&arena);
}

static double compute_dot(const double *a, const double *b) {
    double sum = 0;
    for (int i = 0; i < SIZE; i++)
        sum += a[i] * b[i];
    return sum;
}

// Training losses are near 1e-8, so no tolerance may be absolute, and trial steps often give NaN.
TEST(test_quasi_newton_converges_at_any_scale_and_near_nan) {
    static const double scales[] = {1, 1e-9, 1}, bounds[] = {INFINITY, INFINITY, 1.1};
    for (OptimiserMethod method = METHOD_LBFGS; method <= METHOD_BROYDEN; method++)
        for (int k = 0; k < 3; k++) {
            RosenbrockProblem problem = {.scale = scales[k], .domain_bound = bounds[k]};
            double w[SIZE];
            run_optimiser(method, &problem, 1, w);
            for (int i = 0; i < SIZE; i++)
                assert_near(w[i], 1, 1e-7);
            for (size_t step = 1; step < problem.step_count; step++)
                assert_true(problem.values[step] < problem.values[step - 1]);
            assert_memory_equal(w, problem.points[problem.step_count - 1], sizeof w);
        }
}

TEST(test_observer_stops_optimiser) {
    for (OptimiserMethod method = 0; method < METHOD_COUNT; method++) {
        RosenbrockProblem problem = {.scale = 1, .domain_bound = INFINITY, .stop_step_count = 3};
        double w[SIZE];
        run_optimiser(method, &problem, 1, w);
        assert_int_equal(problem.step_count, 3);
    }
}

TEST(test_stopped_optimiser_resumes_with_identical_bits) {
    for (OptimiserMethod method = 0; method < METHOD_COUNT; method++) {
        RosenbrockProblem uninterrupted = {.scale = 1, .domain_bound = INFINITY};
        RosenbrockProblem resumed = {.scale = 1, .domain_bound = INFINITY, .stop_step_count = 20};
        double actual[SIZE], expected[SIZE];
        run_optimiser(method, &uninterrupted, 1, expected);
        run_optimiser(method, &resumed, 2, actual);
        assert_memory_equal(actual, expected, sizeof actual);
        // Adam observes before each step, so it observes the point of the interruption twice.
        size_t repeat_count = method == METHOD_ADAM;
        assert_int_equal(resumed.step_count, uninterrupted.step_count + repeat_count);
        assert_memory_equal(resumed.points[25 + repeat_count], uninterrupted.points[25], sizeof actual);
    }
}

TEST(test_line_search_satisfies_strong_wolfe_conditions) {
    RosenbrockProblem problem = {.scale = 1, .domain_bound = 3};
    Objective objective = get_objective(&problem);
    double origin[SIZE], direction[SIZE], w[SIZE], gradient[SIZE];
    LineSearch search = {
        .objective = &objective, .origin = origin, .direction = direction, .w = w, .gradient = gradient};
    for (uint64_t seed = 0; seed < 20; seed++)
        for (int exponent = -9; exponent <= 3; exponent++) {
            draw_initial_point(seed, origin);
            double initial_value = evaluate_rosenbrock(&problem, origin, gradient);
            for (int i = 0; i < SIZE; i++)
                direction[i] = -gradient[i];
            double derivative = compute_dot(gradient, direction);
            LineSearchTrial at_origin = {.value = initial_value, .directional_derivative = derivative},
                            accepted;
            assert_true(line_search_find_step(&search, at_origin, pow(10, exponent), &accepted));
            for (int i = 0; i < SIZE; i++)
                assert_near(w[i], origin[i] + accepted.length * direction[i], 1e-14);
            assert_less_equal(evaluate_rosenbrock(&problem, w, gradient),
                              initial_value + 1e-4 * accepted.length * derivative);
            assert_less_equal(fabs(compute_dot(gradient, direction)), -0.9 * derivative);
        }
}

// Applies Al-Baali's update to the explicit matrix `inverse`.
static void apply_reference_update(double inverse[SIZE][SIZE], const double *s, const double *y, double b) {
    double hy[SIZE];
    for (int i = 0; i < SIZE; i++)
        hy[i] = compute_dot(inverse[i], y);
    double sy = compute_dot(s, y), yhy = compute_dot(y, hy), h = yhy / sy, a = fmax(b * h - 1, 1e-12);
    double rho_minus = fmin(1, h * (1 - sqrt(a / (1 + a))));
    double theta = fmax((rho_minus - 1) / a, fmin(1 / rho_minus, (1 - b) / b)), sigma = 1 + theta * a;
    double rho_plus = fmin(1, 1 / b), sigma_root = pow(fabs(sigma), 1.0 / (1 - SIZE));
    double tau = theta <= 0 ? fmin(rho_plus * sigma_root, sigma) : rho_plus * fmin(sigma_root, 1 / theta);
    for (int i = 0; i < SIZE; i++)
        for (int j = 0; j < SIZE; j++) {
            double vv = (s[i] / sy - hy[i] / yhy) * (s[j] / sy - hy[j] / yhy);
            inverse[i][j] = (inverse[i][j] - hy[i] * hy[j] / yhy + (1 - theta) / sigma * yhy * vv) / tau +
                            s[i] * s[j] / sy;
        }
}

// In 40 steps the pending updates are flushed once. At the small scale the identity underestimates the
// inverse Hessian, so the line search extrapolates.
TEST(test_broyden_steps_match_explicit_update) {
    static const double scales[] = {1, 1e-4};
    for (int k = 0; k < 2; k++) {
        RosenbrockProblem problem = {.scale = scales[k], .domain_bound = INFINITY, .stop_step_count = 40};
        double w[SIZE], inverse[SIZE][SIZE] = {}, gradient[SIZE], s[SIZE], y[SIZE], direction[SIZE];
        run_optimiser(METHOD_BROYDEN, &problem, 1, w);
        assert_int_equal(problem.step_count, 40);
        draw_initial_point(3, w);
        for (int i = 0; i < SIZE; i++)
            inverse[i][i] = 1;
        for (size_t step = 0; step < problem.step_count; step++) {
            evaluate_rosenbrock(&problem, w, gradient);
            evaluate_rosenbrock(&problem, problem.points[step], y);
            for (int i = 0; i < SIZE; i++) {
                direction[i] = -compute_dot(inverse[i], gradient);
                s[i] = problem.points[step][i] - w[i];
                y[i] -= gradient[i];
            }
            double length = compute_dot(s, direction) / compute_dot(direction, direction);
            for (int i = 0; i < SIZE; i++)
                assert_near(s[i], length * direction[i], 1e-6 * sqrt(compute_dot(s, s)));
            double b = -length * compute_dot(s, gradient) / compute_dot(s, y);
            apply_reference_update(inverse, s, y, b);
            memcpy(w, problem.points[step], sizeof w);
        }
    }
}

// The bound is active only if theta > 1, which occurs when b h exceeds about 1 / DBL_EPSILON.
TEST(test_broyden_scaling_bounds_tau_times_theta_by_one) {
    double max_theta = 0;
    for (int b_exponent = -6; b_exponent <= 6; b_exponent++)
        for (int bh_exponent = 0; bh_exponent <= 20; bh_exponent++) {
            double b = pow(10, b_exponent), h = pow(10, bh_exponent - b_exponent);
            BroydenScaling scaling = broyden_compute_scaling(b, h, SIZE);
            assert_less_equal(scaling.tau * scaling.theta, 1 + 1e-15);
            max_theta = fmax(max_theta, scaling.theta);
        }
    assert_true(max_theta > 1);
}

static void expand_inverse_hessian(const BroydenState *broyden, double inverse[SIZE][SIZE]) {
    for (int i = 0; i < SIZE; i++)
        for (int j = 0; j <= i; j++) {
            double sum = broyden->dense[j * SIZE + i];
            for (int k = 0; k < BROYDEN_MAX_PENDING_COLUMNS; k++) {
                int sign = (k < broyden->added_count) -
                           (k >= BROYDEN_MAX_PENDING_COLUMNS - broyden->subtracted_count);
                sum += sign * broyden->pending[k * SIZE + i] * broyden->pending[k * SIZE + j];
            }
            inverse[i][j] = inverse[j][i] = broyden->scale * sum;
        }
}

// Gaussian elimination of a symmetric matrix has positive pivots exactly if it is positive definite. The
// elimination overwrites `matrix`.
static void assert_positive_definite(double matrix[SIZE][SIZE]) {
    for (int k = 0; k < SIZE; k++) {
        assert_true(matrix[k][k] > 0);
        for (int i = k + 1; i < SIZE; i++)
            for (int j = k + 1; j < SIZE; j++)
                matrix[i][j] -= matrix[i][k] * matrix[k][j] / matrix[k][k];
    }
}

// At the smallest scale, self-scaling grows the matrix so much that the flush multiplies it into `dense`.
TEST(test_broyden_inverse_hessian_satisfies_secant_equation_and_is_positive_definite) {
    static const double scales[] = {1, 1e-4, 1e-8};
    for (int k = 0; k < 3; k++) {
        Arena arena = {};
        RosenbrockProblem problem = {.scale = scales[k], .domain_bound = INFINITY};
        Objective objective = get_objective(&problem);
        BroydenState broyden = broyden_create_state(&arena, SIZE, MAX_STEPS);
        double w[SIZE], s[SIZE] = {}, y[SIZE] = {}, inverse[SIZE][SIZE];
        draw_initial_point(3, w);
        // Each call updates the inverse Hessian with the previous call's `s` and `y`, and takes one step.
        for (problem.stop_step_count = 1; problem.stop_step_count <= 40; problem.stop_step_count++) {
            broyden_minimise(&broyden, &objective, w);
            assert_int_equal(problem.step_count, problem.stop_step_count);
            expand_inverse_hessian(&broyden, inverse);
            for (int i = 0; i < SIZE; i++)
                assert_near(compute_dot(inverse[i], y), s[i], 1e-8 * sqrt(compute_dot(s, s)));
            assert_positive_definite(inverse);
            memcpy(s, broyden.iteration.last_step.s, sizeof s);
            memcpy(y, broyden.iteration.last_step.y, sizeof y);
        }
        arena_free(&arena);
    }
}

// The sizes cover the blocks of partial sums and their remainder. Small integers make every sum exact.
TEST(test_float_pair_kernels_match_scalar_sums) {
    constexpr int MAX_SIZE = 70;
    for (Backend backend = 0; backend < BACKEND_COUNT; backend++)
        for (int size = 1; size <= MAX_SIZE && backend_is_available(backend); size++) {
            const PairOps *ops = BACKEND_SELECT(float_pair_ops, backend);
            double a[MAX_SIZE], x[MAX_SIZE], expected = 0;
            float stored[MAX_SIZE];
            for (int i = 0; i < size; i++) {
                a[i] = i + 1;
                x[i] = 0x1p30 + i; // A float cannot hold it.
                expected += a[i] * x[i];
            }
            ops->store_vector(size, a, stored);
            assert_near(ops->compute_dot(size, stored, x), expected, 0);
            ops->add_multiple(size, -2, stored, x);
            for (int i = 0; i < size; i++)
                assert_near(x[i], 0x1p30 - i - 2, 0);
        }
}

TEST(test_broyden_keeps_inverse_hessian_when_objective_changes) {
    Arena arena = {};
    RosenbrockProblem problem = {.scale = 1, .domain_bound = INFINITY, .stop_step_count = 20};
    Objective objective = get_objective(&problem);
    BroydenState broyden = broyden_create_state(&arena, SIZE, MAX_STEPS);
    double w[SIZE], gradient[SIZE], expected[SIZE][SIZE], actual[SIZE][SIZE];
    draw_initial_point(3, w);
    broyden_minimise(&broyden, &objective, w);
    expand_inverse_hessian(&broyden, expected);

    problem.scale = 3;
    problem.stop_step_count++;
    evaluate_rosenbrock(&problem, w, gradient);
    broyden_discard_last_step(&broyden);
    broyden_minimise(&broyden, &objective, w);
    expand_inverse_hessian(&broyden, actual);
    assert_memory_equal(actual, expected, sizeof actual);
    for (int i = 0; i < SIZE; i++)
        assert_near(broyden.iteration.direction[i], -compute_dot(expected[i], gradient), 1e-10);
    arena_free(&arena);
}

// Runs Algorithm 1 of Kingma and Ba with its default constants. Returns the number of clipped gradients.
static size_t run_reference_adam(RosenbrockProblem *problem, AdamSpec spec, double *w) {
    double m[SIZE] = {}, v[SIZE] = {}, gradient[SIZE], rate = spec.rate;
    size_t clipped_count = 0;
    for (size_t t = 1; t <= spec.step_count; t++) {
        evaluate_rosenbrock(problem, w, gradient);
        double norm = sqrt(compute_dot(gradient, gradient));
        bool is_clipped = spec.clip > 0 && norm > spec.clip;
        clipped_count += is_clipped;
        for (int i = 0; i < SIZE; i++) {
            double g = is_clipped ? gradient[i] / norm * spec.clip : gradient[i];
            m[i] = 0.9 * m[i] + 0.1 * g;
            v[i] = 0.999 * v[i] + 0.001 * g * g;
            double m_hat = m[i] / (1 - pow(0.9, (double)t)), v_hat = v[i] / (1 - pow(0.999, (double)t));
            w[i] -= rate * m_hat / (sqrt(v_hat) + 1e-8);
        }
        rate *= pow(spec.final_rate / spec.rate, 1 / (double)spec.step_count);
    }
    return clipped_count;
}

// The gradient must vary: under a constant one, the step is independent of the decay rates and of clipping.
TEST(test_adam_matches_reference_with_and_without_clipping) {
    static const double clips[] = {0, 50};
    for (int k = 0; k < 2; k++) {
        Arena arena = {};
        RosenbrockProblem problem = {.scale = 1, .domain_bound = INFINITY};
        Objective objective = get_objective(&problem);
        AdamSpec spec = {.step_count = 100, .rate = 5e-2, .final_rate = 5e-3, .clip = clips[k]};
        AdamState adam = adam_create_state(&arena, SIZE, spec);
        double actual[SIZE], expected[SIZE];
        draw_initial_point(3, actual);
        draw_initial_point(3, expected);
        adam_minimise(&adam, &objective, actual);
        size_t clipped_count = run_reference_adam(&problem, spec, expected);
        assert_true(spec.clip == 0 || (clipped_count > 0 && clipped_count < spec.step_count));
        for (int i = 0; i < SIZE; i++)
            assert_near(actual[i], expected[i], 1e-11);
        arena_free(&arena);
    }
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_quasi_newton_converges_at_any_scale_and_near_nan),
        cmocka_unit_test(test_observer_stops_optimiser),
        cmocka_unit_test(test_stopped_optimiser_resumes_with_identical_bits),
        cmocka_unit_test(test_line_search_satisfies_strong_wolfe_conditions),
        cmocka_unit_test(test_broyden_steps_match_explicit_update),
        cmocka_unit_test(test_broyden_scaling_bounds_tau_times_theta_by_one),
        cmocka_unit_test(test_broyden_inverse_hessian_satisfies_secant_equation_and_is_positive_definite),
        cmocka_unit_test(test_float_pair_kernels_match_scalar_sums),
        cmocka_unit_test(test_broyden_keeps_inverse_hessian_when_objective_changes),
        cmocka_unit_test(test_adam_matches_reference_with_and_without_clipping),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
