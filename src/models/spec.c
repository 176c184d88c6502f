#include "base/name_table.h"
#include "base/strings.h"
#include "models/formula_model.h"
#include "models/model.h"
#include "models/registry.h"
#include "shooting/series.h"

#include <ctype.h>
#include <math.h>

static constexpr int MAX_ENUMERATED_PAIRS = 5;
static constexpr int MAX_ARCHITECTURES = 32;
// Training never makes a determinant exactly 0, so a pair counts as parabolic if the determinant is at most
// this fraction of the squared Frobenius norm.
static constexpr double PARABOLIC_TOLERANCE = 1e-3;

static const ModelRegistry *const registry = &model_registry_generic;

static bool is_layer_code(char letter) {
    for (size_t i = 0; registry->find_layer(i); i++)
        if (registry->find_layer(i)->code[0] == toupper((unsigned char)letter))
            return true;
    return false;
}

// Returns whether `string`, which names no architecture, is more likely a layer string than a misspelt name.
static bool is_likely_layer_string(const char *string) {
    size_t length = strcspn(string, "xX"), unknown_count = 0, non_lowercase_count = 0;
    for (size_t i = 0; i < length; i++) {
        unknown_count += !is_layer_code(string[i]);
        non_lowercase_count += !islower((unsigned char)string[i]);
    }
    return !strpbrk(string, ":-_") && (unknown_count == 0 || non_lowercase_count == length || string[length]);
}

// Returns whether `string`, which has no colon, is a layer string although it spells the name of
// `architecture` in some letter case. Only the exact name of an architecture without arguments is not.
static bool is_homonymous_layer_string(const char *string, const ArchitectureInfo *architecture) {
    for (const char *letter = string; *letter; letter++)
        if (!is_layer_code(*letter))
            return false;
    return !string_equals(string, architecture->name) || architecture->form[strlen(string)] == ':';
}

bool model_spec_parse(Arena *arena, const char *string, ModelSpec *spec, Error *error) {
    const char *names[MAX_ARCHITECTURES], *colon = strchr(string, ':');
    const char *prefix = string_trim(arena, string, strcspn(string, ":"));
    size_t count = 0;
    for (; registry->find_architecture(count + 1); count++) // Row 0 has no name.
        names[count] = registry->find_architecture(count + 1)->name;
    NameTable table = {.rows = (const void *)names, .count = count, .stride = sizeof *names};
    *spec = (ModelSpec){
        .default_task = TASK_COUNT, .is_symplectic = true, .is_trained = true, .codes = "", .core = ""};
    int index = name_table_find(table, prefix);
    if (index < 0
            ? is_likely_layer_string(string)
            : !colon && is_homonymous_layer_string(prefix, registry->find_architecture((size_t)index + 1)))
        return registry->find_architecture(0)->parse_arguments(arena, prefix, spec, error);
    index = name_table_lookup(table, prefix, "model", error);
    if (index < 0)
        return false;
    spec->architecture_index = (size_t)index + 1;
    spec->name = spec->family = names[index];
    const char *arguments = colon ? string_trim(arena, colon + 1, strlen(colon + 1)) : nullptr;
    return registry->find_architecture(spec->architecture_index)
        ->parse_arguments(arena, arguments, spec, error);
}

// Returns the share of the built layers that a model executes. Above order 1, a splitting merges one stage of
// each pass into the previous pass. That saves little with L or on a lattice, since L and N have several
// stages.
static double estimate_executed_share(const ModelSpec *spec) {
    bool merges_layer = spec->order > 1 && !spec->is_lattice_model && !strchr(spec->codes, 'L');
    return merges_layer ? 1 - 1 / fmax(spec->depth, 2) : 1;
}

ModelCost model_spec_estimate_cost(const ModelSpec *spec, const ModelShape *shape) {
    Arena arena = {};
    ModelConfig config = {.spec = spec,
                          .shape = *shape,
                          .substep_count = spec->is_vector_field && shape->is_recorded,
                          .is_dry_run = true};
    const Model *model = model_create(&arena, &config, BACKEND_GENERIC);
    ModelCost cost = {.parameter_count = model->layout.trained_count,
                      .flops = model->flops * estimate_executed_share(spec),
                      .working_bytes = model->bytes};
    arena_free(&arena);
    return cost;
}

static bool fits_derivatives(const ModelSpec *spec, const ModelShape *shape) {
    return spec->is_least_squares && shape->task == TASK_FIELD && !shape->is_recorded;
}

Task model_spec_get_default_task(const ModelSpec *spec, const ModelShape *shape) {
    bool fits_trajectories = spec->is_formula && !spec->is_lattice_model && shape->is_recorded &&
                             shape->dimension <= 2 * MAX_SHOOTING_N;
    return fits_trajectories ? TASK_FIELD : spec->default_task;
}

void model_spec_apply_shape(ModelSpec *spec, const ModelShape *shape) {
    if (shape->task == TASK_FIELD && spec->is_formula &&
        model_spec_get_default_task(spec, shape) == TASK_FIELD) {
        spec->is_vector_field = true;
        spec->is_symplectic = false;
        spec->create_equations = formula_model_create_equations;
    }
    spec->is_vector_field |= fits_derivatives(spec, shape);
}

static bool validate_trajectory_model(const ModelSpec *spec, const ModelShape *shape, Error *error) {
    if (!shape->is_recorded)
        return error_set_input(error, "%s is fitted to recorded trajectories, so it needs the key data",
                               spec->name);
    return (shape->dimension % 2 == 0 && shape->dimension <= 2 * MAX_SHOOTING_N) ||
           error_set_input(error, "%s needs an even state dimension of at most %d, not %d", spec->name,
                           2 * MAX_SHOOTING_N, shape->dimension);
}

static bool validate_task(const ModelSpec *spec, const ModelShape *shape, Error *error) {
    if (spec->create_equations)
        return validate_trajectory_model(spec, shape, error);
    if (spec->is_vector_field || fits_derivatives(spec, shape))
        return shape->is_recorded || shape->task == TASK_FIELD ||
               error_set_input(error, "%s learns time derivatives, so it needs task: field", spec->name);
    if (shape->task == TASK_FIELD)
        return error_set_input(error, "%.60s is a map; task: field is for hnn, latent and node", spec->name);
    return !spec->is_symplectic || shape->dimension % 2 == 0 ||
           error_set_input(error, "a symplectic map needs an even state dimension, not %d", shape->dimension);
}

static bool validate_symmetry(const ModelSpec *spec, const ModelShape *shape, Error *error) {
    if (shape->symmetry == SYMMETRY_REVERSIBLE && !spec->is_symplectic && !spec->is_vector_field)
        return error_set_input(error, "symmetry=reversible inverts the model, and %s has no explicit inverse",
                               spec->name);
    for (size_t i = 0; shape->symmetry == SYMMETRY_REVERSIBLE && registry->find_layer(i); i++) {
        const LayerInfo *layer = registry->find_layer(i);
        if (layer->has_implicit_inverse && strchr(spec->codes, *layer->code))
            return error_set_input(
                error, "symmetry=reversible inverts the model, and layer %s has no explicit inverse",
                layer->code);
    }
    return true;
}

bool model_spec_validate(const ModelSpec *spec, const ModelShape *shape, Error *error) {
    const ArchitectureInfo *architecture = registry->find_architecture(spec->architecture_index);
    if (!validate_task(spec, shape, error) || !validate_symmetry(spec, shape, error) ||
        (architecture->validate_shape && !architecture->validate_shape(spec, shape, error)))
        return false;
    size_t parameter_count = model_spec_estimate_cost(spec, shape).parameter_count;
    return parameter_count <= MAX_PARAMETERS ||
           error_set_input(error, "%.60s would have %zu parameters; the limit is %d", spec->name,
                           parameter_count, MAX_PARAMETERS);
}

bool model_spec_enumerate_types(Arena *arena, const ModelSpec *spec, int n, const char ***names,
                                size_t *count, Error *error) {
    if (n > MAX_ENUMERATED_PAIRS)
        return error_set_input(error, "'any' trains 3^n models, so it needs n of at most %d, not %d",
                               MAX_ENUMERATED_PAIRS, n);
    *count = (size_t)lround(pow(3, n));
    *names = ARENA_NEW(arena, const char *, *count);
    for (size_t k = 0; k < *count; k++) {
        char types[MAX_ENUMERATED_PAIRS + 1] = "";
        for (size_t j = (size_t)n, remaining_digits = k; j-- > 0; remaining_digits /= 3)
            types[j] = "EHP"[remaining_digits % 3];
        (*names)[k] = arena_printf(arena, "conj:%s:%s", spec->codes, types);
    }
    return true;
}

bool model_spec_uses_init(const ModelSpec *spec, InitScheme init) {
    if (init == INIT_NEAR_PARABOLIC)
        return strchr(spec->codes, 'W') || strchr(spec->core, 'W');
    return init == INIT_NEAR_IDENTITY && *spec->core;
}

const char *model_spec_format_revisions(Arena *arena, const ModelSpec *spec) {
    const ArchitectureInfo *architecture = registry->find_architecture(spec->architecture_index);
    const char *revisions = arena_printf(arena, "%d", architecture->revision);
    const char *architecture_codes = architecture->layer_codes ? architecture->layer_codes : "";
    for (size_t i = 0; registry->find_layer(i); i++) {
        const LayerInfo *layer = registry->find_layer(i);
        if (strchr(spec->codes, *layer->code) || strchr(architecture_codes, *layer->code))
            revisions = arena_printf(arena, "%s %s%d", revisions, layer->code, layer->revision);
    }
    return revisions;
}

bool model_spec_describe(size_t index, const char **form, const char **description) {
    size_t layer_count = 0;
    while (registry->find_layer(layer_count))
        layer_count++;
    if (index < layer_count) {
        *form = registry->find_layer(index)->code;
        *description = registry->find_layer(index)->description;
        return true;
    }
    const ArchitectureInfo *architecture = registry->find_architecture(index - layer_count);
    if (architecture) {
        *form = architecture->form;
        *description = architecture->description;
    }
    return architecture != nullptr;
}

const char *model_classify_pairs(Arena *arena, const ModelSpec *spec, const Model *model,
                                 const double *parameters) {
    if (!*spec->core)
        return "";
    size_t n = (size_t)model->dimension / 2;
    char *types = ARENA_NEW(arena, char, n + 1);
    const Tensor *pairs = layout_find_tensor(&model->layout, spec->depth - 1, "M");
    if (!pairs)
        return memset(types, *spec->core == 'T' ? 'E' : 'H', n);
    for (size_t j = 0; j < n; j++) {
        const double *m = parameters + pairs->offset + 3 * j; // The upper triangle of a 2 by 2 matrix.
        double determinant = m[0] * m[2] - m[1] * m[1],
               squared_norm = m[0] * m[0] + 2 * m[1] * m[1] + m[2] * m[2];
        types[j] = "PEH"[(determinant > PARABOLIC_TOLERANCE * squared_norm) +
                         2 * (determinant < -PARABOLIC_TOLERANCE * squared_norm)];
    }
    return types;
}
