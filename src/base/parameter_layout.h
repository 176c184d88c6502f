// The named tensors in a model's one flat parameter vector, and their initial values.
#pragma once

#include "base/arena.h"
#include "base/limits.h"
#include "base/random.h"

typedef enum { INIT_STANDARD, INIT_NEAR_PARABOLIC, INIT_NEAR_IDENTITY, INIT_COUNT } InitScheme;

typedef struct {
    int count;
    int sizes[MAX_HIDDEN_LAYERS];
} HiddenSizes;

typedef enum {
    INITIALISER_CONSTANT,
    INITIALISER_UNIFORM,
    INITIALISER_NORMAL,
    INITIALISER_IDENTITY,
    INITIALISER_PERMUTATION
} Initialiser;

typedef struct {
    char name[12];
    int shape[3]; // The shape ends at the first 0.
    Initialiser initialiser;
    double scale;         // The constant, bound, standard deviation or diagonal of `initialiser`.
    const double *values; // If not null, these replace the constant.
    bool is_fixed;        // A fixed tensor is not trained.
    int layer;
    size_t offset;
} Tensor;

// The trained tensors come first in the vector, so an optimiser sees its first `trained_count` entries.
typedef struct {
    Tensor **tensors;
    size_t tensor_count, trained_count, parameter_count;
} ParameterLayout;

size_t tensor_get_size(const Tensor *tensor);

// Adds a tensor, or returns the one that this layer already has by that name, which shares the weights.
Tensor *layout_declare_tensor(Arena *arena, ParameterLayout *layout, const Tensor *tensor);
// Sets the offsets, once all tensors are declared.
void layout_assign_offsets(ParameterLayout *layout);

const Tensor *layout_find_tensor(const ParameterLayout *layout, int layer, const char *name);
void layout_initialise_parameters(const ParameterLayout *layout, Random *random, double *parameters);
// Returns the JSON array [[layer, name, shape, offset], ...]
const char *layout_format_json(Arena *arena, const ParameterLayout *layout);
