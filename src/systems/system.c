#include "systems/system.h"

#include "base/random.h"
#include "expr/compiler.h"
#include "systems/equations.h"

#include <math.h>
#include <string.h>

static constexpr double INTEGRATION_TOLERANCE = 1e-12;
static constexpr double MAX_INTEGRATION_TOLERANCE = 1e-6;

static void evaluate_field(void *program, const Row *x, Row *velocity) {
    program_run(program, x, velocity);
}

// Returns null if `count` is 0.
static Program *compile_nodes(Arena *arena, const Equations *equations, const int *nodes, size_t count) {
    return count ? program_compile(arena, &equations->graph, equations->dimension, nodes, (int)count)
                 : nullptr;
}

System *system_create(Arena *arena, const SystemSpec *spec, Error *error) {
    Equations equations;
    if (!equations_parse(arena, spec, &equations, error))
        return nullptr;
    System *system = ARENA_NEW(arena, System, 1);
    *system = (System){
        .builtin = equations.builtin,
        .n = equations.n,
        .dimension = equations.dimension,
        .is_flow = equations.builtin->dynamics != DYNAMICS_MAP,
        .is_hamiltonian = equations.builtin->dynamics == DYNAMICS_HAMILTONIAN,
        .invariant_count = (int)equations.invariants.count,
        .invariant_names = equations.invariant_names,
        .tolerance = INTEGRATION_TOLERANCE,
        .where = equations.canonical.where ? equations.canonical.where : "",
    };
    system->energy = compile_nodes(arena, &equations, equations.invariants.items, system->is_flow ? 1 : 0);
    system->invariants =
        compile_nodes(arena, &equations, equations.invariants.items, equations.invariants.count);
    system->conditions =
        compile_nodes(arena, &equations, equations.conditions.items, equations.conditions.count);
    system->motion =
        compile_nodes(arena, &equations, equations_add_motion(&equations), (size_t)equations.dimension);
    if (system->builtin->on_site) {
        int nodes[ON_SITE_OUTPUT_COUNT];
        equations_add_on_site(&equations, nodes);
        system->on_site = program_compile(arena, &equations.graph, 1, nodes, ON_SITE_OUTPUT_COUNT);
    }
    system->field = (VectorField){
        .evaluate = evaluate_field, .context = system->motion, .dimension = equations.dimension};
    system->integrator = system_create_integrator(arena, system, DEFAULT_MAX_INTEGRATION_STEPS);
    return system;
}

// Returns the rounding error of the field in the box, relative to the field. A distant origin or cancellation
// raises it. Fourth differences along a short line cancel the smooth part, and amplify noise by sqrt(70).
static double estimate_field_noise(Arena *arena, const System *system) {
    constexpr size_t POINT_COUNT = 32;
    constexpr double SPACING = 1e-6;
    size_t dimension = (size_t)system->dimension;
    double *values = ARENA_NEW(arena, double, POINT_COUNT *dimension), max_noise = 0, max_speed = 0;
    Random random = random_create_stream(0, STREAM_TRAIN);
    for (size_t i = 0; i < dimension; i++) {
        double start = random_draw_uniform(&random, -1, 1),
               step = SPACING * random_draw_uniform(&random, 1, 2);
        for (size_t k = 0; k < POINT_COUNT; k++)
            values[k * dimension + i] =
                system->box_centre[i] + system->box_half_width[i] * (start + step * (double)k);
    }
    program_map(system->motion, values, POINT_COUNT, values);
    for (size_t k = 0; k < (POINT_COUNT - 4) * dimension; k++) {
        const double *f = values + k, half_width = system->box_half_width[k % dimension];
        double difference =
            f[0] - 4 * f[dimension] + 6 * f[2 * dimension] - 4 * f[3 * dimension] + f[4 * dimension];
        max_noise = fmax(max_noise, fabs(difference) / sqrt(70) / half_width);
        max_speed = fmax(max_speed, fabs(f[0]) / half_width);
    }
    return max_speed > 0 ? max_noise / max_speed : 0;
}

// No step size meets a tolerance below the field's rounding error.
void system_set_box(Arena *arena, System *system, const double *centre, const double *half_width) {
    system->box_centre = centre;
    system->box_half_width = half_width;
    system->tolerance =
        fmin(fmax(INTEGRATION_TOLERANCE, estimate_field_noise(arena, system)), MAX_INTEGRATION_TOLERANCE);
    system->integrator = system_create_integrator(arena, system, DEFAULT_MAX_INTEGRATION_STEPS);
}

void system_compute_invariants(System *system, const double *states, size_t count, double *values) {
    if (system->invariants)
        program_map(system->invariants, states, count, values);
}

void system_compute_on_site(System *system, const Row *action, Row *value, Row *derivative, Row *curvature) {
    Row outputs[ON_SITE_OUTPUT_COUNT];
    program_run(system->on_site, action, outputs);
    *value = outputs[0];
    *derivative = outputs[1];
    *curvature = outputs[2];
}

// The step limit falls with the field's instruction count, which bounds the time spent on a stiff system.
Integrator *system_create_integrator(Arena *arena, const System *system, double max_step_count) {
    double cost = (double)system->motion->instruction_count + 10.0 * system->dimension;
    Integrator *integrator = integrator_create(arena, system->field, system->tolerance,
                                               (int)fmin(max_step_count, fmax(2000, 3e7 / cost)));
    if (system->box_centre)
        integrator_set_scales(integrator, system->box_centre, system->box_half_width);
    return integrator;
}

// Advances all of `states` [count, dimension] by the same `time`.
static void advance_states(const System *system, Integrator *integrator, double *states, size_t count,
                           double time) {
    constexpr size_t BATCH_SIZE = 25 * (size_t)TILE;
    double times[BATCH_SIZE];
    for (size_t i = 0; i < BATCH_SIZE && i < count; i++)
        times[i] = time;
    for (size_t first = 0; first < count; first += BATCH_SIZE)
        integrator_advance(integrator, states + first * (size_t)system->dimension, times,
                           count - first < BATCH_SIZE ? count - first : BATCH_SIZE);
}

void system_advance(System *system, double *states, size_t count, double time) {
    if (system->is_flow)
        advance_states(system, system->integrator, states, count, time);
    else
        program_map(system->motion, states, count, states);
}

void system_integrate_orbits(const System *system, Integrator *integrator, double *states, size_t count,
                             size_t point_count, double step, double *orbits) {
    size_t dimension = (size_t)system->dimension;
    for (size_t point = 0; point < point_count; point++) {
        if (point > 0)
            advance_states(system, integrator, states, count, step);
        for (size_t orbit = 0; orbit < count; orbit++)
            memcpy(orbits + (orbit * point_count + point) * dimension, states + orbit * dimension,
                   dimension * sizeof *states);
    }
}
