#include "kernels/rows.h"
#include "models/tile_predictor.h"
#include "ode/integrator.h"

#include <math.h>

// A vector field is integrated in intervals of one unit of normalised time, or in MAX_INTERVALS longer ones.
// An orbit that needs more than MAX_STEPS_PER_INTERVAL steps in an interval counts as stiff or singular.
static constexpr int MAX_INTERVALS = 1'000'000;
static constexpr int MAX_STEPS_PER_INTERVAL = 1000;
static constexpr double INTEGRATION_TOLERANCE = 1e-12;

typedef enum { OUTPUT_STATE, OUTPUT_VELOCITY } OutputKind;

struct TilePredictor {
    Model *model;
    size_t dimension;
    Normalisation normalisation;
    Row *x, *y, *h;        // The current tile's input, output and step sizes, in normalised units.
    const Row *model_step; // It is `h` for a map that takes the step as an input, else null.
    double *accumulators;  // The adjoint writes the parameters' gradient here; nothing reads it.

    // Only a vector field has these. An augmented state is a state followed by a covector.
    Integrator *integrator, *augmented_integrator;
    double *integrated_states; // [TILE, dimension]
    double *augmented_states;  // [TILE, 2 dimension]
};

static void evaluate_field(void *context, const Row *x, Row *velocity) {
    Model *model = ((TilePredictor *)context)->model;
    model->ops->apply_forward(model, x, nullptr, velocity);
}

// A row of the flow's Jacobian is a covector v, integrated backwards along the orbit with dv/dt = -Df' v.
static void evaluate_augmented_field(void *context, const Row *x, Row *velocity) {
    TilePredictor *predictor = context;
    size_t dimension = predictor->dimension;
    evaluate_field(context, x, velocity);
    for (size_t i = dimension; i < 2 * dimension; i++)
        for (int lane = 0; lane < TILE; lane++)
            velocity[i].lanes[lane] = -x[i].lanes[lane];
    predictor->model->ops->apply_adjoint(predictor->model, velocity + dimension, predictor->accumulators);
}

static void create_integrators(Arena *arena, TilePredictor *predictor) {
    int dimension = predictor->model->dimension;
    VectorField field = {.evaluate = evaluate_field, .context = predictor, .dimension = dimension};
    VectorField augmented_field = {
        .evaluate = evaluate_augmented_field, .context = predictor, .dimension = 2 * dimension};
    predictor->integrator = integrator_create(arena, field, INTEGRATION_TOLERANCE, MAX_STEPS_PER_INTERVAL);
    predictor->augmented_integrator =
        integrator_create(arena, augmented_field, INTEGRATION_TOLERANCE, MAX_STEPS_PER_INTERVAL);
    predictor->integrated_states = ARENA_NEW(arena, double, predictor->dimension *TILE);
    predictor->augmented_states = ARENA_NEW(arena, double, 2 * predictor->dimension * TILE);
}

static Normalisation create_normalisation(Arena *arena, const Model *model, const double *parameters) {
    if (model->normalisation)
        return normalisation_view(parameters + model->normalisation->offset, model->dimension);
    double *identity = ARENA_NEW(arena, double, (size_t)normalisation_get_size(model->dimension));
    normalisation_set_identity(identity, (size_t)model->dimension);
    return normalisation_view(identity, model->dimension);
}

static TilePredictor *tile_predictor_create(Arena *arena, const ModelConfig *config, const double *parameters,
                                            size_t parameter_count, Error *error) {
    ModelConfig prediction_config = *config;
    prediction_config.is_for_prediction = true;
    Model *model = PER_BACKEND(model_ops).create_model(arena, &prediction_config);
    if (parameter_count != model->layout.parameter_count) {
        error_set_failure(error, "%s has %zu parameters, but %zu are stored", config->spec->name,
                          model->layout.parameter_count, parameter_count);
        return nullptr;
    }
    model->ops->load_parameters(model, parameters);
    TilePredictor *predictor = ARENA_NEW(arena, TilePredictor, 1);
    size_t dimension = (size_t)model->dimension;
    *predictor = (TilePredictor){.model = model,
                                 .dimension = dimension,
                                 .normalisation = create_normalisation(arena, model, parameters),
                                 .x = ARENA_NEW(arena, Row, dimension),
                                 .y = ARENA_NEW(arena, Row, dimension),
                                 .h = ARENA_NEW(arena, Row, 1),
                                 .accumulators = ARENA_NEW(arena, double, model->accumulator_count)};
    if (config->spec->is_vector_field)
        create_integrators(arena, predictor);
    else if (config->shape.task == TASK_STEPPED)
        predictor->model_step = predictor->h;
    return predictor;
}

static Model *tile_predictor_get_model(const TilePredictor *predictor) {
    return predictor->model;
}

static Normalisation tile_predictor_get_normalisation(const TilePredictor *predictor) {
    return predictor->normalisation;
}

// Loads the tile that starts at state `first_index` of `total_count` into `x` and `h`. Returns its number of
// samples.
static size_t load_tile(TilePredictor *predictor, const double *states, StepSizes steps, size_t first_index,
                        size_t total_count) {
    size_t sample_count = tile_get_sample_count(first_index, total_count);
    Normalisation normalisation = predictor->normalisation;
    Row *x = predictor->x;
    predictor->model->ops->set_tile_usage(predictor->model, IS_NARROW_TILE ? (int)sample_count : TILE, false);
    tile_load(x, states + first_index * predictor->dimension, sample_count, predictor->dimension);
    for (size_t i = 0; i < predictor->dimension && predictor->model->normalisation; i++)
        for (int lane = 0; lane < TILE; lane++)
            x[i].lanes[lane] = (x[i].lanes[lane] - normalisation.centre[i]) / normalisation.scale[i];
    for (size_t lane = 0; lane < TILE; lane++) {
        size_t index = first_index + (lane < sample_count ? lane : 0);
        predictor->h->lanes[lane] =
            (steps.per_sample ? steps.per_sample[index] : steps.uniform) / normalisation.duration;
    }
    return sample_count;
}

// Converts `y` to the data's units, and writes its first `sample_count` samples to `output`.
static void store_tile(TilePredictor *predictor, OutputKind kind, double *output, size_t sample_count) {
    Normalisation normalisation = predictor->normalisation;
    for (size_t i = 0; i < predictor->dimension && predictor->model->normalisation; i++) {
        double scale = kind == OUTPUT_VELOCITY ? normalisation.scale[i] / normalisation.duration
                                               : normalisation.scale[i];
        double shift = kind == OUTPUT_VELOCITY ? 0 : normalisation.centre[i];
        for (int lane = 0; lane < TILE; lane++)
            predictor->y[i].lanes[lane] = predictor->y[i].lanes[lane] * scale + shift;
    }
    tile_store(output, predictor->y, sample_count, predictor->dimension);
}

static void evaluate_tile(TilePredictor *predictor) {
    predictor->model->ops->apply_forward(predictor->model, predictor->x, predictor->model_step, predictor->y);
}

// Integrates each of `states` in place over the time in its lane of `h`, negated for DIRECTION_INVERSE.
static void integrate_tile(Integrator *integrator, const Row *h, Direction direction, double *states,
                           size_t sample_count) {
    double remaining_times[TILE], intervals[TILE] = {}, max_interval = 1;
    for (size_t lane = 0; lane < sample_count; lane++) {
        remaining_times[lane] = direction == DIRECTION_INVERSE ? -h->lanes[lane] : h->lanes[lane];
        max_interval = fmax(max_interval, fabs(remaining_times[lane]) / MAX_INTERVALS);
    }
    for (bool should_continue = true; should_continue;) {
        should_continue = false;
        for (size_t lane = 0; lane < sample_count; lane++) {
            double remaining = remaining_times[lane];
            intervals[lane] = fabs(remaining) > max_interval ? copysign(max_interval, remaining) : remaining;
            remaining_times[lane] -= intervals[lane];
            should_continue |= fabs(remaining_times[lane]) > 0;
        }
        size_t failed_count = integrator_advance(integrator, states, intervals, sample_count);
        should_continue &= failed_count < sample_count;
    }
}

static void step_tile(TilePredictor *predictor, Direction direction, size_t sample_count) {
    Model *model = predictor->model;
    if (predictor->integrator) {
        double *states = predictor->integrated_states;
        tile_store(states, predictor->x, sample_count, predictor->dimension);
        integrate_tile(predictor->integrator, predictor->h, direction, states, sample_count);
        tile_load(predictor->y, states, sample_count, predictor->dimension);
    } else if (direction == DIRECTION_INVERSE) {
        model->ops->apply_inverse(model, predictor->x, predictor->model_step, predictor->y);
    } else {
        evaluate_tile(predictor);
    }
}

static void tile_predictor_step(TilePredictor *predictor, const double *states, StepSizes steps,
                                Direction direction, double *images, size_t count) {
    for (size_t first_index = 0; first_index < count; first_index += TILE) {
        size_t sample_count = load_tile(predictor, states, steps, first_index, count);
        step_tile(predictor, direction, sample_count);
        store_tile(predictor, OUTPUT_STATE, images + first_index * predictor->dimension, sample_count);
    }
}

static void tile_predictor_compute_field(TilePredictor *predictor, const double *states, double *velocities,
                                         size_t count) {
    for (size_t first_index = 0; first_index < count; first_index += TILE) {
        size_t sample_count = load_tile(predictor, states, (StepSizes){}, first_index, count);
        evaluate_tile(predictor);
        store_tile(predictor, OUTPUT_VELOCITY, velocities + first_index * predictor->dimension, sample_count);
    }
}

// The lanes of one adjoint pass. Each has its own state, or, for a single state, its own row of the Jacobian.
typedef struct {
    size_t lane_count, first_row;
    size_t state_stride, row_stride; // from one lane to the next; one of them is 0 and the other 1
} JacobianPass;

// Sets `y` to the pass's rows of the normalised Jacobians of the preceding step_tile.
static void compute_jacobian_rows(TilePredictor *predictor, JacobianPass pass) {
    size_t dimension = predictor->dimension;
    if (!predictor->integrator) {
        rows_fill(predictor->y, 0, (int)dimension);
        for (size_t lane = 0; lane < pass.lane_count; lane++)
            predictor->y[pass.first_row + lane * pass.row_stride].lanes[lane] = 1;
        predictor->model->ops->apply_adjoint(predictor->model, predictor->y, predictor->accumulators);
        return;
    }
    double *augmented = predictor->augmented_states;
    for (size_t lane = 0; lane < pass.lane_count; lane++)
        for (size_t j = 0; j < dimension; j++) {
            augmented[2 * dimension * lane + j] =
                predictor->integrated_states[dimension * lane * pass.state_stride + j];
            augmented[2 * dimension * lane + dimension + j] = j == pass.first_row + lane * pass.row_stride;
        }
    integrate_tile(predictor->augmented_integrator, predictor->h, DIRECTION_INVERSE, augmented,
                   pass.lane_count);
    for (size_t lane = 0; lane < pass.lane_count; lane++)
        for (size_t j = 0; j < dimension; j++)
            predictor->y[j].lanes[lane] = augmented[2 * dimension * lane + dimension + j];
}

// Converts `y` to the data's units, and writes it to the tile's `jacobians`.
static void store_jacobian_rows(const TilePredictor *predictor, JacobianPass pass, double *jacobians) {
    size_t dimension = predictor->dimension;
    const double *scale = predictor->normalisation.scale;
    for (size_t lane = 0; lane < pass.lane_count; lane++) {
        size_t i = pass.first_row + lane * pass.row_stride;
        double *row = jacobians + (lane * pass.state_stride * dimension + i) * dimension;
        for (size_t j = 0; j < dimension; j++)
            row[j] = predictor->y[j].lanes[lane] * scale[i] / scale[j];
    }
}

static void tile_predictor_compute_jacobians(TilePredictor *predictor, const double *states, StepSizes steps,
                                             double *jacobians, size_t count) {
    size_t dimension = predictor->dimension;
    for (size_t first_index = 0; first_index < count; first_index += TILE) {
        size_t sample_count = load_tile(predictor, states, steps, first_index, count);
        bool is_single = sample_count == 1; // If so, load_tile has put the state in every lane.
        predictor->model->ops->set_tile_usage(predictor->model, TILE, true);
        step_tile(predictor, DIRECTION_FORWARD, sample_count);
        for (size_t i = 0; i < dimension; i += is_single ? TILE : 1) {
            JacobianPass pass = {.lane_count = is_single ? tile_get_sample_count(i, dimension) : sample_count,
                                 .first_row = i,
                                 .state_stride = !is_single,
                                 .row_stride = is_single};
            compute_jacobian_rows(predictor, pass);
            store_jacobian_rows(predictor, pass, jacobians + first_index * dimension * dimension);
        }
    }
}

static void tile_predictor_compute_energy(TilePredictor *predictor, const double *states, double *energies,
                                          size_t count) {
    for (size_t first_index = 0; first_index < count; first_index += TILE) {
        size_t sample_count = load_tile(predictor, states, (StepSizes){}, first_index, count);
        predictor->model->ops->compute_energy(predictor->model, predictor->x, predictor->y);
        for (size_t lane = 0; lane < sample_count; lane++)
            energies[first_index + lane] = predictor->normalisation.energy * predictor->y->lanes[lane];
    }
}

static double tile_predictor_compute_min_singular_value(TilePredictor *predictor, const double *states,
                                                        StepSizes steps, size_t count) {
    double min_value = INFINITY;
    for (size_t first_index = 0; first_index < count && !isnan(min_value); first_index += TILE) {
        load_tile(predictor, states, steps, first_index, count);
        evaluate_tile(predictor);
        min_value = predictor->model->ops->compute_min_singular_value(predictor->model, min_value);
    }
    return min_value;
}

const TilePredictorOps PER_BACKEND(tile_predictor_ops) = {
    .create = tile_predictor_create,
    .get_model = tile_predictor_get_model,
    .get_normalisation = tile_predictor_get_normalisation,
    .step = tile_predictor_step,
    .compute_jacobians = tile_predictor_compute_jacobians,
    .compute_field = tile_predictor_compute_field,
    .compute_energy = tile_predictor_compute_energy,
    .compute_min_singular_value = tile_predictor_compute_min_singular_value,
};
