#include "evaluate/rollout.h"

#include "base/finite.h"
#include "base/statistics.h"
#include "base/strings.h"

#include <math.h>

static constexpr size_t ERROR_COLUMN = 0;
static constexpr size_t FIRST_INVARIANT_COLUMN = 1;

// The content of RolloutArrays.
typedef struct {
    size_t orbit_count, point_count, dimension;
    double *states;
    const char *const *invariant_names;
    size_t invariant_count, column_count;
    bool has_learned_energy;
    double *errors;
} Rollout;

// Predicts the orbits from their true initial states. A state with a non-finite coordinate becomes NaN.
static void predict_orbits(Arena *arena, const MetricInputs *inputs, const Orbits *true_orbits,
                           Rollout *rollout) {
    size_t dimension = rollout->dimension, orbit_size = rollout->point_count * dimension;
    size_t value_count = rollout->orbit_count * orbit_size;
    rollout->states = ARENA_NEW(arena, double, value_count);
    for (size_t offset = 0; offset < value_count; offset += orbit_size)
        memcpy(rollout->states + offset, true_orbits->states + offset, dimension * sizeof(double));
    PredictorRollout request = {.orbit_count = rollout->orbit_count,
                                .step_count = true_orbits->step_count,
                                .orbit_stride = rollout->point_count,
                                .point_stride = 1,
                                .times = true_orbits->times,
                                .covariates = true_orbits->covariates,
                                .stop = inputs->stop};
    predictor_compute_rollout(inputs->predictor, &request, rollout->states);
    for (double *state = rollout->states; state < rollout->states + value_count; state += dimension)
        if (!are_all_finite(state, dimension))
            for (size_t i = 0; i < dimension; i++)
                state[i] = NAN;
}

// Returns infinity if the rollout has diverged, and otherwise NaN if the true orbit has.
static double compute_rms_error(const double *state, const double *true_state, size_t dimension) {
    if (!are_all_finite(state, dimension))
        return INFINITY;
    double sum_of_squares = 0;
    for (size_t i = 0; i < dimension; i++)
        sum_of_squares += (state[i] - true_state[i]) * (state[i] - true_state[i]);
    return sqrt(sum_of_squares / (double)dimension);
}

// Returns the true invariants [state_count, invariant_count] at `states`.
static double *compute_invariants(Arena *arena, const MetricInputs *inputs, size_t invariant_count,
                                  const double *states, size_t state_count) {
    size_t value_count = state_count * invariant_count;
    double *values = ARENA_NEW(arena, double, value_count);
    if (invariant_count)
        system_compute_invariants(inputs->system, states, state_count, values);
    return values;
}

static void compute_error_table(Arena *arena, const MetricInputs *inputs, const Orbits *true_orbits,
                                Rollout *rollout) {
    size_t state_count = rollout->orbit_count * rollout->point_count, dimension = rollout->dimension;
    size_t invariant_count = rollout->invariant_count;
    const double *invariants =
        compute_invariants(arena, inputs, invariant_count, rollout->states, state_count);
    double *energies = ARENA_NEW(arena, double, state_count);
    rollout->has_learned_energy =
        predictor_compute_energy(inputs->predictor, rollout->states, energies, state_count);
    rollout->column_count = FIRST_INVARIANT_COLUMN + invariant_count + rollout->has_learned_energy;
    rollout->errors = ARENA_NEW(arena, double, state_count * rollout->column_count);
    for (size_t k = 0; k < state_count; k++) {
        double *row = rollout->errors + k * rollout->column_count;
        row[ERROR_COLUMN] = compute_rms_error(rollout->states + k * dimension,
                                              true_orbits->states + k * dimension, dimension);
        memcpy(row + FIRST_INVARIANT_COLUMN, invariants + k * invariant_count, invariant_count * sizeof *row);
        if (rollout->has_learned_energy)
            row[FIRST_INVARIANT_COLUMN + invariant_count] = energies[k];
    }
}

// Returns a JSON list. An invariant's name is an identifier or an expression, so it needs no escapes.
static const char *format_column_names(Arena *arena, const Rollout *rollout) {
    const char *json = "[\"error\"";
    for (size_t i = 0; i < rollout->invariant_count; i++)
        json = arena_printf(arena, "%s, \"%s\"", json, rollout->invariant_names[i]);
    return arena_printf(arena, "%s%s]", json, rollout->has_learned_energy ? ", \"learned_energy\"" : "");
}

static double get_entry(const Rollout *rollout, size_t orbit, size_t point, size_t column) {
    return rollout->errors[(orbit * rollout->point_count + point) * rollout->column_count + column];
}

static void evaluate_final_errors(Arena *arena, const Rollout *rollout, double *metrics) {
    double *errors = ARENA_NEW(arena, double, rollout->orbit_count);
    size_t error_count = 0, diverged_count = 0;
    for (size_t orbit = 0; orbit < rollout->orbit_count; orbit++) {
        double error = get_entry(rollout, orbit, rollout->point_count - 1, ERROR_COLUMN);
        diverged_count += isinf(error) != 0;
        if (!isnan(error))
            errors[error_count++] = error;
    }
    metrics[METRIC_LOST_ORBITS] = (double)diverged_count;
    metrics[METRIC_ROLLOUT_RMSE] = error_count ? statistics_compute_median(errors, error_count) : NAN;
}

// Returns the largest change of `column` along `orbit`, divided by the larger of its initial magnitude and
// `min_scale`.
static double compute_drift(const Rollout *rollout, size_t orbit, size_t column, double min_scale) {
    double initial = get_entry(rollout, orbit, 0, column), max_change = 0;
    for (size_t point = 1; point < rollout->point_count; point++)
        max_change = fmax(
            max_change, replace_nan_with_infinity(fabs(get_entry(rollout, orbit, point, column) - initial)));
    return max_change == 0 || isinf(max_change) ? max_change : max_change / fmax(fabs(initial), min_scale);
}

static Metric get_drift_metric(const Rollout *rollout, size_t invariant_index) {
    if (invariant_index == 0)
        return METRIC_ENERGY_DRIFT;
    return string_equals(rollout->invariant_names[invariant_index], "mass") ? METRIC_MASS_DRIFT
                                                                            : METRIC_INVARIANT_DRIFT;
}

// An invariant's standard deviation over the test samples is its scale where its initial value is near 0.
static void evaluate_drifts(Arena *arena, const MetricInputs *inputs, const Rollout *rollout,
                            double *metrics) {
    const Samples *test = &inputs->dataset->test;
    const double *test_invariants =
        compute_invariants(arena, inputs, rollout->invariant_count, test->x, test->count);
    double *drifts = ARENA_NEW(arena, double, rollout->orbit_count);
    for (size_t i = 0; i < rollout->invariant_count; i++) {
        double deviation =
            statistics_compute_standard_deviation(test_invariants + i, test->count, rollout->invariant_count);
        for (size_t orbit = 0; orbit < rollout->orbit_count; orbit++)
            drifts[orbit] = compute_drift(rollout, orbit, FIRST_INVARIANT_COLUMN + i, deviation);
        Metric metric = get_drift_metric(rollout, i);
        metrics[metric] = fmax(metrics[metric], statistics_compute_median(drifts, rollout->orbit_count));
    }
}

RolloutArrays metrics_evaluate_rollouts(Arena *arena, const MetricInputs *inputs, const Orbits *true_orbits,
                                        double metrics[METRIC_COUNT]) {
    Rollout rollout = {.orbit_count = true_orbits->orbit_count,
                       .point_count = true_orbits->step_count + 1,
                       .dimension = (size_t)inputs->dataset->dimension};
    if (inputs->system) {
        rollout.invariant_count = (size_t)inputs->system->invariant_count;
        rollout.invariant_names = inputs->system->invariant_names;
    }
    predict_orbits(arena, inputs, true_orbits, &rollout);
    compute_error_table(arena, inputs, true_orbits, &rollout);
    evaluate_final_errors(arena, &rollout, metrics);
    evaluate_drifts(arena, inputs, &rollout, metrics);
    return (RolloutArrays){
        .states = {.name = "rollout",
                   .rank = 3,
                   .shape = {rollout.orbit_count, rollout.point_count, rollout.dimension},
                   .values = rollout.states},
        .errors = {.name = "rollout_errors",
                   .rank = 3,
                   .shape = {rollout.orbit_count, rollout.point_count, rollout.column_count},
                   .values = rollout.errors,
                   .attribute_name = "columns",
                   .attribute_value = format_column_names(arena, &rollout)}};
}
