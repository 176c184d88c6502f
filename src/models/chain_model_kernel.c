// A model is a chain of stages. A tile passes forward through all of them, and back while it is in cache.
#include "kernels/elementary.h"
#include "kernels/logarithm.h"
#include "models/architectures/architecture.h"
#include "models/normalisation.h"

static constexpr size_t DOUBLES_PER_CACHE_LINE = 8;

typedef struct {
    Model model;
    Chain chain;
    EvalContext context;
    size_t sums_offset; // The offset of the stages' sums in the accumulators, after the gradient.
    Row *y_bar;         // [dimension]: the adjoint of the output in the loss.
    // A vector field may invert a product, which is zero in skipped lanes.
    bool can_skip_lanes;
} ChainModel;

static size_t round_up_to_cache_line(size_t count) {
    return (count + DOUBLES_PER_CACHE_LINE - 1) / DOUBLES_PER_CACHE_LINE * DOUBLES_PER_CACHE_LINE;
}

static State split_state(const ChainModel *self, const Row *x) {
    return (State){(Row *)x, (Row *)x + self->chain.builder.n}; // No stage writes to its input.
}

static void join_state(const ChainModel *self, Row *out, State x) {
    int n = self->chain.builder.n;
    memmove(out, x.q, (size_t)n * sizeof *out);
    memmove(out + n, x.p, (size_t)(self->model.dimension - n) * sizeof *out);
}

static Model *chain_model_create(Arena *arena, const ModelConfig *config) {
    ChainModel *self = ARENA_NEW(arena, ChainModel, 1);
    Model *model = &self->model;
    ModelBuilder *builder = &self->chain.builder;
    const ModelShape *shape = &config->shape;
    *builder = (ModelBuilder){.arena = arena,
                              .layout = &model->layout,
                              .is_dry_run = config->is_dry_run,
                              .is_for_prediction = config->is_for_prediction,
                              .n = shape->dimension / 2,
                              .hidden = shape->hidden,
                              .init = shape->init,
                              .output_scale = 1};
    architecture_build_chain(&self->chain, config);
    if (model_has_normalisation(config->spec, shape)) {
        builder->layer = config->spec->depth + 1;
        model->normalisation = builder_declare_tensor(
            builder,
            (Tensor){.name = "units", .shape = {normalisation_get_size(shape->dimension)}, .is_fixed = true});
    }
    layout_assign_offsets(&model->layout);

    for (size_t k = 0; k < self->chain.stage_count; k++)
        model->has_energy |= self->chain.stages[k]->ops->add_generator != nullptr;
    model->has_energy &= shape->task != TASK_MAP || config->spec->is_vector_field || config->spec->is_formula;
    for (int k = 0; k < SCRATCH_COUNT; k++)
        self->context.scratch[k] = builder_allocate_rows(builder, builder->scratch_row_counts[k]);
    self->y_bar = builder_allocate_rows(builder, shape->dimension);
    Row *one = builder_allocate_rows(builder, 1);
    if (one)
        rows_fill(one, 1, 1);
    self->context.one = one;
    self->context.is_for_prediction = config->is_for_prediction;
    self->context.sample_count = TILE;
    self->can_skip_lanes = !config->spec->is_vector_field;
    self->sums_offset = round_up_to_cache_line(model->layout.trained_count + 1);
    model->ops = &PER_BACKEND(model_ops);
    model->dimension = shape->dimension;
    model->accumulator_count = self->sums_offset + round_up_to_cache_line(builder->accumulator_count);
    model->needs_series_fit = builder->needs_series_fit;
    model->flops = builder->flops;
    model->bytes = builder->bytes;
    return model;
}

static void chain_model_load_parameters(Model *model, const double *parameters) {
    ChainModel *self = (ChainModel *)model;
    self->context.w = parameters;
    for (size_t k = 0; k < self->chain.stage_count; k++) {
        Stage *stage = self->chain.stages[k];
        if (stage->ops->load_parameters)
            stage->ops->load_parameters(stage, &self->context);
    }
}

// Sets the step of `stage` from the samples' steps `h`, and returns the context for evaluating it.
static const EvalContext *set_stage_step(ChainModel *self, Stage *stage, const Row *h, double sign) {
    double factor = sign * stage->step.factor;
    stage->h = h && stage->step.uses_step ? h : self->context.one;
    if (factor != 1) {
        rows_scale(stage->scaled_h, factor, stage->h, 1);
        stage->h = stage->scaled_h;
    }
    self->context.h = stage->h;
    return &self->context;
}

static State apply_stages(ChainModel *self, const Row *x, const Row *h) {
    State state = split_state(self, x);
    for (size_t k = 0; k < self->chain.stage_count; k++) {
        Stage *stage = self->chain.stages[k];
        stage->input = state;
        state = stage->ops->apply_forward(stage, set_stage_step(self, stage, h, 1), state);
    }
    return state;
}

static void chain_model_fit_series(Model *model, const Row *x, const Row *h, size_t sample_count) {
    ChainModel *self = (ChainModel *)model;
    self->context.series_sample_count = sample_count;
    apply_stages(self, x, h);
    self->context.series_sample_count = 0;
}

static void chain_model_set_tile_usage(Model *model, int sample_count, bool needs_adjoint) {
    ((ChainModel *)model)->context.sample_count = sample_count;
    ((ChainModel *)model)->context.is_forward_only = !needs_adjoint;
}

static void chain_model_apply_forward(Model *model, const Row *x, const Row *h, Row *y) {
    join_state((ChainModel *)model, y, apply_stages((ChainModel *)model, x, h));
}

static void bind_accumulators(ChainModel *self, double *accumulators) {
    self->context.w_bar = accumulators;
    self->context.accumulators = accumulators + self->sums_offset;
}

static void chain_model_apply_adjoint(Model *model, Row *x_bar, double *accumulators) {
    ChainModel *self = (ChainModel *)model;
    bind_accumulators(self, accumulators);
    for (size_t k = self->chain.stage_count; k-- > 0;) {
        Stage *stage = self->chain.stages[k];
        self->context.h = stage->h;
        stage->ops->apply_adjoint(stage, &self->context, stage->input, split_state(self, x_bar));
    }
}

static void chain_model_finish_gradient(Model *model, double *accumulators) {
    ChainModel *self = (ChainModel *)model;
    bind_accumulators(self, accumulators);
    for (size_t k = 0; k < self->chain.stage_count; k++) {
        Stage *stage = self->chain.stages[k];
        if (stage->ops->finish_gradient)
            stage->ops->finish_gradient(stage, &self->context);
    }
}

static double chain_model_compute_min_singular_value(Model *model, double upper_bound) {
    ChainModel *self = (ChainModel *)model;
    bool has_linear_system = false;
    for (size_t k = 0; k < self->chain.stage_count; k++) {
        Stage *stage = self->chain.stages[k];
        self->context.h = stage->h;
        if (stage->ops->compute_min_singular_value) {
            upper_bound = stage->ops->compute_min_singular_value(stage, &self->context, upper_bound);
            has_linear_system = true;
        }
    }
    return has_linear_system ? upper_bound : NAN;
}

static void chain_model_apply_inverse(Model *model, const Row *y, const Row *h, Row *x) {
    ChainModel *self = (ChainModel *)model;
    State state = split_state(self, y);
    for (size_t k = self->chain.stage_count; k-- > 0;) {
        Stage *stage = self->chain.stages[k];
        state = stage->ops->apply_inverse
                    ? stage->ops->apply_inverse(stage, set_stage_step(self, stage, h, 1), state)
                    : stage->ops->apply_forward(stage, set_stage_step(self, stage, h, -1), state);
    }
    join_state(self, x, state);
}

// At h = 0 only the stages that ignore the step change the state, so each generator is evaluated at the
// output of the preceding ones.
static void chain_model_compute_energy(Model *model, const Row *x, Row *out) {
    ChainModel *self = (ChainModel *)model;
    State state = split_state(self, x);
    double orientation = 1; // The sign of the symplectic form in the coordinates of `state`.
    rows_fill(out, 0, 1);
    for (size_t k = 0; k < self->chain.stage_count && model->has_energy; k++) {
        Stage *stage = self->chain.stages[k];
        if (!stage->step.uses_step)
            state = stage->ops->apply_forward(stage, set_stage_step(self, stage, nullptr, 1), state);
        else if (stage->ops->add_generator)
            stage->ops->add_generator(stage, &self->context, state, orientation * stage->step.factor, out);
        if (stage->ops->is_antisymplectic)
            orientation = -orientation;
    }
}

// Returns |`error`|^(`norm` - 1) with the sign of `error`.
INLINE Vec compute_signed_power(Vec error, double norm) {
    Vec power = vec_exp((norm - 1) * vec_log(vec_max(vec_broadcast(1e-300), vec_abs(error))));
    return (Vec)((Bits)power | vec_sign(error));
}

static double chain_model_compute_loss(Model *model, const LossTile *tile, double *accumulators) {
    ChainModel *self = (ChainModel *)model;
    self->context.sample_count = self->can_skip_lanes ? (int)tile->count : TILE;
    State y = apply_stages(self, tile->x, tile->h);
    Row sample_mask = *self->context.one;
    for (size_t lane = tile->count; lane < TILE; lane++)
        sample_mask.lanes[lane] = 0;
    Vec sum = {};
    for (int i = 0, n = self->chain.builder.n; i < model->dimension; i++) {
        const Row *image = i < n ? y.q + i : y.p + (i - n);
        double scale = tile->scales[i], norm = tile->norm;
        Vec coordinate_sum = {};
        EACH_VEC (v, 1) {
            Vec error = (VEC(image)[v] - VEC(tile->y + i)[v]) * scale;
            Vec derivative = (norm == 2 ? error : compute_signed_power(error, norm)) * VEC(&sample_mask)[v];
            coordinate_sum += derivative * error;
            VEC(self->y_bar + i)[v] = derivative * scale;
        }
        sum += coordinate_sum;
    }
    self->context.data_begin = tile->x;
    self->context.data_end = tile->x + model->dimension;
    if (accumulators)
        chain_model_apply_adjoint(model, self->y_bar, accumulators);
    self->context.data_begin = self->context.data_end = nullptr;
    self->context.sample_count = TILE;
    return vec_sum(sum);
}

const ModelOps PER_BACKEND(model_ops) = {
    .create_model = chain_model_create,
    .load_parameters = chain_model_load_parameters,
    .fit_series = chain_model_fit_series,
    .set_tile_usage = chain_model_set_tile_usage,
    .apply_forward = chain_model_apply_forward,
    .apply_adjoint = chain_model_apply_adjoint,
    .compute_min_singular_value = chain_model_compute_min_singular_value,
    .apply_inverse = chain_model_apply_inverse,
    .compute_energy = chain_model_compute_energy,
    .compute_loss = chain_model_compute_loss,
    .finish_gradient = chain_model_finish_gradient,
};
