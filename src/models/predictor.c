#include "models/predictor.h"

#include "base/task_control.h"
#include "models/tile_predictor.h"
#include "models/trajectory_stepper.h"

#include <math.h>
#include <string.h>

// A last tile of up to this many states is faster as narrow tiles.
static constexpr size_t MAX_NARROW_COUNT_AVX2 = 24;
static constexpr size_t MAX_NARROW_COUNT_AVX512 = 12;

typedef struct {
    const TilePredictorOps *ops;
    TilePredictor *self;
} TilePath;

struct Predictor {
    Model *model;
    size_t dimension;
    bool is_flow;
    Normalisation normalisation;
    double *rollout_states; // [TILE, dimension]
    TilePath wide, narrow;
    size_t max_narrow_count; // It is 0 if there is no narrow path.

    // Only a trajectory model has these. They replace the stages of `model`.
    TrajectoryModel trajectory_model;
    TrajectoryStepper *stepper;
    size_t covariate_count;
};

static Predictor *create_trajectory_predictor(Arena *arena, const ModelConfig *config,
                                              const double *parameters, size_t parameter_count,
                                              Error *error) {
    Predictor *predictor = ARENA_NEW(arena, Predictor, 1);
    TrajectoryModel *fitted = &predictor->trajectory_model;
    if (!trajectory_model_decode(arena, config, parameters, parameter_count, fitted, error))
        return nullptr;
    predictor->model = model_create(arena, config, backend_get_selected());
    predictor->model->layout.trained_count = (size_t)fitted->shooting->weight_count;
    predictor->dimension = (size_t)predictor->model->dimension;
    predictor->normalisation = (Normalisation){.centre = fitted->units.centres + 1,
                                               .scale = fitted->units.scales + 1,
                                               .duration = fitted->units.scales[0],
                                               .energy = 1};
    predictor->rollout_states = arena_allocate(arena, predictor->dimension * TILE, sizeof(double));
    predictor->stepper = trajectory_stepper_create(arena, fitted);
    predictor->covariate_count = (size_t)series_get_covariate_count(&fitted->shape);
    return predictor;
}

Predictor *predictor_create(Arena *arena, const ModelConfig *config, const double *parameters,
                            size_t parameter_count, Error *error) {
    if (config->spec->create_equations)
        return create_trajectory_predictor(arena, config, parameters, parameter_count, error);
    Backend backend = backend_get_selected();
    TilePath wide = {BACKEND_SELECT(tile_predictor_ops, backend)},
             narrow = {BACKEND_FIND_NARROW(tile_predictor_ops, backend)};
    wide.self = wide.ops->create(arena, config, parameters, parameter_count, error);
    if (!wide.self)
        return nullptr;
    if (narrow.ops)
        narrow.self = narrow.ops->create(arena, config, parameters, parameter_count, error);
    Model *model = wide.ops->get_model(wide.self);
    Predictor *predictor = ARENA_NEW(arena, Predictor, 1);
    *predictor = (Predictor){.model = model,
                             .dimension = (size_t)model->dimension,
                             .is_flow = config->spec->is_flow && config->shape.symmetry == SYMMETRY_NONE,
                             .normalisation = wide.ops->get_normalisation(wide.self),
                             .rollout_states = arena_allocate(arena, (size_t)model->dimension, sizeof(Row)),
                             .wide = wide,
                             .narrow = narrow};
    if (narrow.ops)
        predictor->max_narrow_count =
            backend == BACKEND_AVX2 ? MAX_NARROW_COUNT_AVX2 : MAX_NARROW_COUNT_AVX512;
    return predictor;
}

Normalisation predictor_get_normalisation(const Predictor *predictor) {
    return predictor->normalisation;
}

const TrajectoryModel *predictor_find_trajectory_model(const Predictor *predictor) {
    return predictor->stepper ? &predictor->trajectory_model : nullptr;
}

const Model *predictor_get_model(const Predictor *predictor) {
    return predictor->model;
}

// Consecutive states that one path evaluates.
typedef struct {
    TilePath path;
    size_t first_index, count;
} StateRange;

// Returns the range that starts at state `first_index` of `total_count`. It is empty after the last state.
static StateRange get_range(const Predictor *predictor, size_t first_index, size_t total_count) {
    size_t count = total_count - first_index, last_count = count % TILE;
    if (count <= predictor->max_narrow_count)
        return (StateRange){predictor->narrow, first_index, count};
    return (StateRange){predictor->wide, first_index,
                        last_count <= predictor->max_narrow_count ? count - last_count : count};
}

#define EACH_RANGE(range, predictor, total_count)                                                            \
    for (StateRange range = get_range(predictor, 0, total_count); (range).count > 0;                         \
         (range) = get_range(predictor, (range).first_index + (range).count, total_count))

static StepSizes get_range_steps(StepSizes steps, StateRange range) {
    return (StepSizes){.per_sample = steps.per_sample ? steps.per_sample + range.first_index : nullptr,
                       .uniform = steps.uniform};
}

static void step_trajectory_model(Predictor *predictor, const double *states, StepSizes steps,
                                  Direction direction, double *images, size_t count) {
    for (size_t first = 0; first < count; first += TILE) {
        size_t sample_count = tile_get_sample_count(first, count), offset = first * predictor->dimension;
        double signed_steps[TILE];
        for (size_t k = 0; k < sample_count; k++)
            signed_steps[k] = (direction == DIRECTION_INVERSE ? -1 : 1) *
                              (steps.per_sample ? steps.per_sample[first + k] : steps.uniform);
        trajectory_stepper_advance(
            predictor->stepper, states + offset, signed_steps,
            steps.covariates ? steps.covariates + 2 * first * predictor->covariate_count : nullptr,
            images + offset, sample_count);
    }
}

void predictor_step(Predictor *predictor, const double *states, StepSizes steps, Direction direction,
                    double *images, size_t count) {
    if (predictor->stepper) {
        step_trajectory_model(predictor, states, steps, direction, images, count);
        return;
    }
    EACH_RANGE (range, predictor, count) {
        size_t offset = range.first_index * predictor->dimension;
        range.path.ops->step(range.path.self, states + offset, get_range_steps(steps, range), direction,
                             images + offset, range.count);
    }
}

// Computes point `point_index` of the tile of orbits that starts at `first_orbit`.
static void compute_rollout_point(Predictor *predictor, const PredictorRollout *rollout, size_t first_orbit,
                                  size_t point_index, double *states) {
    size_t dimension = predictor->dimension, state_bytes = dimension * sizeof *states;
    size_t orbit_count = tile_get_sample_count(first_orbit, rollout->orbit_count);
    size_t source_point = predictor->is_flow && rollout->times ? 0 : point_index - 1;
    size_t source_index = first_orbit * rollout->orbit_stride + source_point * rollout->point_stride;
    size_t target_index = first_orbit * rollout->orbit_stride + point_index * rollout->point_stride;
    double *buffer = predictor->rollout_states, steps[TILE], covariates[TILE * 2 * MAX_SHOOTING_COVARIATES];
    size_t covariate_count = predictor->covariate_count;
    for (size_t j = 0; j < orbit_count; j++) {
        size_t offset = j * rollout->orbit_stride;
        memcpy(buffer + j * dimension, states + (source_index + offset) * dimension, state_bytes);
        steps[j] = rollout->times
                       ? rollout->times[target_index + offset] - rollout->times[source_index + offset]
                       : rollout->uniform_step;
        for (size_t end = 0; end < 2 && covariate_count > 0; end++)
            memcpy(covariates + (2 * j + end) * covariate_count,
                   rollout->covariates ? rollout->covariates +
                                             ((end ? target_index : source_index) + offset) * covariate_count
                                       : rollout->orbit_parameters + (first_orbit + j) * covariate_count,
                   covariate_count * sizeof *covariates);
    }
    predictor_step(predictor, buffer, (StepSizes){.per_sample = steps, .covariates = covariates},
                   rollout->direction, buffer, orbit_count);
    for (size_t j = 0; j < orbit_count; j++)
        memcpy(states + (target_index + j * rollout->orbit_stride) * dimension, buffer + j * dimension,
               state_bytes);
}

void predictor_compute_rollout(Predictor *predictor, const PredictorRollout *rollout, double *states) {
    for (size_t point_index = 1; point_index <= rollout->step_count && !is_stopped(rollout->stop);
         point_index++)
        for (size_t first_orbit = 0; first_orbit < rollout->orbit_count; first_orbit += TILE)
            compute_rollout_point(predictor, rollout, first_orbit, point_index, states);
}

// Sets the Jacobians of a trajectory model by central differences, to about 1e-8. Column c is column
// c % dimension of state c / dimension, and takes two adjacent lanes of a tile.
static void estimate_jacobians(Predictor *predictor, const double *states, StepSizes steps, double *jacobians,
                               size_t count) {
    constexpr double RELATIVE_STEP = 1e-4;
    size_t dimension = predictor->dimension, total_lane_count = 2 * dimension * count;
    double *points = predictor->rollout_states, lane_steps[TILE];
    const double *scale = predictor->normalisation.scale;
    for (size_t first = 0; first < total_lane_count; first += TILE) {
        size_t lane_count = tile_get_sample_count(first, total_lane_count);
        for (size_t lane = 0; lane < lane_count; lane++) {
            size_t column = (first + lane) / 2, k = column / dimension, j = column % dimension;
            memcpy(points + lane * dimension, states + k * dimension, dimension * sizeof *points);
            points[lane * dimension + j] += (lane % 2 ? -RELATIVE_STEP : RELATIVE_STEP) * scale[j];
            lane_steps[lane] = steps.per_sample ? steps.per_sample[k] : steps.uniform;
        }
        predictor_step(predictor, points, (StepSizes){.per_sample = lane_steps}, DIRECTION_FORWARD, points,
                       lane_count);
        for (size_t lane = 0; lane < lane_count; lane += 2) {
            size_t column = (first + lane) / 2, k = column / dimension, j = column % dimension;
            const double *pair = points + lane * dimension;
            for (size_t i = 0; i < dimension; i++)
                jacobians[(k * dimension + i) * dimension + j] =
                    (pair[i] - pair[dimension + i]) / (2 * RELATIVE_STEP * scale[j]);
        }
    }
}

void predictor_compute_jacobians(Predictor *predictor, const double *states, StepSizes steps,
                                 double *jacobians, size_t count) {
    size_t dimension = predictor->dimension;
    if (predictor->stepper) {
        estimate_jacobians(predictor, states, steps, jacobians, count);
        return;
    }
    EACH_RANGE (range, predictor, count) {
        size_t offset = range.first_index * dimension;
        range.path.ops->compute_jacobians(range.path.self, states + offset, get_range_steps(steps, range),
                                          jacobians + offset * dimension, range.count);
    }
}

void predictor_compute_field(Predictor *predictor, const double *states, double *velocities, size_t count) {
    EACH_RANGE (range, predictor, count) {
        size_t offset = range.first_index * predictor->dimension;
        range.path.ops->compute_field(range.path.self, states + offset, velocities + offset, range.count);
    }
}

bool predictor_compute_energy(Predictor *predictor, const double *states, double *energies, size_t count) {
    if (predictor->stepper)
        return false;
    EACH_RANGE (range, predictor, count)
        range.path.ops->compute_energy(range.path.self, states + range.first_index * predictor->dimension,
                                       energies + range.first_index, range.count);
    return predictor->model->has_energy;
}

double predictor_compute_min_singular_value(Predictor *predictor, const double *states, StepSizes steps,
                                            size_t count) {
    TilePath path = predictor->wide;
    return predictor->stepper ? NAN : path.ops->compute_min_singular_value(path.self, states, steps, count);
}
