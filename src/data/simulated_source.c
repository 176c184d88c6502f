// The source whose data come from a built-in system or a user's Hamiltonian.
#include "data/box.h"
#include "data/simulation.h"
#include "data/source_ops.h"
#include "systems/equations.h"

static constexpr int MAX_SUBLEVEL_N = 2;

// Returns null if `dynamics` supports `task`.
static const char *find_unsupported_reason(Dynamics dynamics, Task task) {
    if (dynamics == DYNAMICS_MAP && task != TASK_MAP)
        return "a polar map is not a flow, so it has only task=map";
    if ((dynamics == DYNAMICS_FIELD || dynamics == DYNAMICS_GRADIENT) && task != TASK_FIELD)
        return "its flow is not symplectic, so it has only task=field, for the models hnn, latent and node";
    return nullptr;
}

static bool simulated_describe_spec(Arena *arena, const SourceSpec *spec, SourceInfo *info, Error *error) {
    Equations equations;
    if (!equations_parse(arena, &spec->system, &equations, error))
        return false;
    const Builtin *builtin = equations.builtin;
    bool has_sublevel = equations.n <= MAX_SUBLEVEL_N && builtin->p_box && !builtin->needs_zero_momentum;
    *info = (SourceInfo){
        .canonical = {.system = equations.canonical},
        .dimension = equations.dimension,
        .n = equations.n,
        .revision = SOURCE_REVISION + builtin->revision,
        .q_box = builtin->q_box ? box_canonicalise(arena, builtin->q_box, 1, error) : nullptr,
        .p_box = builtin->p_box ? box_canonicalise(arena, builtin->p_box, 1, error) : nullptr,
        .map_time = builtin->map_time,
        .max_step = builtin->max_step,
        .is_time_fixed = builtin->dynamics == DYNAMICS_MAP,
        .default_task = find_unsupported_reason(builtin->dynamics, TASK_MAP) ? TASK_FIELD : TASK_MAP,
        .field_batch_size = builtin->field_batch_size ? builtin->field_batch_size : DEFAULT_FIELD_BATCH_SIZE,
        .has_orbits = builtin->dynamics != DYNAMICS_MAP,
        .rollout_start = has_sublevel ? ROLLOUT_START_SUBLEVEL : ROLLOUT_START_TEST,
        .is_lattice = builtin->on_site != nullptr,
    };
    for (Task task = 0; task < TASK_COUNT; task++)
        info->unsupported_reason[task] = find_unsupported_reason(builtin->dynamics, task);
    return true;
}

static bool simulated_initialise_source(Arena *arena, const SourceSpec *spec, DataSource *source,
                                        Error *error) {
    source->system = system_create(arena, &spec->system, error);
    if (!source->system)
        return false;
    source->dimension = source->system->dimension;
    return true;
}

const DataSourceOps simulated_source_ops = {
    .describe_spec = simulated_describe_spec,
    .count_train_samples = simulation_count_train_samples,
    .initialise_source = simulated_initialise_source,
    .create_samples = simulation_create_samples,
    .create_orbits = simulation_create_orbits,
};
