#include "data/escape.h"

#include "base/finite.h"
#include "base/statistics.h"
#include "expr/compiler.h"

#include <math.h>

// An orbit has escaped once a coordinate exceeds this multiple of its extent.
static constexpr double ESCAPE_FACTOR = 10;

// Returns the median of |value - `centre`| over coordinate `index` of `values` [TILE, dimension].
static double compute_median_distance(const double *values, size_t dimension, size_t index, double centre) {
    double distances[TILE];
    for (size_t k = 0; k < TILE; k++)
        distances[k] = replace_nan_with_infinity(fabs(values[k * dimension + index] - centre));
    return statistics_compute_median(distances, TILE);
}

// Returns the time in which the slowest pair turns by about a radian, whatever the aspect ratio of its box.
static double estimate_turning_time(Arena *arena, const System *system, const double *states) {
    size_t dimension = (size_t)system->dimension, n = (size_t)system->n;
    double *velocities = ARENA_NEW(arena, double, TILE *dimension), max_time = 0;
    program_map(system->motion, states, TILE, velocities);
    for (size_t i = 0; i < n; i++) {
        double q_time = system->box_half_width[i] / compute_median_distance(velocities, dimension, i, 0);
        double p_time =
            system->box_half_width[n + i] / compute_median_distance(velocities, dimension, n + i, 0);
        max_time = fmax(max_time, sqrt(q_time * p_time) / 2); // The median speed is half the largest.
    }
    return max_time;
}

// A coordinate's extent is its half-width, or the typical excursion of a short orbit if that is larger.
static void fill_scaled_bounds(Arena *arena, const System *system, double horizon, double *states,
                               Interval *bounds) {
    size_t dimension = (size_t)system->dimension;
    double time = fmin(horizon, estimate_turning_time(arena, system, states)), times[TILE];
    for (size_t k = 0; k < TILE; k++)
        times[k] = time;
    integrator_advance(system->integrator, states, times, TILE);
    for (size_t i = 0; i < dimension; i++) {
        double centre = system->box_centre[i],
               excursion = compute_median_distance(states, dimension, i, centre);
        double radius = ESCAPE_FACTOR * fmax(system->box_half_width[i], isfinite(excursion) ? excursion : 0);
        bounds[i] = (Interval){centre - radius, centre + radius};
    }
}

// All coordinates share the extent of the largest absolute bound in `box`, which may be null.
static void fill_uniform_bounds(const Interval *box, size_t dimension, Interval *bounds) {
    double extent = box ? 0 : INFINITY;
    for (size_t i = 0; box && i < dimension; i++)
        extent = fmax(extent, fmax(-box[i].low, box[i].high));
    for (size_t i = 0; i < dimension; i++)
        bounds[i] = (Interval){-ESCAPE_FACTOR * extent, ESCAPE_FACTOR * extent};
}

const Interval *escape_create_bounds(Arena *arena, const System *system, const DataSpec *spec, Error *error) {
    size_t dimension = (size_t)system->dimension;
    Interval *bounds = ARENA_NEW(arena, Interval, dimension);
    DataSpec pilot = *spec;
    pilot.seed = 0;
    Sampler sampler;
    if (!sampler_create(arena, system, &pilot, STREAM_ROLLOUT, &sampler, error))
        return nullptr;
    if (!system->box_centre) {
        fill_uniform_bounds(sampler.box, dimension, bounds);
        return bounds;
    }
    double *states = ARENA_NEW(arena, double, TILE *dimension);
    if (!sampler_draw(&sampler, TILE, states, error))
        return nullptr;
    fill_scaled_bounds(arena, system, spec->horizon, states, bounds);
    return bounds;
}
