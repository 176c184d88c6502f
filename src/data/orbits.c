// Selects the initial states of a system's rollouts, and integrates the true orbits from them.
#include "data/sampler.h"
#include "data/simulation.h"
#include "expr/compiler.h"

#include <math.h>
#include <string.h>

static constexpr int SEARCH_ITERATION_COUNT = 30;
static constexpr size_t MAX_SEARCH_DIMENSION = 16;

// Returns the minimum energy on the face of the box where coordinate `axis` equals `bound`. The method is a
// random search whose radius shrinks around the best state.
static double minimise_face_energy(Sampler *sampler, size_t axis, double bound) {
    size_t dimension = sampler->dimension;
    const Interval *box = sampler->box;
    double best_state[MAX_SEARCH_DIMENSION], min_energy = INFINITY, radius = 0.5;
    for (size_t i = 0; i < dimension; i++)
        best_state[i] = (box[i].low + box[i].high) / 2;
    for (int iteration = 0; iteration < SEARCH_ITERATION_COUNT; iteration++) {
        for (size_t k = 0; k < TILE * dimension; k++) {
            size_t i = k % dimension;
            double perturbed = best_state[i] + random_draw_uniform(&sampler->random, -radius, radius) *
                                                   (box[i].high - box[i].low);
            sampler->candidates[k] = i == axis ? bound : fmin(fmax(perturbed, box[i].low), box[i].high);
        }
        program_map(sampler->system->energy, sampler->candidates, TILE, sampler->values);
        for (size_t lane = 0; lane < TILE; lane++)
            if (sampler->values[lane] < min_energy) {
                min_energy = sampler->values[lane];
                memcpy(best_state, sampler->candidates + lane * dimension, dimension * sizeof *best_state);
            }
        radius *= 0.85;
    }
    return min_energy;
}

// Fills `states` [count, dimension] with states whose energy is below the minimum on the box's boundary, so
// that their orbits cannot leave the box. Returns false if that sublevel set is too small to sample.
static bool draw_sublevel_states(Sampler *sampler, size_t count, double *states) {
    if (!sampler->box || sampler->dimension > MAX_SEARCH_DIMENSION)
        return false;
    for (size_t axis = 0; axis < sampler->dimension; axis++) {
        Interval range = sampler->box[axis];
        sampler->max_energy = fmin(sampler->max_energy, minimise_face_energy(sampler, axis, range.low));
        sampler->max_energy = fmin(sampler->max_energy, minimise_face_energy(sampler, axis, range.high));
    }
    return isfinite(sampler->max_energy) && sampler_draw(sampler, count, states, &(Error){});
}

static void subtract_mean(double *values, size_t count) {
    double mean = 0;
    for (size_t i = 0; i < count; i++)
        mean += values[i] / (double)count;
    for (size_t i = 0; i < count; i++)
        values[i] -= mean;
}

// Copies at most `count` test states to `states`, and returns their number. The samples of the task `field`
// lie along orbits, so they are taken with a stride.
static size_t copy_test_states(const System *system, const DataSpec *data, const Samples *test, size_t count,
                               double *states) {
    size_t dimension = (size_t)system->dimension, n = (size_t)system->n, stride = 1;
    if (count > test->count)
        count = test->count;
    if (data->task == TASK_FIELD && count > 0)
        stride = data->point_count < test->count / count ? data->point_count : test->count / count;
    for (size_t i = 0; i < count; i++) {
        memcpy(states + i * dimension, test->x + i * stride * dimension, dimension * sizeof *states);
        if (system->builtin->needs_zero_momentum)
            subtract_mean(states + i * dimension + n, n);
    }
    return count;
}

// The low step limit bounds the time spent on an orbit whose frequency diverges, as in saddle-center.
static Integrator *create_rollout_integrator(Arena *arena, const System *system, const DataSpec *data,
                                             double step) {
    double default_step = data->task == TASK_FIELD ? data->horizon / 50 : data->time;
    return system_create_integrator(arena, system, 500 * fmax(1, fabs(step) / default_step));
}

bool simulation_create_orbits(Arena *arena, const DataSource *source, const DataSpec *data,
                              const Dataset *dataset, const RolloutSpec *spec, Orbits *orbits, Error *error) {
    const System *system = source->system;
    if (!system->is_flow)
        return true;
    size_t dimension = (size_t)system->dimension, orbit_count = spec->orbit_count,
           point_count = spec->step_count + 1;
    double *states = ARENA_NEW(arena, double, orbit_count *dimension);
    RolloutStart start = spec->start;
    if (start == ROLLOUT_START_GIVEN) {
        memcpy(states, spec->given_states, orbit_count * dimension * sizeof *states);
    } else {
        Sampler sampler;
        if (!sampler_create(arena, system, data, STREAM_ROLLOUT, &sampler, error))
            return false;
        if (start == ROLLOUT_START_SUBLEVEL && !draw_sublevel_states(&sampler, orbit_count, states))
            start = ROLLOUT_START_TEST;
        if (start == ROLLOUT_START_TEST)
            orbit_count = copy_test_states(system, data, &dataset->test, orbit_count, states);
    }
    *orbits = orbits_allocate(arena, orbit_count, spec->step_count, dimension);
    orbits->start = start;
    for (size_t i = 0; i < orbit_count * point_count; i++)
        orbits->times[i] = spec->step * (double)(i % point_count);
    system_integrate_orbits(system, create_rollout_integrator(arena, system, data, spec->step), states,
                            orbit_count, point_count, spec->step, orbits->states);
    return true;
}
