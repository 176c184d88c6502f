#include "symbolic/regression.h"

#include "base/finite.h"
#include "base/statistics.h"
#include "kernels/blas_lock.h"
#include "symbolic/misfit.h"
#include "symbolic/pair_residuals.h"
#include "symbolic/selection.h"

#include <cblas.h>
#include <lapacke.h>
#include <math.h>
#include <string.h>

static constexpr int MAX_SUBSTEPS = 16;
static constexpr int MAX_ITERATIONS = 30;
static constexpr int MAX_STEP_HALVINGS = 10;
static constexpr int MAX_ESTIMATE_HALVINGS = 60;
static constexpr int MAX_SELECTION_ROUNDS = 3;
static constexpr double MIN_DECREASE = 0.01; // of the sum of squares, in an iteration that is not the last
static constexpr double RANK_TOLERANCE = 1e-11;
static constexpr double SELECTION_RANK_TOLERANCE = 1e-20;
static constexpr double RESOLUTION = 1e-20; // This relative sum of squares counts as 0.
static constexpr double EXACT_FACTOR = 100; // on the resolution
// With fewer degrees of freedom, a residual shows nothing about the library.
static constexpr size_t MIN_DEGREES_OF_FREEDOM = 8;
// Coordinates are reweighted if their RMS residuals differ by more than the first ratio, up to the second.
static constexpr double MIN_NOISE_RATIO = 2;
static constexpr double MAX_NOISE_RATIO = 1e4;

typedef struct {
    const RegressionProblem *problem;
    PairResiduals residuals;
    size_t term_count, value_count; // `value_count` is the number of residuals.
    const Program **terms;          // [term_count]
    bool *is_active;                // [term_count]
    double max_time;
    int substep_count;
    // These describe the current coefficients. The trial arrays are scratch.
    double *coefficients, *images, sum_of_squares;
    double *trial_coefficients, *trial_images;
} Regression;

static double compute_resolution(const Regression *self) {
    return RESOLUTION * pair_residuals_sum_squares(&self->residuals, self->problem->y, self->problem->x);
}

static void set_substep_count(Regression *self, int count) {
    self->substep_count = count;
    self->residuals.max_step = self->max_time / count;
}

// Makes the trial coefficients current if their sum of squares is below `limit`.
static bool try_coefficients(Regression *self, double limit) {
    pair_residuals_predict(&self->residuals, self->trial_coefficients, self->trial_images);
    double sum = pair_residuals_sum_squares(&self->residuals, self->problem->y, self->trial_images);
    if (!(sum < limit))
        return false;
    memcpy(self->coefficients, self->trial_coefficients, self->term_count * sizeof(double));
    memcpy(self->images, self->trial_images, self->value_count * sizeof(double));
    self->sum_of_squares = sum;
    return true;
}

// Halves the trial coefficients until every pair can be integrated, and makes them current.
static void accept_integrable_coefficients(Regression *self) {
    for (int halving = 1; !try_coefficients(self, INFINITY) && halving <= MAX_ESTIMATE_HALVINGS; halving++)
        for (size_t k = 0; k < self->term_count; k++)
            self->trial_coefficients[k] =
                halving < MAX_ESTIMATE_HALVINGS ? self->trial_coefficients[k] / 2 : 0;
}

// Returns the least-squares solution of least norm, in unit columns. It is NaN if `system` is not finite.
static const double *solve_system(Arena *arena, TriangularSystem system) {
    int size = (int)system.size, count = size - 1, rank = 0;
    double *norms = ARENA_NEW(arena, double, system.size),
           *solution = system.values + system.size * (size_t)count;
    int *pivots = ARENA_NEW(arena, int, system.size);
    for (size_t k = 0; k + 1 < system.size; k++) {
        double *column = system.values + k * system.size;
        norms[k] = cblas_dnrm2(size, column, 1);
        norms[k] = norms[k] > 0 ? norms[k] : 1;
        for (size_t i = 0; i <= k; i++)
            column[i] /= norms[k];
    }
    blas_acquire_lock();
    bool ok = are_all_finite(system.values, system.size * system.size) &&
              LAPACKE_dgelsy(LAPACK_COL_MAJOR, count, count, 1, system.values, size, solution, size, pivots,
                             RANK_TOLERANCE, &rank) == 0;
    blas_release_lock();
    for (int k = 0; k < count; k++)
        solution[k] = ok ? solution[k] / norms[k] : NAN;
    return solution;
}

static bool estimate_coefficients(Regression *self, Error *error) {
    Arena scratch = {};
    TriangularSystem system =
        pair_residuals_linearise(&scratch, &self->residuals, nullptr, self->terms, self->term_count);
    size_t k = 0;
    while (k < self->term_count && isfinite(system.values[k * (system.size + 1)]))
        k++;
    if (k == self->term_count)
        memcpy(self->trial_coefficients, solve_system(&scratch, system), self->term_count * sizeof(double));
    arena_free(&scratch);
    if (k < self->term_count)
        return term_report_not_finite(&self->problem->library->terms[k], error);
    accept_integrable_coefficients(self);
    return true;
}

// Doubles the substeps while that changes the predictions by a relevant amount.
static void refine_substeps(Regression *self) {
    while (self->substep_count < MAX_SUBSTEPS) {
        PairResiduals refined = self->residuals;
        refined.max_step /= 2;
        pair_residuals_predict(&refined, self->coefficients, self->trial_images);
        double change = pair_residuals_sum_squares(&refined, self->images, self->trial_images);
        if (!isfinite(change) || change <= fmax(1e-4 * self->sum_of_squares, 1e-7 * compute_resolution(self)))
            return;
        set_substep_count(self, 2 * self->substep_count);
        memcpy(self->images, self->trial_images, self->value_count * sizeof(double));
        self->sum_of_squares = pair_residuals_sum_squares(&refined, self->problem->y, self->images);
    }
}

// Linearises in the active terms, followed by `extra_terms` [extra_count].
static TriangularSystem linearise_active_terms(Arena *arena, const Regression *self,
                                               const Program *const *extra_terms, size_t extra_count) {
    const Program **terms = ARENA_NEW(arena, const Program *, self->term_count + extra_count);
    size_t count = 0;
    for (size_t k = 0; k < self->term_count + extra_count; k++)
        if (k >= self->term_count || self->is_active[k])
            terms[count++] = k < self->term_count ? self->terms[k] : extra_terms[k - self->term_count];
    return pair_residuals_linearise(arena, &self->residuals, self->coefficients, terms, count);
}

// Takes a Gauss-Newton step in the active terms, halved until it lowers the sum of squares.
static void take_step(Regression *self) {
    Arena scratch = {};
    const double *step = solve_system(&scratch, linearise_active_terms(&scratch, self, nullptr, 0));
    for (int halving = 0; halving < MAX_STEP_HALVINGS; halving++) {
        for (size_t k = 0, index = 0; k < self->term_count; k++)
            self->trial_coefficients[k] =
                self->is_active[k] ? self->coefficients[k] + ldexp(step[index++], -halving) : 0;
        if (try_coefficients(self, self->sum_of_squares))
            break;
    }
    arena_free(&scratch);
}

// The iteration also stops once the sum of squares is at most `sufficient_sum`.
static void run_gauss_newton(Regression *self, double sufficient_sum) {
    for (int iteration = 0; iteration < MAX_ITERATIONS && !is_stopped(self->problem->stop); iteration++) {
        refine_substeps(self);
        double previous = self->sum_of_squares;
        if (previous <= sufficient_sum)
            return;
        take_step(self);
        if (self->sum_of_squares >= (1 - MIN_DECREASE) * previous)
            return;
    }
}

// The selection assumes that all residuals have the same variance, but noise need not follow the scales.
// Returns whether the weights have changed.
static bool equalise_noise(Regression *self) {
    Arena scratch = {};
    size_t dimension = self->residuals.dimension;
    double *sums = ARENA_NEW(&scratch, double, dimension), min_sum = INFINITY, max_sum = 0;
    for (size_t i = 0; i < dimension; i++) {
        for (size_t k = i; k < self->value_count; k += dimension)
            sums[i] += pow(self->residuals.weights[i] * (self->problem->y[k] - self->images[k]), 2);
        min_sum = fmin(min_sum, sums[i]);
        max_sum = fmax(max_sum, sums[i]);
    }
    bool should_reweight = max_sum > pow(MIN_NOISE_RATIO, 2) * min_sum &&
                           self->problem->count >= self->term_count &&
                           self->sum_of_squares > EXACT_FACTOR * compute_resolution(self);
    for (size_t i = 0; i < dimension && should_reweight; i++)
        self->residuals.weights[i] *= fmin(sqrt(max_sum / sums[i]), MAX_NOISE_RATIO);
    self->sum_of_squares = pair_residuals_sum_squares(&self->residuals, self->problem->y, self->images);
    arena_free(&scratch);
    return should_reweight;
}

// Sets the trial coefficients and the active terms. Returns whether those terms have changed.
static bool select_terms(Regression *self) {
    Arena scratch = {};
    size_t count = self->term_count;
    TriangularSystem system =
        pair_residuals_linearise(&scratch, &self->residuals, self->coefficients, self->terms, count);
    double *target = system.values + count * system.size, *penalties = ARENA_NEW(&scratch, double, count);
    double variance = self->sum_of_squares / fmax((double)self->value_count - (double)count, 1);
    double penalty = fmax(TERM_SIGNIFICANCE * variance, compute_resolution(self));
    for (size_t k = 0; k < count; k++) {
        penalties[k] = penalty;
        for (size_t i = 0; i <= k; i++)
            target[i] += system.values[k * system.size + i] * self->coefficients[k];
    }
    memcpy(self->trial_coefficients, self->coefficients, count * sizeof(double));
    selection_choose_terms(&(SelectionProblem){.count = count,
                                               .matrix = system.values,
                                               .column_stride = system.size,
                                               .target = target,
                                               .penalties = penalties,
                                               .rank_tolerance = SELECTION_RANK_TOLERANCE,
                                               .stop = self->problem->stop},
                           self->trial_coefficients);
    arena_free(&scratch);
    bool has_changed = false;
    for (size_t k = 0; k < count; k++) {
        has_changed |= self->is_active[k] != (self->trial_coefficients[k] != 0);
        self->is_active[k] = self->trial_coefficients[k] != 0;
    }
    return has_changed;
}

// Returns the F statistic of `probe_count` probes on the residual, which is near 1 for noise.
static double compute_probe_statistic(const Regression *self, size_t probe_count, size_t free_count) {
    Arena scratch = {};
    const RegressionProblem *problem = self->problem;
    size_t dimension = self->residuals.dimension;
    double *deviations = ARENA_NEW(&scratch, double, dimension);
    for (size_t i = 0; i < dimension; i++) {
        deviations[i] = statistics_compute_standard_deviation(problem->x + i, problem->count, dimension);
        deviations[i] =
            deviations[i] > RANK_TOLERANCE * problem->scales[i] ? deviations[i] : problem->scales[i];
    }
    TermLibrary probes = misfit_create_probes(&scratch, &problem->library->spec, deviations);
    TriangularSystem system =
        linearise_active_terms(&scratch, self, field_compile_terms(&scratch, &probes), probe_count);
    const double *unexplained = system.values + system.size * system.size - 1;
    double explained = cblas_dnrm2((int)probe_count, unexplained - probe_count, 1);
    double statistic =
        pow(explained / *unexplained, 2) * (double)(free_count - probe_count) / (double)probe_count;
    arena_free(&scratch);
    return statistic;
}

static FormulaFit classify_fit(const Regression *self) {
    size_t active_count = 0;
    for (size_t k = 0; k < self->term_count; k++)
        active_count += self->is_active[k];
    if (self->value_count < active_count + MIN_DEGREES_OF_FREEDOM)
        return FORMULA_FIT_APPROXIMATE;
    if (self->sum_of_squares <= EXACT_FACTOR * compute_resolution(self))
        return FORMULA_FIT_EXACT;
    size_t free_count = self->value_count - active_count;
    size_t probe_count = free_count / 2 < MISFIT_PROBE_COUNT ? free_count / 2 : MISFIT_PROBE_COUNT;
    return compute_probe_statistic(self, probe_count, free_count) < MAX_NOISE_STATISTIC
               ? FORMULA_FIT_NOISE
               : FORMULA_FIT_APPROXIMATE;
}

static Regression create_regression(Arena *arena, const RegressionProblem *problem) {
    size_t term_count = problem->library->count, dimension = 2 * (size_t)problem->library->spec.n;
    size_t value_count = problem->count * dimension;
    Regression self = {.problem = problem,
                       .residuals = {.problem = problem,
                                     .dimension = dimension,
                                     .weights = ARENA_NEW(arena, double, dimension)},
                       .term_count = term_count,
                       .value_count = value_count,
                       .terms = field_compile_terms(arena, problem->library),
                       .is_active = ARENA_NEW(arena, bool, term_count),
                       .coefficients = ARENA_NEW(arena, double, term_count),
                       .images = ARENA_NEW(arena, double, value_count),
                       .trial_coefficients = ARENA_NEW(arena, double, term_count),
                       .trial_images = ARENA_NEW(arena, double, value_count)};
    for (size_t i = 0; i < dimension; i++)
        self.residuals.weights[i] = 1 / problem->scales[i];
    for (size_t k = 0; k < term_count; k++)
        self.is_active[k] = true;
    for (size_t k = 0; k < problem->count; k++)
        self.max_time = fmax(self.max_time, fabs(problem->t[k]));
    set_substep_count(&self, 1);
    return self;
}

bool regression_fit_pairs(Arena *arena, const RegressionProblem *problem, RegressionResult *result,
                          Error *error) {
    Regression self = create_regression(arena, problem);
    if (!estimate_coefficients(&self, error))
        return false;
    run_gauss_newton(&self, compute_resolution(&self));
    if (equalise_noise(&self))
        run_gauss_newton(&self, compute_resolution(&self));
    bool is_refitted = false;
    for (int round = 0; round < MAX_SELECTION_ROUNDS && !is_stopped(problem->stop); round++) {
        if (!select_terms(&self) && is_refitted)
            break;
        accept_integrable_coefficients(&self);
        run_gauss_newton(&self, 0);
        is_refitted = true;
    }
    *result = (RegressionResult){
        .coefficients = self.coefficients, .max_step = self.residuals.max_step, .fit = classify_fit(&self)};
    return true;
}

double regression_estimate_flops(const TermLibrarySpec *spec, double pair_count) {
    constexpr double LINEARISATION_COUNT = 8;
    constexpr double FLOPS_PER_SENSITIVITY = 1e4; // for one coordinate, pair and term
    double term_count = term_library_count_terms(spec);
    return LINEARISATION_COUNT * term_count *
           (2 * spec->n * pair_count * (FLOPS_PER_SENSITIVITY + 4 * term_count) +
            10 * term_count * term_count);
}
