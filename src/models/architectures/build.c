// Builds a model's chain: its architecture's stages, inside those that the data and the key `symmetry` add.
#include "models/architectures/architecture.h"

// The centres and scales of a normalisation are estimates, but the forms of the lattice layers hold only
// about the true origin and at the true aspect ratio. The frame learns the correction.
static void add_map(Chain *chain, const ModelConfig *config) {
    bool has_frame = config->spec->learns_frame && model_has_normalisation(config->spec, &config->shape);
    if (has_frame)
        chain_add_frame(chain, 1);
    chain->step = (StepScale){.factor = 1, .uses_step = true};
    architecture_find(config->spec->architecture_index)->build_chain(chain, config);
    if (has_frame)
        chain_add_frame(chain, -1);
}

// Adds rho Phi(h / 2)^-1 rho Phi(h / 2), where rho negates p. Both copies of Phi share their tensors.
static void add_reversible_map(Chain *chain, const ModelConfig *config) {
    add_map(chain, config);
    chain_add_reflection(chain);
    size_t first_index = chain->stage_count;
    add_map(chain, config);
    chain_reverse_stages(chain, first_index);
    for (size_t k = 0; k < chain->stage_count; k++) {
        StepScale *step = &chain->stages[k]->step;
        step->factor *= (k < first_index ? 1 : -1) * (step->uses_step ? 0.5 : 1);
    }
    chain_add_reflection(chain);
}

void architecture_build_chain(Chain *chain, const ModelConfig *config) {
    chain->is_resized = config->shape.is_resized;
    if (config->shape.symmetry == SYMMETRY_REVERSIBLE)
        add_reversible_map(chain, config);
    else
        add_map(chain, config);
}
