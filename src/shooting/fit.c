#include "shooting/fit.h"

#include "base/task_control.h"

#include <math.h>
#include <string.h>

static constexpr size_t FIRST_LENGTH = 8;
static constexpr double MAX_FIRST_DURATION = 2;
static constexpr size_t ESTIMATE_ROW_COUNT = 3;
// The doubling stops if the noise exceeds both this multiple of its lowest value and NEGLIGIBLE_NOISE.
static constexpr double MAX_NOISE_GROWTH = 2;
static constexpr double NEGLIGIBLE_NOISE = 1e-3;
static constexpr double MAX_STEP = 0.25;
static constexpr size_t MAX_SEARCH_VALUES = 32768; // rows times outputs
static constexpr double SELECTION_FLOPS = 1e9;     // for the normal matrix of one iteration
// A model with more weights keeps its networks' inner weights fixed while it searches the lengths.
static constexpr int MAX_SEARCH_WEIGHTS = 400;
// The removal of a group is abandoned if it lowers the log likelihood by more than this.
static constexpr double MAX_REMOVAL_LOSS = 200;
static constexpr size_t ADAPTATION_ITERATIONS = 2;

typedef struct {
    Arena *arena;
    ShootingModel *model;
    const ShootingSpec *spec;
} FitContext;

typedef struct {
    ShootingModel model;
    const double *weights;
    const WeightPrior *priors;
} ModelSnapshot;

static ModelSnapshot create_snapshot(const FitContext *fit) {
    const ShootingModel *model = fit->model;
    size_t count = (size_t)model->weight_count;
    return (ModelSnapshot){*model, arena_copy(fit->arena, model->weights, count, sizeof(double)),
                           arena_copy(fit->arena, model->priors, count, sizeof(WeightPrior))};
}

static void restore_snapshot(const FitContext *fit, const ModelSnapshot *snapshot) {
    size_t count = (size_t)snapshot->model.weight_count;
    *fit->model = snapshot->model;
    memcpy(fit->model->weights, snapshot->weights, count * sizeof(double));
    memcpy(fit->model->priors, snapshot->priors, count * sizeof(WeightPrior));
}

static SolverProblem create_problem(const FitContext *fit, const Series *series, size_t length) {
    SegmentList segments = series_cut_segments(fit->arena, series, length);
    size_t value_count = segments.count * 2 * (size_t)fit->model->n;
    return (SolverProblem){.model = fit->model,
                           .series = series,
                           .segments = segments,
                           .initial_states = ARENA_NEW(fit->arena, double, value_count),
                           .history = fit->spec->history,
                           .stop = fit->spec->stop,
                           .replay_log = fit->spec->replay_log};
}

// The error of a Runge-Kutta step of size h is of order h^4, and must stay below the noise.
static void adapt_max_step(ShootingModel *model, int output_count) {
    model->max_step = fmin(MAX_STEP, 1.5 * pow(shooting_model_compute_mean_noise(model, output_count), 0.25));
}

static bool is_whole_state_recorded(const ShootingModel *model, const Series *series) {
    return model->equations->is_state_observed && series->shape.output_count == 2 * model->n;
}

// If each row gives a whole state, coarsely sampled rows can start from segments as short as a pair.
static size_t choose_first_length(const ShootingModel *model, const Series *series) {
    double length = MAX_FIRST_DURATION / series_compute_mean_step(series);
    return is_whole_state_recorded(model, series) && length < FIRST_LENGTH ? (size_t)fmax(length, 2)
                                                                           : FIRST_LENGTH;
}

// Fits segments of `length` rows. They start from `states` [row, 2n] if `has_states` is set, and else from
// estimates; `states` is then updated. Returns false if the solver fails.
static bool fit_length(const FitContext *fit, const Series *series, size_t length, bool has_states,
                       double *states) {
    SolverProblem problem = create_problem(fit, series, length);
    size_t dimension = 2 * (size_t)fit->model->n;
    for (size_t k = 0; k < problem.segments.count; k++) {
        Segment segment = problem.segments.items[k];
        double *state = problem.initial_states + k * dimension;
        if (has_states)
            memcpy(state, states + segment.first_row * dimension, dimension * sizeof *state);
        else if (is_whole_state_recorded(fit->model, series))
            memcpy(state, series_get_row(series, segment.first_row) + 1, dimension * sizeof *state);
        else
            series_estimate_state(series, segment, ESTIMATE_ROW_COUNT, state);
    }
    adapt_max_step(fit->model, series->shape.output_count);
    Solver *solver = solver_create(fit->arena, &problem);
    bool ok = solver_minimise(solver, SOLVER_COARSE, fit->spec->iteration_count);
    solver_compute_states(solver, states);
    return ok;
}

// A network's output weights are a group that ends at `end`. Its inner weights follow, and have no group.
static void pin_inner_weights(ShootingModel *model, int end) {
    for (int k = end; k < model->equations->weight_count && model->priors[k].group == 0; k++)
        model->priors[k] = (WeightPrior){.mean = model->weights[k], .precision = SOLVER_PINNED_PRECISION};
}

// Doubles the length up to `max_length`. Returns the last one that the model could follow, and leaves the
// model as it was fitted there.
static size_t search_lengths(const FitContext *fit, const Series *series, size_t max_length) {
    ShootingModel *model = fit->model;
    size_t accepted_length = 0;
    double *states = arena_allocate(fit->arena, series->row_count * 2 * (size_t)model->n, sizeof(double));
    double min_noise = INFINITY;
    const WeightPrior *priors = create_snapshot(fit).priors;
    for (int end = 2; model->weight_count > MAX_SEARCH_WEIGHTS && end < model->weight_count; end++)
        if (priors[end - 1].group != 0 && priors[end - 1].group == priors[end - 2].group)
            pin_inner_weights(model, end);
    for (size_t length = choose_first_length(model, series); accepted_length < max_length; length *= 2) {
        length = length < max_length ? length : max_length;
        ModelSnapshot accepted = create_snapshot(fit);
        bool ok = fit_length(fit, series, length, accepted_length > 0, states);
        double noise = shooting_model_compute_mean_noise(model, series->shape.output_count);
        if (!ok || !(noise <= fmax(MAX_NOISE_GROWTH * min_noise, NEGLIGIBLE_NOISE))) {
            restore_snapshot(fit, &accepted);
            accepted_length = accepted_length > 0 ? accepted_length : length;
            break;
        }
        min_noise = fmin(min_noise, noise);
        accepted_length = length;
    }
    memcpy(model->priors, priors, (size_t)model->weight_count * sizeof *priors);
    return accepted_length;
}

// Returns every `stride`-th row of evenly spaced segments of at most `length` rows: about `max_count` at
// most.
static Series extract_rows(const FitContext *fit, const Series *series, size_t length, size_t stride,
                           size_t max_count) {
    SegmentList segments = series_cut_segments(fit->arena, series, length);
    segments_thin(&segments, segments.count * max_count * stride / series->row_count + 1);
    return series_extract_segments(fit->arena, series, segments, stride);
}

static size_t count_search_rows(const Series *series) {
    size_t count = MAX_SEARCH_VALUES / (size_t)series->shape.output_count;
    return count < MAX_SEARCH_ROWS ? count : MAX_SEARCH_ROWS;
}

// More rows can support more terms, so a small model selects its terms on more rows than the search has.
static Series extract_selection_rows(const FitContext *fit, const Series *series, size_t stride) {
    double row_cost = 2.0 * fit->model->n * fit->model->weight_count * fit->model->weight_count;
    size_t max_count = (size_t)fmax(SELECTION_FLOPS / row_cost, (double)count_search_rows(series));
    size_t finer_stride = (series->row_count - 1) / max_count + 1;
    return extract_rows(fit, series, fit->spec->max_segment_length * stride,
                        finer_stride < stride ? finer_stride : stride, max_count);
}

// Returns the problem for the model's own segment length, with initial states that are fitted at its weights.
static SolverProblem create_final_problem(const FitContext *fit, const Series *series) {
    ShootingModel *model = fit->model;
    // Rounding up keeps whole the trajectories that were whole in the last fit.
    double length = ceil(model->segment_duration / series_compute_mean_step(series) - 0.01);
    SolverProblem problem = create_problem(fit, series, (size_t)fmax(length, 2));
    adapt_max_step(model, series->shape.output_count);
    Simulator simulator = shooting_model_get_simulator(model);
    StateFitter *fitter =
        state_fitter_create(fit->arena, &simulator, segments_find_max_length(problem.segments));
    state_fitter_use_coarse_tolerance(fitter);
    state_fitter_fit(fitter, series, problem.segments, series_compute_stride(series), fit->spec->stop,
                     problem.initial_states);
    return problem;
}

// The first steps adapt the weights to new rows, so that the residuals' correlation is that of a fit. A
// failure of the solver leaves its last accepted step.
static void learn_priors(const FitContext *fit, Solver *solver) {
    solver_minimise(solver, SOLVER_LEARNED_PRIORS, ADAPTATION_ITERATIONS);
    solver_estimate_correlation(solver);
    solver_minimise(solver, SOLVER_LEARNED_PRIORS, fit->spec->iteration_count);
}

// Iterates after a change of the priors until the log likelihood is within MAX_REMOVAL_LOSS of its previous
// value. Returns false once the noise stalls above that.
static bool recover_fit(const FitContext *fit, const SolverProblem *problem, Solver *solver) {
    constexpr size_t ROUND_LENGTH = 4;
    constexpr double STALL_RATIO = 0.9;
    int output_count = problem->series->shape.output_count;
    double independent_count =
        (double)problem->series->row_count * output_count / fit->model->correlation_length;
    double max_noise = shooting_model_compute_mean_noise(fit->model, output_count) *
                       exp(MAX_REMOVAL_LOSS / independent_count);
    double previous_noise = INFINITY;
    for (size_t count = 0; count < fit->spec->iteration_count; count += ROUND_LENGTH) {
        if (!solver_minimise(solver, SOLVER_FIXED_PRIORS, ROUND_LENGTH))
            return false;
        double noise = shooting_model_compute_mean_noise(fit->model, output_count);
        if (noise < max_noise || noise > STALL_RATIO * previous_noise)
            return noise < max_noise;
        previous_noise = noise;
    }
    return false;
}

// Pins the weights from `first` to `end` to their means, and refits the others from their initial precisions.
// Keeps the result if it lowers `*score`, the negative log evidence, and otherwise restores the model.
static void try_removing_group(const FitContext *fit, const SolverProblem *problem, Solver *solver, int first,
                               int end, double *score) {
    ShootingModel *model = fit->model;
    size_t state_count = problem->segments.count * 2 * (size_t)model->n;
    ModelSnapshot snapshot = create_snapshot(fit);
    double *states = arena_copy(fit->arena, problem->initial_states, state_count, sizeof *states);
    for (int k = 0; k < model->equations->weight_count; k++)
        if (k >= first && k < end)
            model->priors[k] =
                (WeightPrior){.mean = model->priors[k].mean, .precision = SOLVER_PINNED_PRECISION};
        else if (model->priors[k].group != 0)
            model->priors[k].precision =
                fmin(model->priors[k].precision, model->equations->priors[k].precision);
    // The linearisation must not rely on the inner weights, which lose their effect with the group.
    pin_inner_weights(model, end);
    bool ok = recover_fit(fit, problem, solver) &&
              solver_minimise(solver, SOLVER_LEARNED_PRIORS, fit->spec->iteration_count);
    double new_score = ok ? solver_compute_negative_log_evidence(solver) : NAN;
    if (new_score < *score) {
        *score = new_score;
        return;
    }
    restore_snapshot(fit, &snapshot);
    memcpy(problem->initial_states, states, state_count * sizeof *states);
}

// Learns the precisions. A group of several weights, such as a network, can settle at a local maximum of the
// evidence although the other weights could replace it, so the fit without it is tried too.
static void select_terms(const FitContext *fit, const Series *series) {
    SolverProblem problem = create_final_problem(fit, series);
    Solver *solver = solver_create(fit->arena, &problem);
    learn_priors(fit, solver);
    double score = solver_compute_negative_log_evidence(solver);
    const WeightPrior *priors = fit->model->priors;
    for (int end = fit->model->weight_count, first = end - 1; end > 0; end = first--) {
        while (first > 0 && priors[first - 1].group == priors[first].group)
            first--;
        if (priors[first].group != 0 && end - first > 1)
            try_removing_group(fit, &problem, solver, first, end, &score);
    }
}

static bool has_learned_priors(const ShootingModel *model) {
    for (int k = 0; k < model->weight_count; k++)
        if (model->priors[k].group != 0)
            return true;
    return false;
}

Solver *shooting_fit(Arena *arena, ShootingModel *model, const Series *series, const ShootingSpec *spec) {
    FitContext fit = {.arena = arena, .model = model, .spec = spec};
    size_t stride = series_compute_stride(series);
    size_t max_length = segments_find_max_length(series_cut_segments(arena, series, series->row_count));
    if (stride * FIRST_LENGTH > max_length)
        stride = max_length > FIRST_LENGTH ? max_length / FIRST_LENGTH : 1;
    Series search_rows =
        extract_rows(&fit, series, spec->max_segment_length * stride, stride, count_search_rows(series));
    size_t length =
        stride *
        search_lengths(&fit, &search_rows,
                       segments_find_max_length(series_cut_segments(arena, &search_rows, max_length)));
    model->segment_duration = (double)length * series_compute_mean_step(series);

    if (has_learned_priors(model)) {
        Series selection_rows = extract_selection_rows(&fit, series, stride);
        select_terms(&fit, &selection_rows);
    }
    return shooting_refit(arena, model, series, spec);
}

Solver *shooting_refit(Arena *arena, ShootingModel *model, const Series *series, const ShootingSpec *spec) {
    FitContext fit = {.arena = arena, .model = model, .spec = spec};
    SolverProblem problem = create_final_problem(&fit, series);
    Solver *solver = solver_create(arena, &problem);
    learn_priors(&fit, solver);
    return solver;
}

// The constants are fitted to measured times, for a fit that keeps its networks.
ShootingCost shooting_estimate_cost(const Series *series, double scaled_step, double weight_count) {
    constexpr double PROPAGATION_FLOPS_PER_COORDINATE = 25;
    constexpr double ENTRY_FLOPS = 100;
    constexpr double MIN_SAMPLED_FRACTION = 0.25; // of the rows, in the matrix
    constexpr double ELIMINATION_FLOPS = 4;
    double dimension = 2.0 * series->shape.n, row_count = (double)series->row_count, trajectory_count = 1;
    for (size_t row = 0; row + 1 < series->row_count; row++)
        trajectory_count += *series_get_row(series, row) == 0;
    double length = fmin(row_count / trajectory_count, 4 * FIRST_LENGTH);
    double sampled_fraction = fmin(fmax(fmax(2 * scaled_step, 4 / length), MIN_SAMPLED_FRACTION), 1);
    double matrix_flops = weight_count * (2 * sampled_fraction * series->shape.output_count +
                                          ELIMINATION_FLOPS * dimension / length);
    double step_flops = dimension * (PROPAGATION_FLOPS_PER_COORDINATE * dimension + ENTRY_FLOPS);
    double row_flops = weight_count * (matrix_flops + fmax(ceil(scaled_step / MAX_STEP), 1) * step_flops);
    return (ShootingCost){.search_flops = row_flops * fmin(row_count, (double)count_search_rows(series)),
                          .full_flops = row_flops * row_count};
}
