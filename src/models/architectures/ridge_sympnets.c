// R- and P-SympNets (Tapley, 2024), with the initial parameters of strupnet 0.0.4.
#include "models/architectures/architecture.h"

static constexpr double WEIGHT_SCALE = 0.01;
static constexpr double BIAS_SCALE = 0.001;
static constexpr int MAX_DEGREE = 64;

static void add_ridges(Chain *chain, int depth, RidgeSpec spec) {
    for (chain->builder.layer = 0; chain->builder.layer < depth; chain->builder.layer++)
        chain_add_ridge(chain, spec);
}

static void r_sympnet_build_chain(Chain *chain, const ModelConfig *config) {
    add_ridges(chain, config->spec->depth,
               (RidgeSpec){.w_scale = WEIGHT_SCALE,
                           .width = config->spec->layer_size,
                           .k_scale = WEIGHT_SCALE,
                           .b_scale = BIAS_SCALE});
}

static bool p_sympnet_parse_arguments(Arena *arena, const char *arguments, ModelSpec *spec, Error *error) {
    return architecture_parse_sizes(arena, arguments, "degree", spec, error) &&
           ((spec->layer_size >= 2 && spec->layer_size <= MAX_DEGREE) ||
            error_set_input(error, "the degree must be from 2 to %d, not %d", MAX_DEGREE, spec->layer_size));
}

static void p_sympnet_build_chain(Chain *chain, const ModelConfig *config) {
    add_ridges(chain, config->spec->depth,
               (RidgeSpec){.w_scale = WEIGHT_SCALE, .degree = config->spec->layer_size});
}

const Architecture architecture_r_sympnet = {
    .info = {.name = "r-sympnet",
             .form = "r-sympnet:LAYERS:WIDTH",
             .description = "ridge layers of WIDTH tanh units",
             .example = "r-sympnet:3:5",
             .revision = 1,
             .parse_arguments = architecture_parse_layers_and_width,
             .layer_codes = "R"},
    .build_chain = r_sympnet_build_chain,
};
const Architecture architecture_p_sympnet = {
    .info = {.name = "p-sympnet",
             .form = "p-sympnet:LAYERS:DEGREE",
             .description = "ridge layers whose functions are polynomials",
             .example = "p-sympnet:3:4",
             .revision = 1,
             .parse_arguments = p_sympnet_parse_arguments,
             .layer_codes = "R"},
    .build_chain = p_sympnet_build_chain,
};
