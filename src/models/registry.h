// The layers and architectures that a model string can name, as code outside the back ends sees them.
#pragma once

#include "backends/backend.h"
#include "layers/layer_info.h"
#include "models/spec.h"

typedef struct {
    const char *name;               // The model string up to its first colon; "" for a layer string.
    const char *form, *description; // `symsweep list models` prints these.
    const char *example;            // A model string, on which the conformance tests run.
    int revision;                   // Increment it when the architecture's mathematics changes.
    // Fills `spec` from the part of the string after the first colon. `arguments` is null if there is none.
    bool (*parse_arguments)(Arena *arena, const char *arguments, ModelSpec *spec, Error *error);
    bool (*validate_shape)(const ModelSpec *spec, const ModelShape *shape, Error *error); // It may be null.
    const char *layer_codes; // The layers whose revisions count in addition to `spec->codes`; it may be null.
} ArchitectureInfo;

// Both functions return null past the last row. Architecture 0 is the layer string.
typedef struct {
    const LayerInfo *(*find_layer)(size_t index);
    const ArchitectureInfo *(*find_architecture)(size_t index);
} ModelRegistry;

// The rows are the same on every back end, so callers use `model_registry_generic`.
BACKEND_DECLARE(ModelRegistry, model_registry);
