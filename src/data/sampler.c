#include "data/sampler.h"

#include "expr/compiler.h"

#include <math.h>
#include <string.h>

static constexpr size_t MAX_DRAWS_PER_SAMPLE = 1000;
static constexpr size_t INITIAL_DRAW_BUDGET = 20 * MAX_DRAWS_PER_SAMPLE;

bool sampler_create(Arena *arena, const System *system, const DataSpec *spec, RandomStream stream,
                    Sampler *sampler, Error *error) {
    size_t dimension = (size_t)system->dimension;
    size_t value_count = system->conditions ? (size_t)system->conditions->output_count : 1;
    *sampler = (Sampler){
        .system = system,
        .dimension = dimension,
        .random = random_create_stream(spec->seed, stream),
        .max_energy = INFINITY,
        .candidates = ARENA_NEW(arena, double, TILE *dimension),
        .values = ARENA_NEW(arena, double, TILE *value_count),
        .next_index = TILE,
    };
    if (!system->builtin->q_box)
        return true;
    sampler->box = ARENA_NEW(arena, Interval, dimension);
    if (!box_parse(arena, spec->q_box, system->n, sampler->box, error))
        return error_add_context(error, "q_box");
    if (system->builtin->p_box && !box_parse(arena, spec->p_box, system->n, sampler->box + system->n, error))
        return error_add_context(error, "p_box");
    return true;
}

static void draw_candidates(Sampler *sampler) {
    double *value = sampler->candidates;
    for (size_t lane = 0; lane < TILE; lane++) {
        sampler->is_allowed[lane] = true;
        for (size_t i = 0; i < sampler->dimension; i++)
            *value++ = sampler->box
                           ? random_draw_uniform(&sampler->random, sampler->box[i].low, sampler->box[i].high)
                           : random_draw_normal(&sampler->random);
    }
    const Program *conditions = sampler->system->conditions;
    if (conditions) {
        program_map(conditions, sampler->candidates, TILE, sampler->values);
        for (int i = 0; i < TILE * conditions->output_count; i++)
            sampler->is_allowed[i / conditions->output_count] &= sampler->values[i] > 0;
    }
    if (isfinite(sampler->max_energy)) {
        program_map(sampler->system->energy, sampler->candidates, TILE, sampler->values);
        for (size_t lane = 0; lane < TILE; lane++)
            sampler->is_allowed[lane] &= sampler->values[lane] < sampler->max_energy;
    }
    sampler->next_index = 0;
    sampler->draw_count += TILE;
}

bool sampler_draw(Sampler *sampler, size_t count, double *states, Error *error) {
    size_t dimension = sampler->dimension;
    for (size_t filled_count = 0; filled_count < count; sampler->next_index++) {
        if (sampler->draw_count > INITIAL_DRAW_BUDGET + MAX_DRAWS_PER_SAMPLE * sampler->accepted_count)
            return error_set_input(error,
                                   "where: %zu of %zu sampled states satisfy '%.64s' (minimum: 1 in %zu); "
                                   "change q_box or p_box",
                                   sampler->accepted_count, sampler->draw_count, sampler->system->where,
                                   MAX_DRAWS_PER_SAMPLE);
        if (sampler->next_index == TILE)
            draw_candidates(sampler);
        if (sampler->is_allowed[sampler->next_index]) {
            memcpy(states + filled_count++ * dimension, sampler->candidates + sampler->next_index * dimension,
                   dimension * sizeof *states);
            sampler->accepted_count++;
        }
    }
    return true;
}
