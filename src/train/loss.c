#include "train/loss.h"

#include <math.h>
#include <omp.h>
#include <string.h>

static constexpr int MAX_CHUNKS = 32;
static constexpr int MIN_TILES_PER_CHUNK = 4;
// With less work in a chunk, clearing and adding its accumulators would take a measurable share of the time.
static constexpr double MIN_CHUNK_FLOPS = 1.5e7;

struct Loss {
    int thread_count;
    Model **models; // [thread_count]
    const TiledSamples *probe;
    // [slots, accumulator_count]; slot 0 receives the total. Each chunk has a slot, but a single thread needs
    // only two.
    double *accumulators;
};

Loss *loss_create(Arena *arena, const ModelConfig *config, Model *model, const TiledSamples *probe,
                  int thread_count) {
    thread_count = thread_count < 1 ? 1 : thread_count > MAX_CHUNKS ? MAX_CHUNKS : thread_count;
    size_t accumulator_count = model->accumulator_count * (thread_count > 1 ? MAX_CHUNKS : 2);
    Loss *loss = ARENA_NEW(arena, Loss, 1);
    *loss = (Loss){.thread_count = thread_count,
                   .models = ARENA_NEW(arena, Model *, (size_t)thread_count),
                   .probe = probe,
                   .accumulators = ARENA_NEW(arena, double, accumulator_count)};
    for (int thread = 0; thread < thread_count; thread++)
        loss->models[thread] = thread ? model->ops->create_model(arena, config) : model;
    return loss;
}

typedef struct {
    const Loss *loss;
    LossTerms terms;
    const double *parameters;
    bool needs_gradient;
    size_t chunk_count;
    double chunk_sums[MAX_CHUNKS];
} LossEvaluation;

static double *get_accumulators(const Loss *loss, size_t slot) {
    return loss->accumulators + slot * loss->models[0]->accumulator_count;
}

static void prepare_model(const LossEvaluation *evaluation, Model *model) {
    model->ops->load_parameters(model, evaluation->parameters);
    if (evaluation->loss->probe) {
        LossTile probe = tiled_samples_get_tile(evaluation->loss->probe, 0);
        model->ops->fit_series(model, probe.x, probe.h, evaluation->terms.samples->count);
    }
}

static void evaluate_chunk(LossEvaluation *evaluation, Model *model, size_t chunk, size_t slot) {
    double *accumulators = evaluation->needs_gradient ? get_accumulators(evaluation->loss, slot) : nullptr;
    if (accumulators)
        memset(accumulators, 0, model->accumulator_count * sizeof *accumulators);
    size_t tile_count = tile_count_for_samples(evaluation->terms.samples->count);
    size_t first_tile = chunk * tile_count / evaluation->chunk_count;
    size_t end_tile = (chunk + 1) * tile_count / evaluation->chunk_count;
    double sum = 0;
    for (size_t k = first_tile; k < end_tile; k++) {
        LossTile tile = tiled_samples_get_tile(evaluation->terms.samples, k);
        tile.scales = evaluation->terms.scales;
        tile.norm = evaluation->terms.norm;
        sum += model->ops->compute_loss(model, &tile, accumulators);
    }
    evaluation->chunk_sums[chunk] = sum;
}

// Adds the accumulators [begin, end) of `slot` to those of slot 0.
static void add_to_total(const LossEvaluation *evaluation, size_t slot, size_t begin, size_t end) {
    if (!evaluation->needs_gradient)
        return;
    double *restrict total = evaluation->loss->accumulators;
    const double *restrict part = get_accumulators(evaluation->loss, slot);
    for (size_t i = begin; i < end; i++)
        total[i] += part[i];
}

static void evaluate_serial(LossEvaluation *evaluation) {
    Model *model = evaluation->loss->models[0];
    prepare_model(evaluation, model);
    evaluate_chunk(evaluation, model, 0, 0);
    for (size_t chunk = 1; chunk < evaluation->chunk_count; chunk++) {
        evaluate_chunk(evaluation, model, chunk, 1);
        add_to_total(evaluation, 1, 0, model->accumulator_count);
    }
}

static void evaluate_parallel(LossEvaluation *evaluation) {
    const Loss *loss = evaluation->loss;
#pragma omp parallel num_threads(loss->thread_count)
    {
        size_t thread = (size_t)omp_get_thread_num(), thread_count = (size_t)omp_get_num_threads();
        Model *model = loss->models[thread];
        prepare_model(evaluation, model);
#pragma omp for schedule(dynamic)
        for (size_t chunk = 0; chunk < evaluation->chunk_count; chunk++)
            evaluate_chunk(evaluation, model, chunk, chunk);
        size_t count = model->accumulator_count;
        for (size_t chunk = 1; chunk < evaluation->chunk_count; chunk++)
            add_to_total(evaluation, chunk, thread * count / thread_count,
                         (thread + 1) * count / thread_count);
    }
}

// Returns 1 or an even number. It determines the order of the sums, so changing it changes trained bits.
static size_t choose_chunk_count(const Model *model, double sample_count) {
    double count = fmin(fmin(MAX_CHUNKS, sample_count / TILE / MIN_TILES_PER_CHUNK),
                        model->flops * sample_count / MIN_CHUNK_FLOPS);
    return count < 2 ? 1 : (size_t)count / 2 * 2;
}

double loss_evaluate(Loss *loss, LossTerms terms, const double *parameters, double *gradient) {
    Model *model = loss->models[0];
    LossEvaluation evaluation = {.loss = loss,
                                 .terms = terms,
                                 .parameters = parameters,
                                 .needs_gradient = gradient != nullptr,
                                 .chunk_count = choose_chunk_count(model, (double)terms.samples->count)};
    if (loss->thread_count > 1 && evaluation.chunk_count > 1)
        evaluate_parallel(&evaluation);
    else
        evaluate_serial(&evaluation);

    double sum = 0;
    for (size_t chunk = 0; chunk < evaluation.chunk_count; chunk++)
        sum += evaluation.chunk_sums[chunk];
    double mean = sum / (double)tiled_samples_get_target_count(terms.samples);
    double value = terms.norm == 2 ? mean : pow(mean, 2 / terms.norm);
    if (gradient) {
        double factor = sum > 0 ? 2 * value / sum : 0;
        model->ops->finish_gradient(model, loss->accumulators);
        for (size_t i = 0; i < model->layout.trained_count; i++)
            gradient[i] = factor * loss->accumulators[i];
    }
    return value;
}
