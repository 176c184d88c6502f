// An architecture parses a model string and builds a chain of stages. To add one, define it in a file of
// this directory, declare it here, and add it to the table in registry.c.
#pragma once

#include "layers/layers.h"
#include "models/model.h"
#include "models/registry.h"

typedef struct {
    ArchitectureInfo info;
    void (*build_chain)(Chain *chain, const ModelConfig *config);
} Architecture;

extern const Architecture architecture_composition, architecture_conjugated, architecture_g_sympnet,
    architecture_la_sympnet, architecture_henonnet, architecture_tz, architecture_strang, architecture_hnn,
    architecture_latent, architecture_node, architecture_splitting, architecture_r_sympnet,
    architecture_p_sympnet, architecture_linear, architecture_mlp, architecture_formula;

// Returns null if `index` is past the last row.
const Architecture *architecture_find(size_t index);
// Adds all stages of the model that `config` describes.
void architecture_build_chain(Chain *chain, const ModelConfig *config);

// Returns the upper-case codes of a layer string with its repetition expanded: "tlx2" gives "TLTL". Returns
// null on failure.
[[nodiscard]] const char *layer_codes_parse(Arena *arena, const char *string, Error *error);
// Rejects a layer that cannot act on `n` pairs.
[[nodiscard]] bool layer_codes_validate(const char *codes, int n, Error *error);
// Returns whether any of the layers has a network.
bool layer_codes_use_hidden(const char *codes);
// Returns the code of the first layer that has no explicit inverse, or 0 if there is none.
char layer_codes_find_implicit(const char *codes);

// Parses an integer from 1 to `max_count`. Error messages call it `quantity_name`.
[[nodiscard]] bool architecture_parse_count(const char *string, const char *quantity_name, int max_count,
                                            int *count, Error *error);
// Parses "DEPTH:SIZE", or "DEPTH" if `size_name` is null, and sets the name, depth and layer size of `spec`.
// Error messages call the second number `size_name`.
[[nodiscard]] bool architecture_parse_sizes(Arena *arena, const char *arguments, const char *size_name,
                                            ModelSpec *spec, Error *error);
[[nodiscard]] bool architecture_parse_layers_and_width(Arena *arena, const char *arguments, ModelSpec *spec,
                                                       Error *error);
