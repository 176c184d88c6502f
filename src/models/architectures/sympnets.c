// G- and LA-SympNets (Jin, Zhang, Zhu, Tang and Karniadakis, 2020).
#include "models/architectures/architecture.h"

static constexpr int MAX_SUBLAYERS = 100;

static void add_alternating_shear(Chain *chain, Potential *potential) {
    chain_add_shear(chain, chain->builder.layer % 2 ? SHEAR_BY_P : SHEAR_BY_Q, potential);
}

static void g_sympnet_build_chain(Chain *chain, const ModelConfig *config) {
    ModelBuilder *builder = &chain->builder;
    builder->hidden = (HiddenSizes){.count = 1, .sizes = {config->spec->layer_size}};
    for (builder->layer = 0; builder->layer < config->spec->depth; builder->layer++)
        add_alternating_shear(chain, potential_create(builder, potential_create_ridges, builder->n));
}

static bool la_sympnet_parse_arguments(Arena *arena, const char *arguments, ModelSpec *spec, Error *error) {
    return architecture_parse_sizes(arena, arguments, "number of sublayers", spec, error) &&
           (spec->layer_size <= MAX_SUBLAYERS ||
            error_set_input(error, "the number of sublayers is %d; the limit is %d", spec->layer_size,
                            MAX_SUBLAYERS));
}

static void la_sympnet_build_chain(Chain *chain, const ModelConfig *config) {
    ModelBuilder *builder = &chain->builder;
    for (builder->layer = 0; builder->layer < config->spec->depth; builder->layer++) {
        chain_add_linear(chain, config->spec->layer_size, 1);
        if (builder->layer + 1 < config->spec->depth)
            add_alternating_shear(chain, potential_create_softplus(builder, builder->n));
    }
}

const Architecture architecture_g_sympnet = {
    .info = {.name = "g-sympnet",
             .form = "g-sympnet:LAYERS:WIDTH",
             .description = "alternating gradient modules",
             .example = "g-sympnet:3:7",
             .revision = 1,
             .parse_arguments = architecture_parse_layers_and_width},
    .build_chain = g_sympnet_build_chain,
};
const Architecture architecture_la_sympnet = {
    .info = {.name = "la-sympnet",
             .form = "la-sympnet:LAYERS:SUBLAYERS",
             .description = "linear modules with activation modules between",
             .example = "la-sympnet:3:3",
             .revision = 1,
             .parse_arguments = la_sympnet_parse_arguments,
             .layer_codes = "L"},
    .build_chain = la_sympnet_build_chain,
};
