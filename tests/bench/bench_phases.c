// Times each phase of the first run of a sweep, in milliseconds:  bench_phases KEY=VALUE...
#include "base/clock.h"
#include "evaluate/rollout.h"
#include "evaluate/sample_metrics.h"
#include "plan/plan.h"
#include "run/result.h"
#include "settings/model_config.h"
#include "train/trainer.h"

#include <cblas.h>
#include <stdio.h>

// Prints the time since `start_seconds`, and resets it to the present.
static void print_elapsed_time(const char *phase, double *start_seconds) {
    printf("%s %.1f  ", phase, 1e3 * (clock_get_monotonic_seconds() - *start_seconds));
    *start_seconds = clock_get_monotonic_seconds();
}

static bool time_run(Arena *arena, const Settings *settings, Error *error) {
    Dataset dataset;
    Orbits true_orbits;
    double start_seconds = clock_get_monotonic_seconds();
    const DataSource *source = source_create(arena, &settings->source, error);
    if (!source || !dataset_create(arena, source, &settings->data, &dataset, error) ||
        !orbits_create(arena, source, &settings->data, &dataset, &settings->rollout, &true_orbits, error))
        return false;
    print_elapsed_time("data", &start_seconds);

    ProblemSpec spec = {.model = settings_get_model_config(settings, source->system),
                        .seed = settings->training.seed,
                        .norm = settings->training.norm,
                        .thread_count = 1};
    Problem problem = problem_create(arena, &spec, &dataset);
    Array w = trainer_run(arena, &settings->training, &problem, nullptr, nullptr).parameters;
    print_elapsed_time("training", &start_seconds);

    MetricInputs inputs = {.model = &settings->model,
                           .predictor =
                               predictor_create(arena, &spec.model, w.values, array_get_size(&w), error),
                           .system = source->system,
                           .dataset = &dataset};
    if (!inputs.predictor)
        return false;
    RunResult result = result_create_empty(RUN_FINISHED, "");
    metrics_evaluate_samples(arena, &inputs, result.metrics);
    print_elapsed_time("metrics", &start_seconds);
    if (true_orbits.orbit_count)
        metrics_evaluate_rollouts(arena, &inputs, &true_orbits, result.metrics);
    print_elapsed_time("rollouts", &start_seconds);
    return puts("") >= 0;
}

int main(int argument_count, const char **arguments) {
    Arena arena = {};
    Error error = {};
    Plan plan;
    Settings settings;
    openblas_set_num_threads(1);
    if (!plan_load(&arena, arguments + 1, (size_t)argument_count - 1, &plan, &error) ||
        !settings_parse(&arena, plan.runs->key_values, &plan.attachments, &settings, &error) ||
        !time_run(&arena, &settings, &error))
        fprintf(stderr, "%s\n", error.message);
    arena_free(&arena);
    return (int)error.kind;
}
