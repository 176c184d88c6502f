// A lane loads the next sample as soon as its own is complete, so a slow sample delays no other.
#include "ode/integrator.h"

#include "base/finite.h"
#include "ode/dop853.h"

#include <math.h>
#include <string.h>

typedef struct {
    double *sample; // It is null in an idle lane.
    double remaining_time;
    int step_count;
} Lane;

struct Integrator {
    Dop853 stepper;
    const Dop853Kernel *kernel;
    int max_step_count;
    Lane lanes[TILE];

    // These fields describe the current call of integrator_advance.
    double *states;
    const double *times;
    size_t next_index, sample_count, failed_count;
};

Integrator *integrator_create(Arena *arena, VectorField field, double tolerance, int max_step_count) {
    size_t dimension = (size_t)field.dimension;
    Integrator *integrator = ARENA_NEW(arena, Integrator, 1);
    integrator->stepper = (Dop853){
        .field = field,
        .tolerance = tolerance,
        .centre = ARENA_NEW(arena, double, dimension),
        .scale = ARENA_NEW(arena, double, dimension),
        .state = ARENA_NEW(arena, Row, dimension),
        .trial = ARENA_NEW(arena, Row, dimension),
        .stage_derivatives = ARENA_NEW(arena, Row, DOP853_STAGE_COUNT * dimension),
    };
    for (size_t i = 0; i < dimension; i++)
        integrator->stepper.scale[i] = 1;
    integrator->kernel = BACKEND_SELECT(dop853_kernel, backend_get_selected());
    integrator->max_step_count = max_step_count;
    return integrator;
}

void integrator_set_scales(Integrator *integrator, const double *centre, const double *scale) {
    size_t size = (size_t)integrator->stepper.field.dimension * sizeof *scale;
    memcpy(integrator->stepper.centre, centre, size);
    memcpy(integrator->stepper.scale, scale, size);
}

static void mark_sample_failed(Integrator *integrator, double *sample) {
    for (int i = 0; i < integrator->stepper.field.dimension; i++)
        sample[i] = NAN;
    integrator->failed_count++;
}

// Returns false if no sample remains. The initial step size equals the integration time, which is efficient
// for short intervals.
static bool load_next_sample(Integrator *integrator, int lane) {
    Dop853 *stepper = &integrator->stepper;
    size_t dimension = (size_t)stepper->field.dimension;
    while (integrator->next_index < integrator->sample_count) {
        double *sample = integrator->states + integrator->next_index * dimension;
        double time = integrator->times[integrator->next_index++];
        if (!are_all_finite(sample, dimension) || !isfinite(time)) {
            mark_sample_failed(integrator, sample);
        } else if (time != 0) {
            for (size_t i = 0; i < dimension; i++)
                stepper->state[i].lanes[lane] = sample[i];
            stepper->step.lanes[lane] = time;
            integrator->lanes[lane] = (Lane){.sample = sample, .remaining_time = time};
            return true;
        }
    }
    stepper->step.lanes[lane] = 0;
    integrator->lanes[lane].sample = nullptr;
    return false;
}

// Sets the lane's next step size. Returns false once its sample is complete or has failed.
static bool adapt_step_size(Integrator *integrator, int lane_index) {
    Dop853 *stepper = &integrator->stepper;
    Lane *lane = &integrator->lanes[lane_index];
    double *step = &stepper->step.lanes[lane_index];
    if (stepper->error.lanes[lane_index] <= 1)
        lane->remaining_time -= *step;
    if (lane->remaining_time == 0) {
        for (int i = 0; i < stepper->field.dimension; i++)
            lane->sample[i] = stepper->state[i].lanes[lane_index];
        return false;
    }
    *step *= stepper->growth.lanes[lane_index];
    if (++lane->step_count >= integrator->max_step_count ||
        fabs(*step) < 1e-11 * fabs(lane->remaining_time)) {
        mark_sample_failed(integrator, lane->sample);
        return false;
    }
    if (fabs(*step) * 1.1 >= fabs(lane->remaining_time))
        *step = lane->remaining_time;
    return true;
}

size_t integrator_advance(Integrator *integrator, double *states, const double *times, size_t count) {
    integrator->states = states;
    integrator->times = times;
    integrator->sample_count = count;
    integrator->next_index = integrator->failed_count = 0;
    int active_count = 0;
    for (int lane = 0; lane < TILE; lane++)
        active_count += load_next_sample(integrator, lane);
    while (active_count > 0) {
        integrator->kernel->attempt_step(&integrator->stepper);
        for (int lane = 0; lane < TILE; lane++)
            if (integrator->lanes[lane].sample && !adapt_step_size(integrator, lane) &&
                !load_next_sample(integrator, lane))
                active_count--;
    }
    return integrator->failed_count;
}
