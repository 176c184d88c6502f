// Prints the minimum time of symsweep_step on a million states, in seconds. predict.py compares it with
// Python.
//
//     bench_predict ARCHIVE [KEY=VALUE...]
#include "base/arena.h"
#include "base/clock.h"
#include "base/random.h"
#include "symsweep.h"

#include <math.h>
#include <stdio.h>

static constexpr size_t STATE_COUNT = 1'000'000;
static constexpr int REPEAT_COUNT = 5;

int main(int argc, char **argv) {
    symsweep_error error = {.code = SYMSWEEP_BAD_INPUT,
                            .message = "usage: bench_predict ARCHIVE [KEY=VALUE...]"};
    symsweep_model *model =
        argc > 1 ? symsweep_model_load(argv[1], (const char *const *)argv + 2, &error) : nullptr;
    if (!model) {
        fprintf(stderr, "%s\n", error.message);
        return error.code;
    }
    const symsweep_info *info = symsweep_model_info(model);
    Arena arena = {};
    double *states = ARENA_NEW(&arena, double, STATE_COUNT * info->dimension);
    double *next_states = ARENA_NEW(&arena, double, STATE_COUNT * info->dimension);
    Random random = random_create_stream(0, STREAM_TEST);
    for (size_t i = 0; i < STATE_COUNT * info->dimension; i++)
        states[i] = random_draw_uniform(&random, -1, 1);
    double min_seconds = INFINITY;
    bool ok = true;
    for (int repeat = 0; ok && repeat < REPEAT_COUNT; repeat++) {
        double start_seconds = clock_get_monotonic_seconds();
        ok = symsweep_step(model, states, STATE_COUNT, info->step, next_states, &error);
        min_seconds = fmin(min_seconds, clock_get_monotonic_seconds() - start_seconds);
    }
    printf("%g\n", ok ? min_seconds : NAN);
    arena_free(&arena);
    symsweep_model_close(model);
    return !ok;
}
