// The constant matrix G of dx/dt = G grad H.
#pragma once

#include "models/spec.h"
#include "potentials/builder.h"

// The value of ModelSpec.structure_index for G = J, the default.
constexpr int STRUCTURE_CANONICAL = 0;

typedef struct {
    const struct StructureKind *kind;
    int dimension;
    const Tensor *factor;      // It is null if G has no learned part.
    double *learned;           // [dimension, dimension]: the learned part, A - A' or -LL'.
    size_t learned_bar_offset; // The offset of the adjoint of `learned` in the accumulators.
} StructureMatrix;

// Parses the name of G, which may be null, and marks `spec` as a vector field.
[[nodiscard]] bool structure_parse(Arena *arena, const char *arguments, ModelSpec *spec, Error *error);
[[nodiscard]] bool structure_validate(const ModelSpec *spec, const ModelShape *shape, Error *error);
StructureMatrix structure_create(ModelBuilder *builder, int structure_index, int dimension);
void structure_load_parameters(const StructureMatrix *g, const EvalContext *context);
// Sets `out` = G `x`.
void structure_apply(const StructureMatrix *g, const Row *x, Row *out);
// Sets `x_bar` = G' `out_bar`, and adds to the adjoint of the learned part.
void structure_apply_bar(const StructureMatrix *g, const EvalContext *context, const Row *x,
                         const Row *out_bar, Row *x_bar);
void structure_finish_gradient(const StructureMatrix *g, const EvalContext *context);
