#include "layers/stage.h"

void *chain_add_stage(Chain *chain, const StageOps *ops, size_t stage_bytes) {
    ModelBuilder *builder = &chain->builder;
    Stage *stage = arena_allocate(builder->arena, 1, stage_bytes);
    *stage = (Stage){
        .ops = ops, .n = builder->n, .step = chain->step, .scaled_h = builder_allocate_rows(builder, 1)};
    *ARENA_PUSH(builder->arena, chain->stages, chain->stage_count) = stage;
    builder->flops += 20.0 * builder->n;
    return stage;
}

void chain_reverse_stages(Chain *chain, size_t first_index) {
    for (size_t end_index = chain->stage_count; first_index + 1 < end_index; first_index++, end_index--) {
        Stage *stage = chain->stages[first_index];
        chain->stages[first_index] = chain->stages[end_index - 1];
        chain->stages[end_index - 1] = stage;
    }
}

State state_create(ModelBuilder *builder) {
    return (State){builder_allocate_rows(builder, builder->n), builder_allocate_rows(builder, builder->n)};
}
