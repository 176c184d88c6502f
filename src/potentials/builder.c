#include "potentials/builder.h"

Tensor *builder_declare_tensor(ModelBuilder *builder, Tensor tensor) {
    tensor.layer = builder->layer;
    return layout_declare_tensor(builder->arena, builder->layout, &tensor);
}

double *builder_allocate_doubles(ModelBuilder *builder, size_t count) {
    builder->bytes += count * sizeof(double);
    return builder->is_dry_run ? nullptr : ARENA_NEW(builder->arena, double, count);
}

Row *builder_allocate_rows(ModelBuilder *builder, int row_count) {
    return (Row *)builder_allocate_doubles(builder, (size_t)row_count * TILE);
}

size_t builder_reserve_accumulators(ModelBuilder *builder, size_t count) {
    size_t offset = builder->accumulator_count;
    builder->accumulator_count += (count + LANE_COUNT - 1) / LANE_COUNT * LANE_COUNT;
    return offset;
}

DerivedWeights builder_create_derived_weights(ModelBuilder *builder, int row_count, int column_count) {
    size_t entry_count = (size_t)row_count * (size_t)column_count;
    return (DerivedWeights){.values = builder_allocate_doubles(builder, entry_count),
                            .row_count = row_count,
                            .column_count = column_count,
                            .bar_offset = builder_reserve_accumulators(builder, entry_count)};
}

LayerCache *builder_get_layer_cache(ModelBuilder *builder) {
    while (builder->layer_cache_count <= (size_t)builder->layer) {
        LayerCache *cache = ARENA_NEW(builder->arena, LayerCache, 1);
        *ARENA_PUSH(builder->arena, builder->layer_caches, builder->layer_cache_count) = cache;
    }
    return builder->layer_caches[builder->layer];
}

void builder_reserve_scratch(ModelBuilder *builder, ScratchKind kind, int row_count) {
    if (row_count > builder->scratch_row_counts[kind])
        builder->scratch_row_counts[kind] = row_count;
}

LuSolver builder_create_lu_solver(ModelBuilder *builder, int n) {
    builder_reserve_scratch(builder, SCRATCH_LAYER, 2 * n * n + n);
    builder->flops += 2.0 * n * n * n;
    return (LuSolver){.n = n,
                      .factors = builder_allocate_rows(builder, n * n),
                      .permutation = builder_allocate_rows(builder, n),
                      .scratch = builder_allocate_rows(builder, n)};
}
