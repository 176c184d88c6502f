// Measures the time to generate each built-in system's default dataset and true orbits.
#include "base/clock.h"
#include "data/dataset.h"

#include <math.h>
#include <stdio.h>

static constexpr int REPEAT_COUNT = 5;
static constexpr double LATTICE_TIME = 0.3;

// Lowers each of `seconds` [3] to this repeat's time for the description, the dataset and the orbits.
static bool measure_stages(Arena *arena, const SourceSpec *spec, double *seconds, Error *error) {
    SourceInfo info;
    double start_seconds = clock_get_monotonic_seconds();
    if (!source_describe(arena, spec, &info, error))
        return false;
    double described_seconds = clock_get_monotonic_seconds();
    DataSpec data = {.task = info.default_task,
                     .time = spec->system.builtin ? info.map_time : LATTICE_TIME,
                     .q_box = info.q_box,
                     .p_box = info.p_box,
                     .train_count = info.dimension < 6 ? 1000 : 2000,
                     .test_count = 4000,
                     .orbit_count = 100,
                     .point_count = 100,
                     .horizon = 5};
    RolloutSpec rollout = {
        .orbit_count = 8, .step_count = 60, .step = data.time, .start = info.rollout_start};
    DataSource *source = source_create(arena, spec, error);
    Dataset dataset;
    Orbits orbits;
    if (!source || !dataset_create(arena, source, &data, &dataset, error))
        return false;
    double sampled_seconds = clock_get_monotonic_seconds();
    if (!orbits_create(arena, source, &data, &dataset, &rollout, &orbits, error))
        return false;
    seconds[0] = fmin(seconds[0], described_seconds - start_seconds);
    seconds[1] = fmin(seconds[1], sampled_seconds - described_seconds);
    seconds[2] = fmin(seconds[2], clock_get_monotonic_seconds() - sampled_seconds);
    return true;
}

static bool print_timings(const char *label, SourceSpec spec) {
    double seconds[] = {INFINITY, INFINITY, INFINITY};
    Error error = {};
    for (int repeat = 0; repeat < REPEAT_COUNT; repeat++) {
        Arena arena = {};
        bool ok = measure_stages(&arena, &spec, seconds, &error);
        arena_free(&arena);
        if (!ok) {
            fprintf(stderr, "%s: %s\n", label, error.message);
            return false;
        }
    }
    printf("%-28s %10.3f %10.2f %10.2f\n", label, 1e3 * seconds[0], 1e3 * seconds[1], 1e3 * seconds[2]);
    return true;
}

int main() {
    Arena arena = {};
    SystemListing listing;
    bool ok = true;
    printf("%-28s %10s %10s %10s\n", "milliseconds, best of 5", "describe", "dataset", "orbits");
    for (size_t i = 0; system_find_listing(&arena, i, &listing); i++)
        ok &= print_timings(listing.example, (SourceSpec){.system = {.builtin = listing.example}});
    ok &= print_timings("nls:40", (SourceSpec){.system = {.builtin = "nls:40"}});
    ok &= print_timings(
        "nls:6 as an expression",
        (SourceSpec){
            .system = {.hamiltonian = "sum((q[i+1]-q[i])^2/2 + (p[i+1]-p[i])^2/2 + (q[i]^2+p[i]^2)^2/4)",
                       .constants = "n=6"}});
    arena_free(&arena);
    return !ok;
}
