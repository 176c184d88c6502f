// A conjugated flow applies psi, the flow of one core layer, and psi^-1. It is an exact one-parameter group.
#include "base/strings.h"
#include "models/architectures/architecture.h"

#include <ctype.h>
#include <strings.h>

static bool is_layer_core(const char *core) {
    return strlen(core) == 1 && strchr("TSW", *core);
}

static bool parse_core(Arena *arena, const char *string, ModelSpec *spec, Error *error) {
    char *core = arena_printf(arena, "%s", string);
    for (char *letter = core; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    spec->is_enumeration = strcasecmp(core, "any") == 0;
    spec->core = spec->is_enumeration ? "any" : core;
    return spec->is_enumeration || is_layer_core(core) || (*core && !core[strspn(core, "EHP")]) ||
           error_set_input(error,
                           "unknown core '%.40s'; expected T, S, W, any, or one of E, H and P for each pair",
                           string);
}

static bool conjugated_parse_arguments(Arena *arena, const char *arguments, ModelSpec *spec, Error *error) {
    StringList parts = string_split(arena, arguments ? arguments : "", ":");
    if (parts.count != 2)
        return error_set_input(error, "conj must have the form conj:LAYERS:CORE, such as conj:QPQP:W");
    spec->codes = layer_codes_parse(arena, parts.items[0], error);
    if (!spec->codes || !parse_core(arena, parts.items[1], spec, error))
        return false;
    char implicit_code = layer_codes_find_implicit(spec->codes);
    if (implicit_code)
        return error_set_input(error,
                               "a conjugated flow inverts its layers, and layer %c has no explicit inverse",
                               implicit_code);
    spec->name = arena_printf(arena, "conj:%s:%s", spec->codes, spec->core);
    spec->depth = (int)strlen(spec->codes) + 1;
    spec->default_task = TASK_STEPPED;
    spec->uses_hidden = spec->is_flow = true;
    return true;
}

static bool conjugated_validate_shape(const ModelSpec *spec, const ModelShape *shape, Error *error) {
    int n = shape->dimension / 2;
    if (shape->task != TASK_STEPPED)
        return error_set_input(error,
                               "a conjugated flow takes the time as an input, so it needs task: stepped");
    if (!spec->is_enumeration && !is_layer_core(spec->core) && strlen(spec->core) != (size_t)n)
        return error_set_input(error, "the core '%.40s' gives the types of %zu pairs, but the system has %d",
                               spec->core, strlen(spec->core), n);
    return layer_codes_validate(spec->codes, n, error);
}

// Adds the layers of psi with the constant step `sign`. A second call shares the tensors of the first.
static void add_psi(Chain *chain, const ModelConfig *config, double sign) {
    chain->step = (StepScale){.factor = sign, .uses_step = false};
    chain->builder.output_scale = config->shape.init == INIT_NEAR_IDENTITY ? 0.1 : 1;
    for (int k = 0; config->spec->codes[k]; k++) {
        chain->builder.layer = k;
        layer_find(config->spec->codes[k])->add_stages(chain);
    }
}

static void conjugated_build_chain(Chain *chain, const ModelConfig *config) {
    const char *core = config->spec->core;
    add_psi(chain, config, 1);

    chain->step = (StepScale){.factor = 1, .uses_step = true};
    chain->builder.output_scale = 1;
    chain->builder.layer++;
    if (is_layer_core(core))
        layer_find(*core)->add_stages(chain);
    else
        chain_add_learned_type(chain, config->spec->is_enumeration ? nullptr : core);

    // Every stage of psi is a flow, so its inverse is the same stages, reversed and with -h.
    size_t first_index = chain->stage_count;
    add_psi(chain, config, -1);
    chain_reverse_stages(chain, first_index);
}

const Architecture architecture_conjugated = {
    .info = {.name = "conj",
             .form = "conj:LAYERS:CORE",
             .description = "a conjugated flow; CORE is T, S, W, a type (E, H, P) for each pair, or any",
             .example = "conj:QP:W",
             .revision = 1,
             .parse_arguments = conjugated_parse_arguments,
             .validate_shape = conjugated_validate_shape,
             .layer_codes = "STW"},
    .build_chain = conjugated_build_chain,
};
