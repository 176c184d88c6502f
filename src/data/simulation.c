// Generates the training, validation and test samples of a system.
#include "data/simulation.h"

#include "base/finite.h"
#include "data/escape.h"
#include "data/sampler.h"
#include "expr/compiler.h"

#include <math.h>
#include <string.h>

static constexpr size_t MAX_PRINTED_COORDINATES = 6;
static constexpr size_t MAX_ATTEMPTS_PER_ORBIT = 20;
static constexpr size_t EXTRA_ORBIT_BUDGET = 5;

typedef struct {
    Arena *arena;
    const System *system;
    const DataSpec *spec;
    size_t dimension;
    Integrator *integrator;
    Sampler sampler;
    bool allows_failed_samples; // If it is set, a sample that is not finite is no error.
    Error *error;
} DatasetGenerator;

// Returns a string of the form "q = (1, 2), p = (3, 4)".
static const char *format_state(const DatasetGenerator *generator, const double *state) {
    Arena *arena = generator->arena;
    const char *string = "";
    size_t n = (size_t)generator->system->n;
    for (size_t offset = 0; offset < generator->dimension; offset += n) {
        string = arena_printf(arena, "%s%s = %s", string, offset ? ", p" : "q", n > 1 ? "(" : "");
        for (size_t i = 0; i < n && i < MAX_PRINTED_COORDINATES; i++)
            string = arena_printf(arena, "%s%s%.6g", string, i ? ", " : "", state[offset + i]);
        string = arena_printf(arena, "%s%s", string,
                              n > MAX_PRINTED_COORDINATES ? ", ...)"
                              : n > 1                     ? ")"
                                                          : "");
    }
    return string;
}

// Fills `values` [count, output_count] from `states` [count, dimension]. Fails if a value is not finite.
static bool evaluate_program(const DatasetGenerator *generator, const Program *program,
                             const char *quantity_name, const double *states, size_t count, double *values) {
    size_t output_count = (size_t)program->output_count;
    program_map(program, states, count, values);
    for (size_t i = 0; !generator->allows_failed_samples && i < count; i++)
        if (!are_all_finite(values + i * output_count, output_count))
            return error_set_input(generator->error,
                                   "%s is not finite at %s; exclude this state with q_box, p_box or where",
                                   quantity_name, format_state(generator, states + i * generator->dimension));
    return true;
}

// Fills `states` [count, dimension] with samples, and `motion` [count, dimension] with the field or the map
// at them. Fails if the system is undefined at a sample.
static bool draw_initial_states(DatasetGenerator *generator, size_t count, double *states, double *motion) {
    const System *system = generator->system;
    return sampler_draw(&generator->sampler, count, states, generator->error) &&
           (!system->energy ||
            evaluate_program(generator, system->energy, "the Hamiltonian", states, count, motion)) &&
           evaluate_program(generator, system->motion,
                            system->energy ? "the Hamiltonian's gradient" : "the map", states, count, motion);
}

// The batch size doubles, so that a diverging system is reported after little work.
static bool generate_pairs(DatasetGenerator *generator, RandomStream stream, Samples *samples) {
    const DataSpec *spec = generator->spec;
    size_t dimension = generator->dimension;
    // The steps have their own stream, so that the tasks `map` and `stepped` draw the same states.
    Random step_random = random_create_stream(~spec->seed, stream);
    for (size_t i = 0; i < samples->count; i++)
        samples->t[i] =
            spec->time * (spec->task == TASK_STEPPED ? 1 - random_draw_uniform(&step_random, 0, 1) : 1);
    for (size_t first = 0, count = 0; first < samples->count; first += count) {
        count = samples->count - first < first + TILE ? samples->count - first : first + TILE;
        double *x = samples->x + first * dimension, *y = samples->y + first * dimension,
               *t = samples->t + first;
        if (!draw_initial_states(generator, count, x, y))
            return false;
        if (!generator->system->is_flow)
            continue;
        memcpy(y, x, count * dimension * sizeof *y);
        integrator_advance(generator->integrator, y, t, count);
        for (size_t i = 0; !generator->allows_failed_samples && i < count; i++)
            if (isnan(y[i * dimension]))
                return error_set_input(generator->error,
                                       "the orbit from %s diverges or is too stiff before t = %.6g; "
                                       "reduce time, or exclude this state with q_box, p_box or where",
                                       format_state(generator, x + i * dimension), t[i]);
    }
    return true;
}

static bool is_bounded(const DatasetGenerator *generator, const Interval *bounds, const double *orbit) {
    for (size_t i = 0; i < generator->spec->point_count * generator->dimension; i++) {
        Interval interval = bounds[i % generator->dimension];
        if (!(orbit[i] >= interval.low && orbit[i] <= interval.high))
            return false;
    }
    return true;
}

// Fills `x` [orbit_count, point_count, dimension] with orbits that do not escape.
static bool generate_bounded_orbits(DatasetGenerator *generator, size_t orbit_count, double step, double *x) {
    size_t point_count = generator->spec->point_count, orbit_size = point_count * generator->dimension;
    size_t batch_size = orbit_count < TILE ? orbit_count : TILE, accepted_count = 0;
    double *states = ARENA_NEW(generator->arena, double, batch_size * generator->dimension);
    double *orbits = ARENA_NEW(generator->arena, double, batch_size *orbit_size);
    const Interval *bounds =
        escape_create_bounds(generator->arena, generator->system, generator->spec, generator->error);
    if (!bounds)
        return false;
    for (size_t attempt_count = batch_size; accepted_count < orbit_count; attempt_count += batch_size) {
        if (!draw_initial_states(generator, batch_size, states, orbits))
            return false;
        system_integrate_orbits(generator->system, generator->integrator, states, batch_size, point_count,
                                step, orbits);
        for (size_t i = 0; i < batch_size && accepted_count < orbit_count; i++) {
            const double *orbit = orbits + i * orbit_size;
            if (is_bounded(generator, bounds, orbit))
                memcpy(x + accepted_count++ * orbit_size, orbit, orbit_size * sizeof *x);
            else if (attempt_count > MAX_ATTEMPTS_PER_ORBIT * (accepted_count + EXTRA_ORBIT_BUDGET))
                return error_set_input(generator->error,
                                       "nearly all orbits escape or are too stiff before t = %.6g, such as "
                                       "the orbit from %s; reduce horizon, or change q_box, p_box or where",
                                       generator->spec->horizon, format_state(generator, orbit));
        }
    }
    return true;
}

static bool generate_field_samples(DatasetGenerator *generator, Samples *samples) {
    size_t point_count = generator->spec->point_count;
    size_t orbit_count = (samples->count + point_count - 1) / point_count;
    double step = point_count > 1 ? generator->spec->horizon / (double)(point_count - 1) : 0;
    for (size_t i = 0; i < samples->count; i++)
        samples->t[i] = step * (double)(i % point_count);
    return generate_bounded_orbits(generator, orbit_count, step, samples->x) &&
           evaluate_program(generator, generator->system->motion, "the field", samples->x, samples->count,
                            samples->y);
}

static bool generate_samples(DatasetGenerator *generator, RandomStream stream, size_t count,
                             Samples *samples) {
    Arena *arena = generator->arena;
    bool is_field = generator->spec->task == TASK_FIELD;
    size_t padding = is_field ? generator->spec->point_count : 0; // It holds the rest of the last orbit.
    *samples = (Samples){
        .count = count,
        .x = ARENA_NEW(arena, double, (count + padding) * generator->dimension),
        .t = ARENA_NEW(arena, double, count),
        .y = ARENA_NEW(arena, double, count * generator->dimension),
    };
    return sampler_create(arena, generator->system, generator->spec, stream, &generator->sampler,
                          generator->error) &&
           (is_field ? generate_field_samples(generator, samples)
                     : generate_pairs(generator, stream, samples));
}

size_t simulation_count_train_samples(const SourceSpec *, const DataSpec *data) {
    return data->task == TASK_FIELD ? data->orbit_count * data->point_count : data->train_count;
}

static DatasetGenerator create_generator(Arena *arena, const System *system, const DataSpec *data,
                                         Error *error) {
    double max_step_count = data->task == TASK_FIELD
                                ? 1e3 + DEFAULT_MAX_INTEGRATION_STEPS / (double)data->point_count
                                : DEFAULT_MAX_INTEGRATION_STEPS;
    return (DatasetGenerator){
        .arena = arena,
        .system = system,
        .spec = data,
        .dimension = (size_t)system->dimension,
        .integrator = system_create_integrator(arena, system, max_step_count),
        .error = error,
    };
}

static void remove_failed_samples(Samples *samples, size_t dimension) {
    size_t kept_count = 0, state_bytes = dimension * sizeof(double);
    for (size_t i = 0; i < samples->count; i++) {
        if (!are_all_finite(samples->y + i * dimension, dimension))
            continue;
        memmove(samples->x + kept_count * dimension, samples->x + i * dimension, state_bytes);
        memmove(samples->y + kept_count * dimension, samples->y + i * dimension, state_bytes);
        samples->t[kept_count++] = samples->t[i];
    }
    samples->count = kept_count;
}

bool simulation_create_validation_samples(Arena *arena, const DataSource *source, const DataSpec *data,
                                          Samples *samples, Error *error) {
    DatasetGenerator generator = create_generator(arena, source->system, data, error);
    generator.allows_failed_samples = true;
    if (!generate_samples(&generator, STREAM_VALIDATION, VALIDATION_SAMPLE_COUNT, samples))
        return false;
    remove_failed_samples(samples, generator.dimension);
    return true;
}

bool simulation_create_samples(Arena *arena, const DataSource *source, const DataSpec *data, Dataset *dataset,
                               Error *error) {
    const System *system = source->system;
    DatasetGenerator generator = create_generator(arena, system, data, error);
    if (!generate_samples(&generator, STREAM_TRAIN, simulation_count_train_samples(nullptr, data),
                          &dataset->train) ||
        !generate_samples(&generator, STREAM_TEST, data->test_count, &dataset->test))
        return false;
    if (!system->energy)
        return true;
    dataset->test_energy = ARENA_NEW(arena, double, data->test_count);
    return evaluate_program(&generator, system->energy, "the Hamiltonian", dataset->test.x, data->test_count,
                            dataset->test_energy);
}
