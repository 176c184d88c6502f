// The order of the rows is the order of `symsweep list models`. The layer string must be row 0.
#include "base/name_table.h"
#include "models/architectures/architecture.h"

const Architecture *architecture_find(size_t index) {
    static const Architecture *const architectures[] = {
        &architecture_composition, &architecture_conjugated, &architecture_g_sympnet,
        &architecture_la_sympnet,  &architecture_henonnet,   &architecture_tz,
        &architecture_strang,      &architecture_hnn,        &architecture_latent,
        &architecture_node,        &architecture_splitting,  &architecture_r_sympnet,
        &architecture_p_sympnet,   &architecture_linear,     &architecture_mlp,
        &architecture_formula};
    return index < COUNT_OF(architectures) ? architectures[index] : nullptr;
}

static const ArchitectureInfo *find_architecture_info(size_t index) {
    const Architecture *architecture = architecture_find(index);
    return architecture ? &architecture->info : nullptr;
}

const ModelRegistry PER_BACKEND(model_registry) = {.find_layer = layer_find_info,
                                                   .find_architecture = find_architecture_info};
