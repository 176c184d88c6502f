// Computes one orbit with the best model of an archive, and prints its distance from the true orbit.
//
//     cc orbit.c $(pkg-config --cflags --libs symsweep) -lm -o orbit
//     ./orbit lattice.h5 system=nls:6 model=TLx4
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <symsweep.h>

static constexpr int STEP_COUNT = 10;

static bool print_orbit(symsweep_model *model, double *learned_state, double *true_state,
                        symsweep_error *error) {
    const symsweep_info *info = symsweep_model_info(model);
    printf("%s on %s, run %s\nt error energy\n", info->model, info->system, info->id);
    for (size_t i = 0; i < info->dimension; i++)
        learned_state[i] = true_state[i] = 0.5 * sin((double)i + 1);
    for (int step_index = 1; step_index <= STEP_COUNT; step_index++) {
        double energy = 0, squared_error = 0;
        if (!symsweep_step(model, learned_state, 1, info->step, learned_state, error) ||
            !symsweep_true_step(model, true_state, 1, info->step, true_state, error) ||
            !symsweep_true_energy(model, learned_state, 1, &energy, error))
            return false;
        for (size_t i = 0; i < info->dimension; i++)
            squared_error += pow(learned_state[i] - true_state[i], 2);
        printf("%g %.3e %.6f\n", step_index * info->step, sqrt(squared_error), energy);
    }
    return true;
}

int main(int argc, char **argv) {
    if (argc < 2) {
        fputs("usage: orbit ARCHIVE [KEY=VALUE...]\n", stderr);
        return 2;
    }
    symsweep_error error = {.code = SYMSWEEP_FAILURE, .message = "out of memory"};
    symsweep_model *model = symsweep_model_load(argv[1], (const char *const *)argv + 2, &error);
    size_t dimension = model ? symsweep_model_info(model)->dimension : 1;
    double *states = calloc(2 * dimension, sizeof *states);
    bool ok = model && states && print_orbit(model, states, states + dimension, &error);
    if (!ok)
        fprintf(stderr, "orbit: %s\n", error.message);
    free(states);
    symsweep_model_close(model);
    return ok ? 0 : error.code;
}
