// A model is a chain of stages, and a layer is one or more stages. A stage maps a tile of states.
#pragma once

#include "potentials/builder.h"

// `q` and `p` have n rows each. They need not be adjacent, since a stage that does not change one of them
// returns its input rows.
typedef struct {
    Row *q, *p;
} State;

typedef struct Stage Stage;

// Only `apply_forward` and `apply_adjoint` are required.
typedef struct {
    // This is called once for each parameter vector.
    void (*load_parameters)(Stage *self, const EvalContext *context);
    // Returns the image of `x`, which is valid until the next call. `x` is not modified.
    State (*apply_forward)(Stage *self, const EvalContext *context, State x);
    // Replaces the adjoint of the image in `x_bar` by the adjoint of `x`. It follows `apply_forward` at the
    // same `x`, and may be called repeatedly.
    void (*apply_adjoint)(Stage *self, const EvalContext *context, State x, State x_bar);
    // This is called once for each gradient, and adds the accumulators to `context->w_bar`.
    void (*finish_gradient)(Stage *self, const EvalContext *context);
    // If this is null, the inverse is `apply_forward` with the step -h.
    State (*apply_inverse)(Stage *self, const EvalContext *context, State y);
    // Adds `weight` H(x) to the row `energy`, where the field of H is the stage's derivative in h at 0.
    void (*add_generator)(Stage *self, const EvalContext *context, State x, double weight, Row *energy);
    // Returns the minimum of `upper_bound` and the singular values of the matrices that the last
    // `apply_forward` factorised.
    double (*compute_min_singular_value)(Stage *self, const EvalContext *context, double upper_bound);
    bool is_antisymplectic; // the stage negates the symplectic form
} StageOps;

// A stage's step h is `factor`, multiplied by the sample's step if `uses_step` is true.
typedef struct {
    double factor;
    bool uses_step;
} StepScale;

// This is the first member of each kind of stage.
struct Stage {
    const StageOps *ops;
    int n;
    StepScale step;
    // The chain stores the input and the step of the last forward pass, for the adjoint.
    State input;
    const Row *h;
    Row *scaled_h; // storage for `h` if `step.factor` is not 1
};

typedef struct {
    ModelBuilder builder;
    StepScale step; // copied to each stage that is added
    Stage **stages;
    size_t stage_count;
    bool is_resized; // the parameters were trained on a different number of sites
} Chain;

// Appends a zeroed struct of `stage_bytes` whose first member is a Stage. The builder's arena owns it.
void *chain_add_stage(Chain *chain, const StageOps *ops, size_t stage_bytes);
#define CHAIN_ADD_STAGE(chain, type, ops) ((type *)chain_add_stage(chain, ops, sizeof(type)))

// Reverses the order of the stages from `first_index` to the end.
void chain_reverse_stages(Chain *chain, size_t first_index);

// A stage that ignores the samples' steps has the step 1, or -1 where it is to apply its inverse.
INLINE bool stage_is_inverted(const EvalContext *context) {
    return context->h->lanes[0] < 0;
}

State state_create(ModelBuilder *builder);

INLINE State state_swap(State x) {
    return (State){x.p, x.q};
}
