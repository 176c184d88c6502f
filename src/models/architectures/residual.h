// A stage x + increment(x, h) without any structure. Its states are adjacent rows, so the dimension may be
// odd.
#pragma once

#include "models/architectures/architecture.h"

typedef struct Residual Residual;

// Sets `out` to the derivative of the increment along `tangent`, at the state of the last forward pass.
typedef void ResidualJvp(Residual *self, const EvalContext *context, const Row *tangent, Row *out);

// This is the first member of each kind of residual stage.
struct Residual {
    Stage stage;
    int dimension;
    ResidualJvp *apply_jvp;
    Row *output;
    LuSolver solver;  // Its `n` is 0 if the dimension is too large for the inverse.
    Row *newton_rows; // [4, dimension]
};

void residual_initialise(Residual *self, ModelBuilder *builder, int dimension, ResidualJvp *apply_jvp);
// An `apply_inverse` by Newton's method. A state whose preimage is not found becomes NaN.
State residual_apply_inverse(Stage *stage, const EvalContext *context, State y);

// Sets the properties that all residual maps share, and rejects any `arguments`.
[[nodiscard]] bool residual_parse_arguments(const char *arguments, ModelSpec *spec, Error *error);

INLINE State residual_view_state(const Residual *self, Row *rows) {
    return (State){rows, rows + self->stage.n};
}
