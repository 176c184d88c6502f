#include "run/run.h"

#include "base/clock.h"
#include "base/finite.h"
#include "base/name_table.h"
#include "data/recording.h"
#include "evaluate/rollout.h"
#include "evaluate/sample_metrics.h"
#include "run/formula_fit.h"
#include "run/linear_baseline.h"
#include "run/trajectory_fit.h"
#include "run/validation_cache.h"
#include "settings/keys.h"
#include "settings/model_config.h"
#include "train/trainer.h"

#include <math.h>

typedef struct {
    Arena *arena;
    const Settings *settings;
    const RunOptions *options;
    RunResult *result;

    System *system; // null for a recording
    Dataset dataset;
    Orbits true_orbits;
} RunContext;

static bool create_data(RunContext *run, Error *error) {
    const Settings *settings = run->settings;
    const DataSource *source = source_create(run->arena, &settings->source, error);
    if (!source || !dataset_create(run->arena, source, &settings->data, &run->dataset, error))
        return false;
    run->system = source->system;
    if (run->system && !validation_cache_load(run->arena, run->options->validation_id, source,
                                              &settings->data, &run->dataset.validation, error))
        return false;
    return !settings->rollout.orbit_count || orbits_create(run->arena, source, &settings->data, &run->dataset,
                                                           &settings->rollout, &run->true_orbits, error);
}

// `names` are those of the arrays x, t and y.
static void add_sample_arrays(const RunContext *run, const char *const names[3], const Samples *samples) {
    size_t count = samples->count, dimension = (size_t)run->dataset.dimension;
    ArrayList *arrays = &run->result->dataset;
    array_list_add(run->arena, arrays,
                   (Array){.name = names[0], .rank = 2, .shape = {count, dimension}, .values = samples->x});
    array_list_add(run->arena, arrays,
                   (Array){.name = names[1], .rank = 1, .shape = {count}, .values = samples->t});
    array_list_add(run->arena, arrays,
                   (Array){.name = names[2], .rank = 2, .shape = {count, dimension}, .values = samples->y});
}

// Adds the minima and then the maxima of the parameter columns in the training and validation rows.
static void add_parameter_range(const RunContext *run, const Recording *recording) {
    size_t count = (size_t)recording->parameter_count, width = recording_get_row_width(recording);
    double *minima = ARENA_NEW(run->arena, double, 2 * count), *maxima = minima + count;
    for (size_t row = 0; row < recording->first_test_row; row++)
        for (size_t i = 0; i < count; i++) {
            double value = recording->values[(row + 1) * width - count + i];
            minima[i] = row > 0 ? fmin(minima[i], value) : value;
            maxima[i] = row > 0 ? fmax(maxima[i], value) : value;
        }
    array_list_add(run->arena, &run->result->dataset,
                   (Array){.name = "parameter_range", .rank = 2, .shape = {2, count}, .values = minima});
}

static void add_dataset_arrays(const RunContext *run) {
    const Dataset *dataset = &run->dataset;
    add_sample_arrays(run, (const char *[]){"train_x", "train_t", "train_y"}, &dataset->train);
    add_sample_arrays(run, (const char *[]){"test_x", "test_t", "test_y"}, &dataset->test);
    if (!run->system) // The validation set of a simulated source is generated again when it is needed.
        add_sample_arrays(run, (const char *[]){"validation_x", "validation_t", "validation_y"},
                          &dataset->validation);
    if (dataset->test.covariate_count)
        array_list_add(run->arena, &run->result->dataset,
                       (Array){.name = "test_covariates",
                               .rank = 3,
                               .shape = {dataset->test.count, 2, dataset->test.covariate_count},
                               .values = dataset->test.covariates});
    if (!run->system && run->settings->source.recording->is_positions_only)
        array_list_add(run->arena, &run->result->dataset,
                       (Array){.name = "positions_only",
                               .rank = 1,
                               .shape = {1},
                               .values = arena_copy(run->arena, &(double){1}, 1, sizeof(double))});
    if (!run->system && run->settings->source.recording->parameter_count)
        add_parameter_range(run, run->settings->source.recording);
    if (dataset->test_energy)
        array_list_add(run->arena, &run->result->dataset,
                       (Array){.name = "test_energy",
                               .rank = 1,
                               .shape = {dataset->test.count},
                               .values = dataset->test_energy});
}

static void add_orbit_arrays(const RunContext *run) {
    const Orbits *orbits = &run->true_orbits;
    if (!orbits->orbit_count)
        return;
    run->result->rollout_orbit_count = orbits->orbit_count;
    run->result->rollout_step_count = orbits->step_count;
    if (orbits->start != ROLLOUT_START_GIVEN)
        run->result->rollout_from = rollout_start_names[orbits->start];
    size_t point_count = orbits->step_count + 1, dimension = (size_t)run->dataset.dimension;
    array_list_add(run->arena, &run->result->orbits,
                   (Array){.name = "states",
                           .rank = 3,
                           .shape = {orbits->orbit_count, point_count, dimension},
                           .values = orbits->states});
    array_list_add(run->arena, &run->result->orbits,
                   (Array){.name = "times",
                           .rank = 2,
                           .shape = {orbits->orbit_count, point_count},
                           .values = orbits->times});
}

static bool train_model(const RunContext *run, Error *error) {
    const TrainingSpec *training = &run->settings->training;
    ProblemSpec spec = {.model = settings_get_model_config(run->settings, run->system),
                        .seed = training->seed,
                        .norm = training->norm,
                        .initial_parameters = training->initial_parameters,
                        .thread_count = run->options->thread_count};
    Problem problem = problem_create(run->arena, &spec, &run->dataset);
    if (run->settings->model.is_formula &&
        (!formula_fit_pairs(run->arena, run->settings, &run->dataset, &problem, run->options->stop, error) ||
         is_stopped(run->options->stop)))
        return false;
    TrainingResult trained =
        trainer_run(run->arena, training, &problem, run->options->stop, run->options->checkpointer);
    array_list_add(run->arena, &run->result->arrays, trained.parameters);
    array_list_add(run->arena, &run->result->arrays, trained.loss);
    array_list_add(run->arena, &run->result->arrays, trained.test_loss);
    return trained.is_complete;
}

static void reuse_training_arrays(const RunContext *run) {
    static const char *const names[] = {"parameters", "loss", "test_loss", NOISE_ARRAY_NAME,
                                        HELD_OUT_ARRAY_NAME};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const Array *array = array_list_find(run->options->stored_arrays, names[i]);
        if (array)
            array_list_add(run->arena, &run->result->arrays, *array);
    }
}

// Every error metric that applies becomes infinite, so that the run ranks last.
static void mark_diverged(RunResult *result) {
    result->status = RUN_DIVERGED;
    result->reason = "the training loss is not finite";
    result->types = result->formula = result->formula_fit = result->equations = "";
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        bool is_error = metric != METRIC_PARAMETER_COUNT && metric != METRIC_MIN_SINGULAR_VALUE &&
                        metric != METRIC_LOST_ORBITS && metric != METRIC_NO_CHANGE_MSE &&
                        metric != METRIC_LINEAR_MSE && metric != METRIC_LINEAR_RELATIVE_MSE;
        if (is_error && !isnan(result->metrics[metric]))
            result->metrics[metric] = INFINITY;
    }
}

static bool evaluate_model(const RunContext *run, Error *error) {
    RunResult *result = run->result;
    const Array *parameters = array_list_find(&result->arrays, "parameters");
    const Array *loss = array_list_find(&result->arrays, "loss");
    if (!parameters || !loss)
        return error_set_failure(error, "the stored run has no array '%s'",
                                 parameters ? "loss" : "parameters");
    ModelConfig config = settings_get_model_config(run->settings, run->system);
    Predictor *predictor =
        predictor_create(run->arena, &config, parameters->values, array_get_size(parameters), error);
    if (!predictor || is_stopped(run->options->stop))
        return false;
    result->types =
        model_classify_pairs(run->arena, config.spec, predictor_get_model(predictor), parameters->values);
    bool is_loss_finite = are_all_finite(loss->values, array_get_size(loss));

    MetricInputs inputs = {.model = config.spec,
                           .predictor = predictor,
                           .linear_baseline =
                               run->system ? nullptr
                                           : linear_baseline_create(run->arena, run->settings, &run->dataset),
                           .system = run->system,
                           .dataset = &run->dataset,
                           .stop = run->options->stop};
    metrics_evaluate_samples(run->arena, &inputs, result->metrics);
    trajectory_fit_evaluate(run->arena, run->settings, &inputs, &result->arrays, result->metrics);
    if (config.spec->is_formula)
        formula_fit_describe(run->arena, run->settings, predictor, parameters->values, result);
    if (run->true_orbits.orbit_count) {
        RolloutArrays rollout =
            metrics_evaluate_rollouts(run->arena, &inputs, &run->true_orbits, result->metrics);
        array_list_add(run->arena, &result->arrays, rollout.states);
        array_list_add(run->arena, &result->arrays, rollout.errors);
    }
    if (!is_loss_finite || !isfinite(result->metrics[METRIC_TRAIN_MSE]))
        mark_diverged(result);
    return true;
}

// Returns false on an error, and if the fit was stopped.
static bool fit_model(const RunContext *run, Error *error) {
    const RunOptions *options = run->options;
    if (run->settings->model.create_equations ? !trajectory_fit_run(run->arena, run->settings, &run->dataset,
                                                                    options, &run->result->arrays, error)
                                              : !train_model(run, error))
        return false;
    if (options->trained_arrays)
        *options->trained_arrays = run->result->arrays;
    checkpointer_enter_phase(options->checkpointer, "evaluation");
    return true;
}

static bool execute_steps(void *context, Error *error) {
    RunContext *run = context;
    if (!create_data(run, error))
        return false;
    add_dataset_arrays(run);
    add_orbit_arrays(run);
    if (run->options->stored_arrays)
        reuse_training_arrays(run);
    else if (!fit_model(run, error))
        return false;
    return evaluate_model(run, error);
}

// A process executes one run at a time, so its clock is the sum over the threads of a parallel run.
double run_get_cpu_seconds(const RunOptions *options) {
    struct timespec now;
    clock_gettime(options->thread_count > 1 ? CLOCK_PROCESS_CPUTIME_ID : CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

bool run_execute(Arena *arena, const Settings *settings, const RunOptions *options, RunResult *result) {
    double start_seconds = clock_get_monotonic_seconds(), start_cpu_seconds = run_get_cpu_seconds(options);
    Error *error =
        ARENA_NEW(arena, Error, 1); // It is allocated first, so that it can report a lack of memory.
    RunContext run = {.arena = arena, .settings = settings, .options = options, .result = result};
    *result = result_create_empty(RUN_FINISHED, "");
    if (!arena_run_guarded(execute_steps, &run, error))
        *result = result_create_empty(RUN_FAILED, error->message);
    result->cpu_seconds = run_get_cpu_seconds(options) - start_cpu_seconds;
    result->seconds = clock_get_monotonic_seconds() - start_seconds;
    return !is_stopped(options->stop);
}
