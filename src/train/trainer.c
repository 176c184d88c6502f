#include "train/trainer.h"

#include "train/trainer_state.h"

#include <math.h>

static constexpr size_t LBFGS_HISTORY_LENGTH = 50;
// Above this size the dense matrix costs more than it gains, and the last phase uses L-BFGS with a long
// history.
static constexpr size_t MAX_DENSE_PARAMETERS = 4000;
static constexpr size_t LONG_HISTORY_LENGTH = 200;
static constexpr size_t VALIDATION_INTERVAL = 10; // in steps
static constexpr size_t REFIT_DIVISOR = 10;       // the last tenth of the penalised steps fit all samples

static bool update_checkpoint(Trainer *trainer);

static double evaluate_loss(Trainer *trainer, LossTerms terms, const double *w, double *gradient) {
    memcpy(trainer->trial_parameters, w, trainer->trained_count * sizeof *w);
    return loss_evaluate(trainer->problem->loss, terms, trainer->trial_parameters, gradient);
}

static double evaluate_full_loss(void *context, const double *w, double *gradient) {
    Trainer *trainer = context;
    return evaluate_loss(trainer, trainer->train, w, gradient);
}

static double evaluate_batch_loss(void *context, const double *w, double *gradient) {
    Trainer *trainer = context;
    LossTerms terms = trainer->train;
    random_choose_subset(&trainer->batch_random, trainer->sample_indices, trainer->batch.count,
                         terms.samples->count);
    tiled_samples_gather(&trainer->batch, terms.samples, trainer->sample_indices);
    terms.samples = &trainer->batch;
    return evaluate_loss(trainer, terms, w, gradient);
}

// Adam's observer runs in the middle of a step, so its checkpoints precede the evaluation.
static double evaluate_adam_loss(void *context, const double *w, double *gradient) {
    Trainer *trainer = context;
    if (!update_checkpoint(trainer))
        return NAN;
    return (trainer->sample_indices ? evaluate_batch_loss : evaluate_full_loss)(trainer, w, gradient);
}

static double evaluate_penalised_loss(void *context, const double *w, double *gradient) {
    Trainer *trainer = context;
    LossTerms terms = trainer->train;
    terms.samples = &trainer->subset;
    return penalty_apply(trainer->penalty, w, evaluate_loss(trainer, terms, w, gradient), gradient);
}

static void record_test_loss(Trainer *trainer, const double *w) {
    history_record_test_loss(&trainer->history, evaluate_loss(trainer, trainer->problem->test, w, nullptr));
}

static void record_test_loss_if_due(Trainer *trainer, const double *w) {
    if (history_needs_test_loss(&trainer->history))
        record_test_loss(trainer, w);
}

static bool select_parameters(Trainer *trainer, Validation *validation, const double *w) {
    return validation_select(validation, w, evaluate_loss(trainer, validation->terms, w, nullptr));
}

// A step on a small batch is cheap, so the interval then grows with the size of the validation set.
static void select_best_if_due(Trainer *trainer, const double *w, size_t batch_size) {
    if (!trainer->best)
        return;
    size_t batch_count = batch_size ? trainer->best->terms.samples->count / batch_size : 0;
    if (trainer->history.step_count %
            (batch_count > VALIDATION_INTERVAL ? batch_count : VALIDATION_INTERVAL) ==
        0)
        select_parameters(trainer, trainer->best, w);
}

static bool observe_before_step(void *context, const double *w, double loss) {
    Trainer *trainer = context;
    if (trainer->has_stopped)
        return false;
    record_test_loss_if_due(trainer, w);
    select_best_if_due(trainer, w, trainer->batch.count);
    history_record_loss(&trainer->history, loss);
    return true;
}

static bool observe_after_step(void *context, const double *w, double loss) {
    Trainer *trainer = context;
    history_record_loss(&trainer->history, loss);
    record_test_loss_if_due(trainer, w);
    select_best_if_due(trainer, w, 0);
    return update_checkpoint(trainer);
}

static QuasiNewtonState *get_quasi_newton_state(const Trainer *trainer) {
    ActiveOptimiser optimiser = trainer->optimiser;
    return optimiser.broyden ? &optimiser.broyden->iteration : &optimiser.lbfgs->iteration;
}

// Without held-out samples, the latest parameters always count as selected.
static void select_on_held_out_samples(Trainer *trainer, const double *w) {
    if (!trainer->validation || select_parameters(trainer, trainer->validation, w))
        trainer->schedule.selected_iteration = get_quasi_newton_state(trainer)->iteration_count;
}

static bool observe_penalised_step(void *context, const double *w, double objective) {
    Trainer *trainer = context;
    sample_schedule_record_objective(&trainer->schedule, objective);
    if (trainer->history.step_count % VALIDATION_INTERVAL == 0)
        select_on_held_out_samples(trainer, w);
    return observe_after_step(trainer, w, penalty_recover_loss(trainer->penalty, w, objective));
}

static void create_batch(Trainer *trainer) {
    const TiledSamples *samples = trainer->train.samples;
    trainer->batch = tiled_samples_create_like(trainer->arena, samples, trainer->spec->batch_size);
    trainer->batch_random = random_create_stream(trainer->spec->seed, STREAM_BATCHES);
    trainer->sample_indices = tiled_samples_create_indices(trainer->arena, samples);
}

static void run_adam_phase(Trainer *trainer, size_t step_count, double *w) {
    const TrainingSpec *spec = trainer->spec;
    if (spec->batch_size && spec->batch_size < trainer->train.samples->count)
        create_batch(trainer);
    Objective objective = {.size = trainer->trained_count,
                           .evaluate = evaluate_adam_loss,
                           .observe = observe_before_step,
                           .context = trainer};
    AdamSpec adam = {.step_count = step_count,
                     .rate = spec->learning_rate,
                     .final_rate = spec->final_learning_rate,
                     .clip = spec->max_gradient_norm,
                     .weight_decay = spec->weight_decay};
    AdamState *state = ARENA_NEW(trainer->arena, AdamState, 1);
    *state = adam_create_state(trainer->arena, objective.size, adam);
    trainer_state_start_optimiser(trainer, (ActiveOptimiser){.adam = state});
    adam_minimise(state, &objective, w);
}

static void start_lbfgs(Trainer *trainer, size_t step_count, size_t history_length, PairPrecision precision) {
    LbfgsState *state = ARENA_NEW(trainer->arena, LbfgsState, 1);
    *state =
        lbfgs_create_state(trainer->arena, trainer->trained_count, step_count, history_length, precision);
    trainer_state_start_optimiser(trainer, (ActiveOptimiser){.lbfgs = state});
}

static void start_broyden(Trainer *trainer, size_t step_count) {
    BroydenState *state = ARENA_NEW(trainer->arena, BroydenState, 1);
    *state = broyden_create_state(trainer->arena, trainer->trained_count, step_count);
    trainer_state_start_optimiser(trainer, (ActiveOptimiser){.broyden = state});
}

static void run_lbfgs_phase(Trainer *trainer, size_t step_count, double *w) {
    Objective objective = {.size = trainer->trained_count,
                           .evaluate = evaluate_full_loss,
                           .observe = observe_after_step,
                           .context = trainer};
    start_lbfgs(trainer, step_count, LBFGS_HISTORY_LENGTH, PAIRS_IN_DOUBLE);
    if (!trainer->has_stopped)
        lbfgs_minimise(trainer->optimiser.lbfgs, &objective, w);
}

static bool should_use_dense_method(size_t parameter_count) {
    return parameter_count <= MAX_DENSE_PARAMETERS;
}

// Minimises the penalised loss on prefixes of `samples`, for the remaining windows of `trainer->schedule`.
static void run_schedule(Trainer *trainer, TiledSamples samples, double *w) {
    Objective objective = {.size = trainer->trained_count,
                           .evaluate = evaluate_penalised_loss,
                           .observe = observe_penalised_step,
                           .context = trainer};
    trainer->penalty = penalty_compute(trainer->trained_count, tiled_samples_get_target_count(&samples));
    trainer->subset = samples;
    QuasiNewtonState *state = get_quasi_newton_state(trainer);
    while (!trainer->has_stopped && sample_schedule_open_window(&trainer->schedule, state->iteration_count)) {
        trainer->subset.count = trainer->schedule.sample_count;
        state->max_iteration_count = trainer->schedule.window_end;
        if (trainer->optimiser.broyden) {
            broyden_minimise(trainer->optimiser.broyden, &objective, w);
            broyden_discard_last_step(trainer->optimiser.broyden);
        } else {
            lbfgs_minimise(trainer->optimiser.lbfgs, &objective, w);
        }
        sample_schedule_close_window(&trainer->schedule, state->iteration_count);
    }
}

// A subset with fewer target values than there are parameters would be overfitted.
static void fit_growing_subsets(Trainer *trainer, size_t step_count, bool is_resuming, double *w) {
    const TiledSamples *samples = trainer->train.samples;
    size_t min_count = trainer->trained_count / samples->dimension;
    if (!is_resuming)
        trainer->schedule = sample_schedule_create(min_count, samples->count, step_count);
    bool has_subsets = min_count < samples->count && step_count > SAMPLE_SCHEDULE_WINDOW_LENGTH;
    run_schedule(trainer, has_subsets ? tiled_samples_create_spread(trainer->arena, samples) : *samples, w);
}

// After a rewind the inverse Hessian is that of an overfitted model, and would lead back to it. A new, short
// history fits the held-out samples without doing so.
static void start_penalised_optimiser(Trainer *trainer, size_t step_count) {
    if (trainer->has_rewound)
        start_lbfgs(trainer, step_count, LBFGS_HISTORY_LENGTH, PAIRS_IN_FLOAT);
    else if (should_use_dense_method(trainer->trained_count))
        start_broyden(trainer, step_count);
    else
        start_lbfgs(trainer, step_count, LONG_HISTORY_LENGTH, PAIRS_IN_FLOAT);
}

// Returns to the selected parameters, and schedules the last tenth of `step_count` steps on all samples.
static void start_refit(Trainer *trainer, size_t step_count, double *w) {
    select_on_held_out_samples(trainer, w);
    memcpy(w, trainer->validation->selected_parameters, trainer->trained_count * sizeof *w);
    trainer->has_rewound = get_quasi_newton_state(trainer)->iteration_count >
                           trainer->schedule.selected_iteration + SAMPLE_SCHEDULE_WINDOW_LENGTH;
    if (trainer->has_rewound)
        start_penalised_optimiser(trainer, step_count);
    size_t count = trainer->problem->train.samples->count;
    trainer->schedule = sample_schedule_create(
        count, count, get_quasi_newton_state(trainer)->iteration_count + step_count / REFIT_DIVISOR);
    trainer->is_refitting = true;
}

static void run_penalised_phase(Trainer *trainer, size_t step_count, double *w) {
    bool is_resuming = trainer->is_resuming;
    Validation *validation = trainer->validation;
    size_t refit_count = validation ? step_count / REFIT_DIVISOR : 0;
    if (validation && !is_resuming) {
        // These parameters are the result if every validation loss is NaN.
        memcpy(validation->selected_parameters, w, trainer->trained_count * sizeof *w);
        select_parameters(trainer, validation, w);
    }
    start_penalised_optimiser(trainer, step_count);
    if (!trainer->is_refitting)
        fit_growing_subsets(trainer, step_count - refit_count, is_resuming, w);
    if (!validation || trainer->has_stopped)
        return;
    // The held-out samples may be the only ones in a corner of the box, so the last steps fit them too.
    if (!trainer->is_refitting)
        start_refit(trainer, step_count, w);
    trainer->validation = nullptr;
    run_schedule(trainer, *trainer->problem->train.samples, w);
}

typedef struct {
    const char *name; // is stored in the attribute `phases` and in the key `optimiser_revision`
    int revision;
    bool needs_validation; // the samples are then held out of the earlier phases too
    void (*run)(Trainer *trainer, size_t step_count, double *w);
} PhaseInfo;

static const PhaseInfo phase_table[PHASE_COUNT] = {
    [PHASE_ADAM] = {.name = "adam", .revision = ADAM_REVISION, .run = run_adam_phase},
    [PHASE_LBFGS] = {.name = "lbfgs", .revision = LBFGS_REVISION, .run = run_lbfgs_phase},
    [PHASE_BROYDEN] = {.name = "broyden",
                       .revision = BROYDEN_REVISION,
                       .needs_validation = true,
                       .run = run_penalised_phase},
};

static bool update_checkpoint(Trainer *trainer) {
    return trainer_state_update_checkpoint(trainer, phase_table[trainer->phase].name);
}

static bool needs_validation(const TrainingSpec *spec) {
    for (Phase phase = 0; phase < PHASE_COUNT; phase++)
        if (spec->step_counts[phase] && phase_table[phase].needs_validation)
            return true;
    return false;
}

static void run_phases(Trainer *trainer, double *w) {
    for (; trainer->phase < PHASE_COUNT && !trainer->has_stopped; trainer->phase++) {
        size_t step_count = trainer->spec->step_counts[trainer->phase];
        if (step_count) {
            record_test_loss_if_due(trainer, w);
            phase_table[trainer->phase].run(trainer, step_count, w);
            if (trainer->best)
                select_parameters(trainer, trainer->best, w);
        }
        trainer->phase_step_counts[trainer->phase] = trainer->history.step_count - trainer->phase_first_step;
        trainer->phase_first_step = trainer->history.step_count;
    }
}

// Returns the number of steps that each phase took, as JSON: [[name, count], ...].
static const char *format_phases(const Trainer *trainer) {
    const char *json = "";
    for (Phase phase = 0; phase < PHASE_COUNT; phase++)
        json = arena_printf(trainer->arena, "%s%s[\"%s\", %zu]", json, phase ? ", " : "",
                            phase_table[phase].name, trainer->phase_step_counts[phase]);
    return arena_printf(trainer->arena, "[%s]", json);
}

TrainingResult trainer_run(Arena *arena, const TrainingSpec *spec, const Problem *problem,
                           const atomic_bool *stop, Checkpointer *checkpointer) {
    const ParameterLayout *layout = &problem->model->layout;
    double *w = problem->parameters;
    Trainer trainer = {.arena = arena,
                       .spec = spec,
                       .problem = problem,
                       .stop = stop,
                       .trained_count = layout->trained_count,
                       .trial_parameters = arena_copy(arena, w, layout->parameter_count, sizeof *w),
                       .train = problem->train,
                       .history = {.arena = arena},
                       .checkpointer = checkpointer};
    if (problem->validation.samples)
        trainer.best = validation_create(arena, problem->validation, layout->trained_count);
    else if (needs_validation(spec))
        trainer.validation = validation_hold_out(arena, &trainer.train, layout->trained_count);
    trainer_state_restore(&trainer);
    run_phases(&trainer, w);
    if (trainer.best && isfinite(trainer.best->min_loss))
        memcpy(w, trainer.best->selected_parameters, layout->trained_count * sizeof *w);
    record_test_loss(&trainer, w);
    return (TrainingResult){.parameters = {.name = "parameters",
                                           .rank = 1,
                                           .shape = {layout->parameter_count},
                                           .values = w,
                                           .attribute_name = "layout",
                                           .attribute_value = layout_format_json(arena, layout)},
                            .loss = history_get_loss_array(&trainer.history, format_phases(&trainer)),
                            .test_loss = history_get_test_loss_array(&trainer.history),
                            .is_complete = !trainer.has_stopped};
}

const char *trainer_format_revisions(Arena *arena, const TrainingSpec *spec) {
    const char *revisions = "";
    for (Phase phase = 0; phase < PHASE_COUNT; phase++)
        if (spec->step_counts[phase])
            revisions = arena_printf(arena, "%s%s%s%d", revisions, *revisions ? " " : "",
                                     phase_table[phase].name, phase_table[phase].revision);
    return revisions;
}

// Returns the size of the largest quasi-Newton state, in vectors of `parameter_count` doubles.
static double count_state_vectors(const TrainingSpec *spec, size_t parameter_count) {
    if (!spec->step_counts[PHASE_BROYDEN])
        return spec->step_counts[PHASE_LBFGS] ? 2 * LBFGS_HISTORY_LENGTH : 0;
    return should_use_dense_method(parameter_count) ? (double)parameter_count / 2 : LONG_HISTORY_LENGTH;
}

TrainingCost trainer_estimate_cost(const TrainingSpec *spec, size_t parameter_count, double train_count,
                                   double test_count) {
    constexpr double GRADIENTS_PER_LINE_SEARCH = 1.3;
    constexpr double FLOPS_PER_STATE_VALUE = 20;
    constexpr double WORK_VECTOR_COUNT = 16;
    double adam_steps = (double)spec->step_counts[PHASE_ADAM];
    double quasi_newton_steps = (double)(spec->step_counts[PHASE_LBFGS] + spec->step_counts[PHASE_BROYDEN]);
    size_t broyden_steps = spec->step_counts[PHASE_BROYDEN];
    double full_batch_steps = (double)spec->step_counts[PHASE_LBFGS] +
                              sample_schedule_estimate_mean_fraction(broyden_steps) * (double)broyden_steps;
    double step_count = adam_steps + quasi_newton_steps;
    double vector_count = count_state_vectors(spec, parameter_count);
    return (TrainingCost){
        .step_count = step_count,
        .gradient_count =
            adam_steps * (spec->batch_size ? fmin((double)spec->batch_size, train_count) : train_count) +
            GRADIENTS_PER_LINE_SEARCH * full_batch_steps * train_count +
            (step_count / TEST_LOSS_INTERVAL + 2) * test_count / 2,
        .optimiser_flops =
            FLOPS_PER_STATE_VALUE * quasi_newton_steps * vector_count * (double)parameter_count,
        .optimiser_bytes = sizeof(double) * (vector_count + WORK_VECTOR_COUNT) * (double)parameter_count};
}
