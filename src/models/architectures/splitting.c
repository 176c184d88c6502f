// One set of layers, applied with shared parameters as a splitting method over several substeps.
#include "base/name_table.h"
#include "base/strings.h"
#include "models/architectures/architecture.h"

static constexpr int MAX_ORDER = 6;
static constexpr int MAX_SUBSTEPS = 64;
static constexpr int MAX_PASSES = 20; // in one substep
static constexpr int MAX_LAYER_APPLICATIONS = 20'000;
static const char LATTICE_HIDDEN_SIZES[] = "8";

// The methods S6 and S10 of Blanes and Moan, J. Comput. Appl. Math. 142 (2002), as a1, b1, a2, b2, ...
// The two central coefficients follow from consistency.
static constexpr double ORDER_4_COEFFICIENTS[] = {0.0792036964311957, 0.209515106613362, 0.353172906049774,
                                                  -0.143851773179818, -0.0420650803577195};
static constexpr double ORDER_6_COEFFICIENTS[] = {0.0502627644003922, 0.148816447901042,  0.413514300428344,
                                                  -0.132385865767784, 0.0450798897943977, 0.067307604692185,
                                                  -0.188054853819569, 0.432666402578175,  0.541960678450780};

// The fraction of a substep that each pass over the layers takes.
typedef struct {
    int count;
    double weights[MAX_PASSES];
} Passes;

static Passes compute_symmetric_passes(const double *coefficients, int coefficient_count) {
    Passes passes = {.count = 2 * (coefficient_count + 1)};
    double sum = 0;
    for (int k = 0; k < coefficient_count; k++) {
        passes.weights[k] = coefficients[k] - (k ? passes.weights[k - 1] : 0);
        sum += passes.weights[k];
    }
    passes.weights[coefficient_count] = 0.5 - sum;
    for (int k = 0; k <= coefficient_count; k++)
        passes.weights[passes.count - 1 - k] = passes.weights[k];
    return passes;
}

// Returns no passes if there is no method of that `order`.
static Passes compute_passes(int order) {
    switch (order) {
    case 1:
        return (Passes){.count = 1, .weights = {1}};
    case 2:
        return compute_symmetric_passes(nullptr, 0);
    case 4:
        return compute_symmetric_passes(ORDER_4_COEFFICIENTS, COUNT_OF(ORDER_4_COEFFICIENTS));
    case 6:
        return compute_symmetric_passes(ORDER_6_COEFFICIENTS, COUNT_OF(ORDER_6_COEFFICIENTS));
    default:
        return (Passes){};
    }
}

static bool splitting_parse_arguments(Arena *arena, const char *arguments, ModelSpec *spec, Error *error) {
    StringList parts = string_split(arena, arguments ? arguments : "", ":");
    if (parts.count != 3)
        return error_set_input(error,
                               "split must have the form split:LAYERS:ORDER:STEPS, such as split:UN:6:4");
    if (!architecture_composition.info.parse_arguments(arena, parts.items[0], spec, error))
        return false;
    if (!architecture_parse_count(parts.items[1], "order", MAX_ORDER, &spec->order, &(Error){}) ||
        !compute_passes(spec->order).count)
        return error_set_input(error, "the order must be 1, 2, 4 or 6, not '%.40s'", parts.items[1]);
    if (!architecture_parse_count(parts.items[2], "number of steps", MAX_SUBSTEPS, &spec->layer_size, error))
        return false;
    char implicit_code = layer_codes_find_implicit(spec->codes);
    if (implicit_code && spec->order > 1)
        return error_set_input(error, "layer %c is not an exact flow, so the order must be 1, not %d",
                               implicit_code, spec->order);
    int application_count = spec->depth * spec->layer_size * compute_passes(spec->order).count;
    if (application_count > MAX_LAYER_APPLICATIONS)
        return error_set_input(error, "the splitting would apply %d layers in one step; the limit is %d",
                               application_count, MAX_LAYER_APPLICATIONS);
    spec->name = arena_printf(arena, "split:%s:%d:%d", spec->name, spec->order, spec->layer_size);
    spec->family = "split";
    spec->learns_frame = spec->is_lattice_model;
    spec->default_hidden = spec->is_lattice_model ? LATTICE_HIDDEN_SIZES : nullptr;
    return true;
}

static bool splitting_validate_shape(const ModelSpec *spec, const ModelShape *shape, Error *error) {
    return architecture_composition.info.validate_shape(spec, shape, error);
}

// Removes the stage at `index`, and adds its step to the preceding stage, which must be the same flow.
static void merge_into_previous_stage(Chain *chain, size_t index) {
    Stage **stage = chain->stages + index;
    stage[-1]->step.factor += stage[0]->step.factor;
    chain->stage_count--;
    memmove((void *)stage, (const void *)(stage + 1), (chain->stage_count - index) * sizeof *stage);
}

static void splitting_build_chain(Chain *chain, const ModelConfig *config) {
    int substep_count = config->spec->layer_size;
    Passes passes = compute_passes(config->spec->order);
    for (int pass = 0; pass < passes.count * substep_count; pass++) {
        size_t first_index = chain->stage_count;
        chain->step =
            (StepScale){.factor = passes.weights[pass % passes.count] / substep_count, .uses_step = true};
        architecture_composition.build_chain(chain, config);
        if (config->spec->order == 1 || pass == 0)
            continue;
        if (pass % 2)
            chain_reverse_stages(chain, first_index);
        merge_into_previous_stage(chain, first_index);
    }
}

const Architecture architecture_splitting = {
    .info = {.name = "split",
             .form = "split:LAYERS:ORDER:STEPS",
             .description = "one set of layers as a splitting method of order 1, 2, 4 or 6",
             .example = "split:VNR:2:2",
             .revision = 1,
             .parse_arguments = splitting_parse_arguments,
             .validate_shape = splitting_validate_shape},
    .build_chain = splitting_build_chain,
};
