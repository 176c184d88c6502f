#include "base/task_control.h"
#include "shooting/lineariser.h"

#include <math.h>

static constexpr int MAX_DIMENSION = 2 * MAX_SHOOTING_N;
// A step between two rows that needs more Runge-Kutta steps than this gives NaN.
static constexpr double MAX_SUBSTEPS = 1e6;
// The sampled rows of a segment have at least this many values for each coordinate of its initial state.
static constexpr size_t MIN_SAMPLES_PER_COORDINATE = 4;

struct Propagator {
    Equations *equations;
    int n;
    FieldValue stages[STAGE_COUNT];
    Lineariser *lineariser;
};

// The segments that are integrated together. Lanes beyond `count` repeat the last one.
typedef struct {
    Vec x[MAX_DIMENSION], covariates[MAX_SHOOTING_COVARIATES];
    const PropagatorPass *pass;
    Segment segments[LANE_COUNT];
    size_t min_length, max_length;
    int count;
    bool needs_sensitivities;
} LaneGroup;

static Propagator *propagator_create(Arena *arena, Equations *equations, int n) {
    Propagator *propagator = ARENA_NEW(arena, Propagator, 1);
    *propagator = (Propagator){.equations = equations, .n = n};
    size_t dimension = 2 * (size_t)n;
    for (int k = 0; k < STAGE_COUNT; k++)
        propagator->stages[k] =
            (FieldValue){.values = vec_allocate(arena, dimension),
                         .state_jacobian = vec_allocate(arena, dimension * dimension),
                         .weight_jacobian = vec_allocate(arena, (size_t)equations->entry_count)};
    propagator->lineariser = lineariser_create(arena, equations, n, propagator->stages);
    return propagator;
}

// Returns column `column` of row `offset` of each segment, or of its last row if it is shorter.
INLINE Vec gather_column(const LaneGroup *group, size_t offset, int column) {
    Vec values = {};
    for (int lane = 0; lane < LANE_COUNT; lane++) {
        Segment segment = group->segments[lane];
        size_t row = segment.first_row + (offset < segment.row_count ? offset : segment.row_count - 1);
        values[lane] = series_get_row(group->pass->series, row)[column];
    }
    return values;
}

// Returns the lanes whose segment has a row `offset`.
INLINE Mask find_active_lanes(const LaneGroup *group, size_t offset) {
    Mask mask = {};
    for (int lane = 0; lane < group->count; lane++)
        mask[lane] = offset < group->segments[lane].row_count ? -1 : 0;
    return mask;
}

static void load_group(const PropagatorPass *pass, size_t first_index, LaneGroup *group) {
    size_t dimension = 2 * (size_t)pass->series->shape.n, remaining = pass->segments.count - first_index;
    group->pass = pass;
    group->count = remaining < LANE_COUNT ? (int)remaining : LANE_COUNT;
    group->min_length = SIZE_MAX;
    group->max_length = 0;
    for (int lane = 0; lane < LANE_COUNT; lane++) {
        size_t index = first_index + (size_t)(lane < group->count ? lane : group->count - 1);
        group->segments[lane] = pass->segments.items[index];
        if (group->segments[lane].row_count > group->max_length)
            group->max_length = group->segments[lane].row_count;
        if (group->segments[lane].row_count < group->min_length)
            group->min_length = group->segments[lane].row_count;
        for (size_t i = 0; i < dimension; i++)
            group->x[i][lane] = pass->initial_states[index * dimension + i];
    }
}

static void evaluate_stage(Propagator *propagator, const LaneGroup *group, int stage, const Vec *x,
                           const Vec *covariates) {
    FieldValue field = {.values = propagator->stages[stage].values};
    propagator->equations->ops->evaluate_field(propagator->equations, x, covariates,
                                               group->needs_sensitivities ? &propagator->stages[stage]
                                                                          : &field);
}

// Takes a step of size `h`, over which the inputs change by `input_changes`. Stage 0 is already evaluated.
static void take_step(Propagator *propagator, LaneGroup *group, Vec h, const Vec *input_changes) {
    const SeriesShape *shape = &group->pass->series->shape;
    int dimension = 2 * shape->n, first_row = propagator->equations->is_second_order ? shape->n : 0;
    Vec start[MAX_DIMENSION], point[MAX_DIMENSION], start_inputs[MAX_SHOOTING_COVARIATES];
    for (int i = 0; i < dimension; i++)
        start[i] = point[i] = group->x[i];
    for (int i = 0; i < shape->input_count; i++)
        start_inputs[i] = group->covariates[i];
    for (int k = 0; k < STAGE_COUNT; k++) {
        for (int i = 0; i < shape->input_count; i++)
            group->covariates[i] = start_inputs[i] + STAGE_NODES[k] * input_changes[i];
        if (k > 0)
            evaluate_stage(propagator, group, k, point, group->covariates);
        for (int i = 0; i < dimension; i++) {
            Vec derivative =
                i < first_row ? point[first_row + i] : propagator->stages[k].values[i - first_row];
            group->x[i] += STAGE_WEIGHTS[k] * h * derivative;
            point[i] = start[i] + STAGE_NODES[k + 1] * h * derivative;
        }
    }
    if (group->needs_sensitivities)
        lineariser_advance(propagator->lineariser, h);
}

// Advances from row `offset` - 1 to row `offset`. Each lane has its own number of steps, so its result does
// not depend on the other lanes.
static void advance_row(Propagator *propagator, LaneGroup *group, size_t offset) {
    const SeriesShape *shape = &group->pass->series->shape;
    Vec step = vec_select(find_active_lanes(group, offset), gather_column(group, offset - 1, 0), (Vec){});
    Vec counts = {}, input_changes[MAX_SHOOTING_COVARIATES], substep_changes[MAX_SHOOTING_COVARIATES];
    for (int lane = 0; lane < LANE_COUNT; lane++) {
        double count = ceil(fabs(step[lane]) / group->pass->max_step);
        step[lane] = count <= MAX_SUBSTEPS ? step[lane] : NAN;
        counts[lane] = count > 1 && count <= MAX_SUBSTEPS ? count : 1;
    }
    for (int i = 0; i < shape->input_count; i++)
        input_changes[i] = gather_column(group, offset, 1 + 2 * shape->n + i) - group->covariates[i];
    for (int substep = 0; vec_any(counts > (double)substep); substep++) {
        Vec fraction = vec_select(counts > (double)substep, 1 / counts, (Vec){});
        for (int i = 0; i < shape->input_count; i++)
            substep_changes[i] = fraction * input_changes[i];
        if (substep > 0)
            evaluate_stage(propagator, group, 0, group->x, group->covariates);
        take_step(propagator, group, fraction * step, substep_changes);
    }
}

static const Vec *get_velocities(const Propagator *propagator, const LaneGroup *group) {
    return propagator->equations->is_second_order ? group->x + propagator->n : propagator->stages[0].values;
}

// Moves the group to row `offset`, evaluates stage 0 there, and sets `outputs` [output_count].
static void compute_row(Propagator *propagator, LaneGroup *group, size_t offset, Vec *outputs) {
    const SeriesShape *shape = &group->pass->series->shape;
    int n = shape->n;
    if (offset > 0)
        advance_row(propagator, group, offset);
    for (int i = 0; i < series_get_covariate_count(shape); i++)
        group->covariates[i] = gather_column(group, offset, 1 + 2 * n + i);
    evaluate_stage(propagator, group, 0, group->x, group->covariates);
    const double *readout = group->pass->weights + propagator->equations->weight_count;
    for (int i = 0; i < shape->output_count; i++) {
        outputs[i] = group->x[i];
        if (i < n || propagator->equations->is_state_observed)
            continue;
        outputs[i] = vec_broadcast(readout[n]);
        for (int e = 0; e < n; e++)
            outputs[i] += readout[e] * get_velocities(propagator, group)[e];
        readout += n + 1;
    }
}

static void propagator_simulate_segments(Propagator *propagator, const PropagatorPass *pass, double *outputs,
                                         double *states) {
    size_t dimension = 2 * (size_t)propagator->n, output_count = (size_t)pass->series->shape.output_count;
    propagator->equations->ops->load_weights(propagator->equations, pass->weights);
    LaneGroup group = {};
    for (size_t first = 0, next_row = 0; first < pass->segments.count && !is_stopped(pass->stop);
         first += LANE_COUNT) {
        load_group(pass, first, &group);
        size_t first_rows[LANE_COUNT] = {};
        for (int lane = 0; lane < group.count; next_row += group.segments[lane++].row_count)
            first_rows[lane] = next_row;
        for (size_t offset = 0; offset < group.max_length; offset++) {
            Vec values[MAX_DIMENSION];
            compute_row(propagator, &group, offset, values);
            for (int lane = 0; lane < group.count; lane++) {
                if (offset >= group.segments[lane].row_count)
                    continue;
                for (size_t i = 0; i < output_count; i++)
                    outputs[(first_rows[lane] + offset) * output_count + i] = values[i][lane];
                for (size_t i = 0; i < dimension && states; i++)
                    states[(first_rows[lane] + offset) * dimension + i] = group.x[i][lane];
            }
        }
    }
}

static void linearise_group(Propagator *propagator, LaneGroup *group, size_t max_interval) {
    size_t output_count = (size_t)group->pass->series->shape.output_count;
    size_t interval =
        group->min_length * output_count / (MIN_SAMPLES_PER_COORDINATE * 2 * (size_t)propagator->n);
    interval = interval < max_interval ? interval : max_interval;
    for (size_t offset = 0; offset < group->max_length && !is_stopped(group->pass->stop); offset++) {
        Vec residuals[MAX_DIMENSION];
        compute_row(propagator, group, offset, residuals);
        for (size_t i = 0; i < output_count; i++)
            residuals[i] -= gather_column(group, offset, 1 + (int)i);
        int multiplicity = interval <= 1 ? 1 : (offset % interval == interval / 2) * (int)interval;
        lineariser_add_row(propagator->lineariser,
                           &(LinearisedRow){.residuals = residuals,
                                            .velocities = get_velocities(propagator, group),
                                            .is_active = find_active_lanes(group, offset),
                                            .multiplicity = multiplicity});
    }
}

static void propagator_linearise_segments(Propagator *propagator, const PropagatorPass *pass,
                                          const double *noise, const NormalEquations *normal) {
    propagator->equations->ops->load_weights(propagator->equations, pass->weights);
    for (int k = 0; k < STAGE_COUNT; k++)
        propagator->stages[k].is_frozen = normal->is_frozen;
    lineariser_begin_pass(propagator->lineariser, pass, noise, normal);
    LaneGroup group = {.needs_sensitivities = true};
    for (size_t first = 0; first < pass->segments.count; first += LANE_COUNT) {
        load_group(pass, first, &group);
        lineariser_begin_group(propagator->lineariser);
        linearise_group(propagator, &group, (size_t)normal->max_sampling_interval);
        lineariser_end_group(propagator->lineariser, first, group.count);
    }
    lineariser_end_pass(propagator->lineariser);
}

const PropagatorOps PER_BACKEND(propagator_ops) = {.create = propagator_create,
                                                   .simulate_segments = propagator_simulate_segments,
                                                   .linearise_segments = propagator_linearise_segments};
