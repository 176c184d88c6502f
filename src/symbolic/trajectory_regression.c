#include "symbolic/trajectory_regression.h"

#include "base/strings.h"
#include "kernels/blas_lock.h"
#include "symbolic/equations.h"
#include "symbolic/field.h"
#include "symbolic/misfit.h"
#include "symbolic/selection.h"

#include <cblas.h>
#include <lapacke.h>
#include <math.h>
#include <string.h>

static constexpr size_t MAX_SAMPLED_ROWS = 2000;
static constexpr size_t MAX_DENSE_SEGMENT_LENGTH = 32; // of the first fit, which has all terms
static constexpr int MAX_SELECTION_ROUNDS = 6;
// If the residuals show that the library lacks the system, each round must multiply the noise by at most
// this.
static constexpr double MAX_MISFIT_NOISE_RATIO = 0.9;
// These are squared norms of unit columns, and exceed the rounding errors of the normal equations.
static constexpr double CHOLESKY_TOLERANCE = 1e-11;
static constexpr double SELECTION_RANK_TOLERANCE = 1e-14;
// These fractions of a penalty make the simpler of two equivalent terms win, and that of the Hamiltonian.
static constexpr double DEGREE_PENALTY = 0.01;
static constexpr double FORCE_PENALTY = 0.05;
// The error of a Runge-Kutta step must stay far below the noise, or terms would be kept to correct it.
static constexpr double STEP_FACTOR = 0.5;
// A mass is 1 unless that adds this many residual variances to the sum of squares.
static constexpr double MASS_SIGNIFICANCE = 10;
static constexpr double PINNED_PRECISION = 1e30;
// The probes cannot detect a fit that has missed the motion altogether. Its residuals exceed one of these.
static constexpr double MAX_NOISE = 0.5;
static constexpr double MAX_NOISE_CORRELATION_LENGTH = 3;
static constexpr double MAX_CLEAN_NOISE = 2e-6;
static constexpr double EXACT_MAX_STEP = 0.002;

typedef struct {
    const TrajectoryProblem *problem;
    size_t count; // of terms; the probes follow them in `library` and the arrays
    TermLibrary library;
    double *factors, *weights; // See symbolic/equations.h.
    bool *is_active;
    bool has_selected;     // Until then, all terms are active.
    ShootingModel *result; // It has the noise and the steps of the latest fit.
    double *states;        // [row, 2n]: those of the latest fit
} TrajectoryRegression;

// Some of the terms, with their equations.
typedef struct {
    TermLibrary library;
    size_t *indices; // [library.count]
    ShootingModel *model;
} Subset;

// Sets `values` to the state and the covariates of `row`, in the user's units.
static void restore_row(const TrajectoryProblem *problem, size_t row, double *values) {
    for (size_t j = 1; j < series_get_width(&problem->series->shape); j++)
        values[j - 1] =
            problem->units->centres[j] + problem->units->scales[j] * series_get_row(problem->series, row)[j];
}

// Sets the factors with which each term's standardised velocity has the RMS 1.
static bool compute_factors(Arena *arena, TrajectoryRegression *self, Error *error) {
    const TrajectoryProblem *problem = self->problem;
    size_t total_count = problem->series->row_count, dimension = 2 * (size_t)self->library.spec.n;
    size_t row_count = total_count < MAX_SAMPLED_ROWS ? total_count : MAX_SAMPLED_ROWS;
    size_t width = series_get_width(&problem->series->shape) - 1;
    double *rows = arena_allocate(arena, row_count * width, sizeof(double));
    double *velocities = arena_allocate(arena, row_count * dimension, sizeof(double));
    for (size_t k = 0; k < row_count; k++)
        restore_row(problem, k * total_count / row_count, rows + k * width);
    const Program **programs = field_compile_terms(arena, &self->library);
    for (size_t k = 0; k < self->library.count; k++) {
        program_map(programs[k], rows, row_count, velocities);
        for (size_t i = 0; i < row_count * dimension; i++)
            velocities[i] /= problem->units->scales[1 + i % dimension];
        double size = problem->units->scales[0] * cblas_dnrm2((int)(row_count * dimension), velocities, 1) /
                      sqrt((double)row_count);
        if (!isfinite(size))
            return term_report_not_finite(&self->library.terms[k], error);
        self->factors[k] = size > 0 ? 1 / size : 1;
    }
    return true;
}

// The subset has the active terms, and all from `first_index` to `end_index`.
static Subset create_subset(Arena *arena, const TrajectoryRegression *self, size_t first_index,
                            size_t end_index) {
    size_t capacity = self->library.count;
    Subset subset = {.library = {.spec = self->library.spec, .terms = ARENA_NEW(arena, Term, capacity)},
                     .indices = ARENA_NEW(arena, size_t, capacity)};
    double *factors = ARENA_NEW(arena, double, capacity);
    for (size_t k = 0; k < capacity; k++)
        if (self->is_active[k] || (k >= first_index && k < end_index)) {
            factors[subset.library.count] = self->factors[k];
            subset.indices[subset.library.count] = k;
            subset.library.terms[subset.library.count++] = self->library.terms[k];
        }
    SymbolicEquationsSpec spec = {
        .library = &subset.library, .units = self->problem->units, .factors = factors};
    Equations *equations =
        BACKEND_SELECT(symbolic_equations_factory, backend_get_selected())->create_equations(arena, &spec);
    subset.model = shooting_model_create(arena, equations, self->library.spec.n);
    for (size_t k = 0; k < subset.library.count; k++)
        subset.model->weights[k] = self->weights[subset.indices[k]];
    return subset;
}

static void copy_noise_and_steps(ShootingModel *destination, const ShootingModel *source) {
    memcpy(destination->noise, source->noise, sizeof source->noise);
    destination->correlation_length = source->correlation_length;
    destination->max_step = source->max_step;
    destination->segment_duration = source->segment_duration;
}

static double find_min_noise(const TrajectoryRegression *self, const ShootingModel *model) {
    double noise = INFINITY;
    for (int i = 0; i < self->problem->series->shape.output_count; i++)
        noise = fmin(noise, model->noise[i]);
    return noise;
}

// Returns the variance of weight `index`, or NaN if `system` is singular.
static double compute_variance(Arena *arena, const ReducedSystem *system, size_t count, size_t index) {
    double *matrix = arena_copy(arena, system->matrix, count * count, sizeof(double));
    double *column = ARENA_NEW(arena, double, count);
    column[index] = 1;
    blas_acquire_lock();
    int status =
        LAPACKE_dposv_work(LAPACK_COL_MAJOR, 'U', (int)count, 1, matrix, (int)count, column, (int)count);
    blas_release_lock();
    return status == 0 ? column[index] : NAN;
}

// A recorded p is often the velocity itself. An estimate of its unit mass would only add error, so this pins
// each coefficient of p_i^2 that is consistent with 1/2. Returns whether there is one.
static bool pin_unit_masses(Arena *arena, const TrajectoryRegression *self, const Subset *subset,
                            Solver *solver) {
    ShootingModel *model = subset->model;
    ReducedSystem system;
    bool has_pinned = false;
    if (!solver_compute_reduced_system(solver, &system))
        return false;
    for (int i = 1; i <= model->n; i++) {
        const char *kinetic_term = arena_printf(arena, "p%d^2", i);
        for (size_t k = 0; k < subset->library.count; k++) {
            const Term *term = &subset->library.terms[k];
            if (term->role != TERM_HAMILTONIAN || !string_equals(term->text, kinetic_term))
                continue;
            double weight = 0.5 / self->factors[subset->indices[k]];
            double variance =
                model->correlation_length * compute_variance(arena, &system, subset->library.count, k);
            if (!(pow(model->weights[k] - weight, 2) < MASS_SIGNIFICANCE * variance))
                continue;
            model->weights[k] = weight;
            model->priors[k] = (WeightPrior){.mean = weight, .precision = PINNED_PRECISION};
            has_pinned = true;
        }
    }
    return has_pinned;
}

// Fits the active terms. At least one is included, since the solver needs a weight.
static void fit_active_terms(TrajectoryRegression *self) {
    bool is_dense = !self->has_selected;
    Arena scratch = {};
    Subset subset = create_subset(&scratch, self, 0, memchr(self->is_active, true, self->count) ? 0 : 1);
    ShootingModel *model = subset.model;
    ShootingSpec spec = self->problem->shooting;
    if (is_dense && spec.max_segment_length > MAX_DENSE_SEGMENT_LENGTH)
        spec.max_segment_length = MAX_DENSE_SEGMENT_LENGTH;
    Solver *solver = shooting_fit(&scratch, model, self->problem->series, &spec);
    model->max_step = fmin(model->max_step, STEP_FACTOR * pow(find_min_noise(self, model), 0.25));
    solver_minimise(solver, SOLVER_FIXED_PRIORS, spec.iteration_count);
    solver_estimate_correlation(solver);
    if (!is_dense && pin_unit_masses(&scratch, self, &subset, solver))
        solver_minimise(solver, SOLVER_FIXED_PRIORS, spec.iteration_count);
    solver_compute_states(solver, self->states);
    for (size_t k = 0; k < subset.library.count; k++)
        self->weights[subset.indices[k]] = self->is_active[subset.indices[k]] ? model->weights[k] : 0;
    copy_noise_and_steps(self->result, model);
    arena_free(&scratch);
}

// Up to a constant, the cost at the current weights plus d is about |`matrix` d - `residual`|^2.
typedef struct {
    double *matrix;   // [count, count], column-major
    double *residual; // [count]
    size_t rank;      // The rows from this one on are 0.
} SquareRootSystem;

// Factorises the normal equations by Cholesky's method with pivoting, and overwrites them.
static SquareRootSystem factorise_system(Arena *arena, const ReducedSystem *system, size_t count) {
    SquareRootSystem root = {.matrix = arena_allocate(arena, count * count, sizeof(double)),
                             .residual = ARENA_NEW(arena, double, count)};
    double *norms = ARENA_NEW(arena, double, count), *work = ARENA_NEW(arena, double, 2 * count);
    int *pivots = ARENA_NEW(arena, int, count), size = (int)count, rank = 0;
    for (size_t k = 0; k < count; k++)
        norms[k] = system->matrix[k * (count + 1)] > 0 ? sqrt(system->matrix[k * (count + 1)]) : 1;
    for (size_t k = 0; k < count * count; k++)
        system->matrix[k] /= norms[k / count] * norms[k % count];
    blas_acquire_lock();
    LAPACKE_dpstrf_work(LAPACK_COL_MAJOR, 'U', size, system->matrix, size, pivots, &rank, CHOLESKY_TOLERANCE,
                        work);
    root.rank = (size_t)rank;
    for (size_t j = 0; j < count && rank > 0; j++) {
        size_t term = (size_t)pivots[j] - 1;
        for (size_t i = 0; i <= j && i < root.rank; i++)
            root.matrix[term * count + i] = system->matrix[j * count + i] * norms[term];
        root.residual[j] = j < root.rank ? -system->gradient[term] / norms[term] : 0;
    }
    cblas_dtrsv(CblasColMajor, CblasUpper, CblasTrans, CblasNonUnit, rank, system->matrix, size,
                root.residual, 1);
    blas_release_lock();
    return root;
}

// Linearises the latest fit in the terms of `subset`. The rank is 0 on failure.
static SquareRootSystem linearise_subset(Arena *arena, const TrajectoryRegression *self,
                                         const Subset *subset) {
    const Series *series = self->problem->series;
    size_t dimension = 2 * (size_t)series->shape.n;
    copy_noise_and_steps(subset->model, self->result);
    double length = ceil(self->result->segment_duration / series_compute_mean_step(series) - 0.01);
    SolverProblem problem = {.model = subset->model,
                             .series = series,
                             .segments = series_cut_segments(arena, series, (size_t)fmax(length, 2)),
                             .stop = self->problem->shooting.stop};
    problem.initial_states = arena_allocate(arena, problem.segments.count * dimension, sizeof(double));
    for (size_t k = 0; k < problem.segments.count; k++)
        memcpy(problem.initial_states + k * dimension,
               self->states + problem.segments.items[k].first_row * dimension, dimension * sizeof(double));
    ReducedSystem system;
    return solver_compute_reduced_system(solver_create(arena, &problem), &system)
               ? factorise_system(arena, &system, subset->library.count)
               : (SquareRootSystem){};
}

// Sets the active terms and their weights, and returns true, if other terms are better than the current ones.
static bool select_terms(TrajectoryRegression *self) {
    Arena scratch = {};
    size_t count = self->count;
    Subset all = create_subset(&scratch, self, 0, count);
    SquareRootSystem root = linearise_subset(&scratch, self, &all);
    double *penalties = ARENA_NEW(&scratch, double, count);
    double *weights = arena_copy(&scratch, self->weights, count, sizeof(double));
    for (size_t k = 0; k < count && root.rank > 0; k++) {
        const Term *term = &self->library.terms[k];
        penalties[k] = TERM_SIGNIFICANCE * self->result->correlation_length *
                       (1 + DEGREE_PENALTY * term->degree + FORCE_PENALTY * (term->role != TERM_HAMILTONIAN));
        cblas_daxpy((int)count, self->weights[k], root.matrix + k * count, 1, root.residual, 1);
    }
    if (root.rank > 0)
        selection_choose_terms(&(SelectionProblem){.count = count,
                                                   .matrix = root.matrix,
                                                   .column_stride = count,
                                                   .target = root.residual,
                                                   .penalties = penalties,
                                                   .rank_tolerance = SELECTION_RANK_TOLERANCE,
                                                   .stop = self->problem->shooting.stop},
                               weights);
    bool has_changed = false;
    for (size_t k = 0; k < count; k++)
        has_changed |= self->is_active[k] != (weights[k] != 0);
    for (size_t k = 0; k < count && has_changed; k++) {
        self->weights[k] = weights[k];
        self->is_active[k] = weights[k] != 0;
    }
    arena_free(&scratch);
    return has_changed;
}

// The residuals are in units of their noise, so the F statistic is the mean of what each probe explains.
static FormulaFit classify_fit(const TrajectoryRegression *self) {
    if (self->result->correlation_length > MAX_NOISE_CORRELATION_LENGTH ||
        find_min_noise(self, self->result) > MAX_NOISE)
        return FORMULA_FIT_APPROXIMATE;
    Arena scratch = {};
    Subset subset = create_subset(&scratch, self, self->count, self->library.count);
    SquareRootSystem root = linearise_subset(&scratch, self, &subset);
    double explained = pow(cblas_dnrm2((int)root.rank, root.residual, 1), 2);
    arena_free(&scratch);
    return root.rank > 0 && explained < MAX_NOISE_STATISTIC * MISFIT_PROBE_COUNT ? FORMULA_FIT_NOISE
                                                                                 : FORMULA_FIT_APPROXIMATE;
}

// The solver resolves no noise below about 1e-6. This therefore fits the active terms to pairs of rows, and
// keeps the result if it is exact. It needs the whole state, and no covariates.
static bool try_exact_fit(TrajectoryRegression *self) {
    const TrajectoryProblem *problem = self->problem;
    const Series *series = problem->series;
    size_t dimension = 2 * (size_t)series->shape.n, stride = series->row_count / MAX_SAMPLED_ROWS + 1,
           count = 0;
    if (self->library.spec.is_second_order || series_get_covariate_count(&series->shape) > 0 ||
        find_min_noise(self, self->result) > MAX_CLEAN_NOISE || !memchr(self->is_active, true, self->count))
        return false;
    Arena scratch = {};
    double *x = arena_allocate(&scratch, MAX_SAMPLED_ROWS * (2 * dimension + 1), sizeof(double));
    double *y = x + MAX_SAMPLED_ROWS * dimension, *t = y + MAX_SAMPLED_ROWS * dimension;
    for (size_t row = 0, pair_index = 0; row < series->row_count; row++) {
        if (*series_get_row(series, row) == 0 || pair_index++ % stride != 0)
            continue;
        restore_row(problem, row, x + count * dimension);
        restore_row(problem, row + 1, y + count * dimension);
        t[count++] = *series_get_row(series, row) * problem->units->scales[0];
    }
    Subset subset = create_subset(&scratch, self, 0, 0);
    RegressionProblem pairs = {.library = &subset.library,
                               .count = count,
                               .x = x,
                               .t = t,
                               .y = y,
                               .scales = problem->units->scales + 1,
                               .stop = problem->shooting.stop};
    RegressionResult result = {};
    bool is_exact =
        regression_fit_pairs(&scratch, &pairs, &result, &(Error){}) && result.fit == FORMULA_FIT_EXACT;
    for (size_t k = 0; k < subset.library.count && is_exact; k++)
        self->weights[subset.indices[k]] = result.coefficients[k] / self->factors[subset.indices[k]];
    if (is_exact)
        self->result->max_step = EXACT_MAX_STEP;
    arena_free(&scratch);
    return is_exact;
}

static TrajectoryRegression create_regression(Arena *arena, const TrajectoryProblem *problem,
                                              ShootingModel *model) {
    const TermLibrary *library = problem->library;
    TermLibrary probes = misfit_create_probes(arena, &library->spec, problem->units->scales + 1);
    size_t count = library->count + probes.count;
    Term *terms = ARENA_NEW(arena, Term, count);
    memcpy(terms, library->terms, library->count * sizeof *terms);
    memcpy(terms + library->count, probes.terms, probes.count * sizeof *terms);
    return (TrajectoryRegression){
        .problem = problem,
        .count = library->count,
        .library = {.spec = library->spec, .terms = terms, .count = count},
        .factors = ARENA_NEW(arena, double, count),
        .weights = ARENA_NEW(arena, double, count),
        .is_active = ARENA_NEW(arena, bool, count),
        .result = model,
        .states = arena_allocate(arena, problem->series->row_count * 2 * (size_t)model->n, sizeof(double))};
}

static void search_terms(TrajectoryRegression *self) {
    for (size_t k = 0; k < self->count; k++) {
        self->weights[k] = self->result->weights[k] / self->factors[k];
        self->is_active[k] = self->weights[k] != 0;
    }
    if (!memchr(self->is_active, true, self->count)) {
        memset(self->is_active, true, self->count);
        fit_active_terms(self);
        select_terms(self);
    }
    self->has_selected = true;
    double previous_noise = INFINITY;
    for (int round = 1; !is_stopped(self->problem->shooting.stop); round++) {
        fit_active_terms(self);
        double noise =
            shooting_model_compute_mean_noise(self->result, self->problem->series->shape.output_count);
        bool has_stalled = self->result->correlation_length > MAX_NOISE_CORRELATION_LENGTH &&
                           noise > MAX_MISFIT_NOISE_RATIO * previous_noise;
        bool has_missed_motion = find_min_noise(self, self->result) > MAX_NOISE;
        if (round == MAX_SELECTION_ROUNDS || has_stalled || has_missed_motion || !select_terms(self))
            return;
        previous_noise = noise;
    }
}

bool trajectory_regression_fit(const TrajectoryProblem *problem, ShootingModel *model, FormulaFit *fit,
                               Error *error) {
    Arena scratch = {};
    TrajectoryRegression self = create_regression(&scratch, problem, model);
    bool ok = compute_factors(&scratch, &self, error);
    if (ok) {
        search_terms(&self);
        *fit = is_stopped(problem->shooting.stop) ? FORMULA_FIT_APPROXIMATE
               : try_exact_fit(&self)             ? FORMULA_FIT_EXACT
                                                  : classify_fit(&self);
        for (size_t k = 0; k < self.count; k++)
            model->weights[k] = self.weights[k] * self.factors[k];
    }
    arena_free(&scratch);
    return ok;
}
