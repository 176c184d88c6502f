// tz is learned-plane shears in Tapley's configuration: one hidden layer, and small initial parameters.
#include "models/architectures/architecture.h"

static void tz_build_chain(Chain *chain, const ModelConfig *config) {
    ModelBuilder *builder = &chain->builder;
    builder->hidden = (HiddenSizes){.count = 1, .sizes = {config->spec->layer_size}};
    for (builder->layer = 0; builder->layer < config->spec->depth; builder->layer++)
        layer_Z.add_stages(chain);
    for (size_t i = 0; i < builder->layout->tensor_count; i++) {
        builder->layout->tensors[i]->initialiser = INITIALISER_NORMAL;
        builder->layout->tensors[i]->scale = 0.01;
    }
}

const Architecture architecture_tz = {
    .info = {.name = "tz",
             .form = "tz:LAYERS:WIDTH",
             .description = "Z layers with one hidden layer and small initial parameters",
             .example = "tz:2:5",
             .revision = 1,
             .parse_arguments = architecture_parse_layers_and_width,
             .layer_codes = "Z"},
    .build_chain = tz_build_chain,
};
