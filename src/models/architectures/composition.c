// A composition applies the layers of a layer string in order.
#include "models/architectures/architecture.h"

// Returns whether `codes` repeats its first `period` codes. The last repetition may be incomplete.
static bool has_period(const char *codes, int depth, int period) {
    return strncmp(codes, codes + period, (size_t)(depth - period)) == 0;
}

static bool composition_parse_arguments(Arena *arena, const char *arguments, ModelSpec *spec, Error *error) {
    const char *codes = spec->codes = layer_codes_parse(arena, arguments, error);
    if (!codes)
        return false;
    int depth = spec->depth = (int)strlen(codes), period = 1, partial_period = 1;
    while (depth % period || !has_period(codes, depth, period))
        period++;
    while (!has_period(codes, depth, partial_period))
        partial_period++;
    spec->name = period == depth ? codes : arena_printf(arena, "%.*sx%d", period, codes, depth / period);
    // QPQ belongs to the family QP, but PQWPQ does not belong to PQW.
    bool uses_partial_period = 2 * partial_period <= depth + 1 && partial_period <= 2;
    spec->family = arena_printf(arena, "%.*s", uses_partial_period ? partial_period : period, codes);
    spec->uses_hidden = layer_codes_use_hidden(codes);
    spec->is_lattice_model = true;
    for (int k = 0; k < depth; k++)
        spec->is_lattice_model &= layer_find(codes[k])->info.is_lattice_layer;
    // Stored models of U and K alone have no frame.
    spec->learns_frame = spec->is_lattice_model && codes[strspn(codes, "UK")];
    return true;
}

static bool composition_validate_shape(const ModelSpec *spec, const ModelShape *shape, Error *error) {
    return layer_codes_validate(spec->codes, shape->dimension / 2, error);
}

static void composition_build_chain(Chain *chain, const ModelConfig *config) {
    for (int k = 0; k < config->spec->depth; k++) {
        chain->builder.layer = k;
        layer_find(config->spec->codes[k])->add_stages(chain);
    }
}

const Architecture architecture_composition = {
    .info = {.name = "",
             .form = "PQWPQ, TLx4",
             .description = "layer codes in order of application; x4 repeats the whole string",
             .example = "LTQP",
             .revision = 1,
             .parse_arguments = composition_parse_arguments,
             .validate_shape = composition_validate_shape},
    .build_chain = composition_build_chain,
};
