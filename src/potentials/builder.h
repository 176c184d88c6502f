// A model declares its tensors and allocates its memory once, through a ModelBuilder. Evaluation then uses an
// EvalContext and never allocates.
#pragma once

#include "base/parameter_layout.h"
#include "kernels/lu_solver.h"
#include "kernels/matmul.h"

// Scratch rows keep no data between calls, so all layers share them and they remain in cache.
typedef enum { SCRATCH_NETWORK, SCRATCH_POTENTIAL, SCRATCH_LAYER, SCRATCH_COUNT } ScratchKind;

// What a prediction derives from the tensors of one layer. The stages that share the tensors share these too.
typedef struct {
    struct PackedNetwork *packed_network;
    struct PackedMatrix *packed_matrices;
    struct GradientTable *gradient_table;
} LayerCache;

typedef struct {
    Arena *arena;
    ParameterLayout *layout;
    bool is_dry_run;        // if true, sizes are counted and the allocation functions return null
    bool is_for_prediction; // if true, the parameters are loaded once, and no series is fitted

    int n;     // the number of (q, p) pairs
    int layer; // the index of the layer that declares the next tensors
    HiddenSizes hidden;
    InitScheme init;
    double output_scale; // multiplies the initial weights of a potential's output layer

    size_t accumulator_count, bytes;
    int scratch_row_counts[SCRATCH_COUNT];
    double flops; // an estimate, for one sample's gradient
    bool needs_series_fit;
    LayerCache **layer_caches; // indexed by `layer`
    size_t layer_cache_count;
} ModelBuilder;

typedef struct {
    const double *w;        // the parameters
    double *w_bar;          // the gradient in `w`
    double *accumulators;   // partial sums, which `finish_gradient` adds to `w_bar`
    const Row *h;           // the step; a step known to be 1 is the pointer `one`, which saves a product
    const Row *one;         // a row of ones
    int sample_count;       // the lanes whose results are used; the adjoints of the others are zero
    bool is_forward_only;   // no adjoint follows, so the narrow back end need not keep activations
    bool is_for_prediction; // nothing reads `w_bar` or the accumulators, so an adjoint may leave them out
    const Row *data_begin, *data_end; // in a loss, the input rows of the model; else null
    Row *scratch[SCRATCH_COUNT];
    size_t series_sample_count; // while series are fitted, the number of samples that will use them; else 0
} EvalContext;

// A matrix that a stage computes from the parameters. Its gradient is in the accumulators.
typedef struct {
    double *values;
    int row_count, column_count;
    size_t bar_offset;
} DerivedWeights;

// Declares `tensor` in the current layer, or returns the tensor of that name that the layer already has. The
// order of declarations determines the random initial parameters.
Tensor *builder_declare_tensor(ModelBuilder *builder, Tensor tensor);
// These return zeroed memory that the builder's arena owns, or null in a dry run.
Row *builder_allocate_rows(ModelBuilder *builder, int row_count);
double *builder_allocate_doubles(ModelBuilder *builder, size_t count);
// Returns the offset in EvalContext.accumulators of `count` new accumulators, aligned for vectors.
size_t builder_reserve_accumulators(ModelBuilder *builder, size_t count);
DerivedWeights builder_create_derived_weights(ModelBuilder *builder, int row_count, int column_count);
// Returns the cache of the current layer, which starts zeroed.
LayerCache *builder_get_layer_cache(ModelBuilder *builder);
// Ensures that EvalContext.scratch[kind] has at least `row_count` rows.
void builder_reserve_scratch(ModelBuilder *builder, ScratchKind kind, int row_count);
// Also reserves SCRATCH_LAYER for one [n, n] matrix and the scratch of rows_compute_min_singular_value.
LuSolver builder_create_lu_solver(ModelBuilder *builder, int n);

// Returns false if `rows` are training data, whose adjoint nothing reads.
INLINE bool context_needs_adjoint(const EvalContext *context, const Row *rows) {
    return (uintptr_t)rows < (uintptr_t)context->data_begin ||
           (uintptr_t)rows >= (uintptr_t)context->data_end;
}

INLINE const double *tensor_get_values(const EvalContext *context, const Tensor *tensor) {
    return context->w + tensor->offset;
}

INLINE double *tensor_get_gradient(const EvalContext *context, const Tensor *tensor) {
    return context->w_bar + tensor->offset;
}

INLINE Matrix tensor_get_matrix(const EvalContext *context, const Tensor *tensor) {
    return matrix_view(tensor_get_values(context, tensor), tensor->shape[0], tensor->shape[1]);
}
