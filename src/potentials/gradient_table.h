// The derivative of a potential of one variable, as polynomials on short intervals that agree with it to
// rounding error. An interval is fitted on its first use, and no value depends on the order of uses.
#pragma once

#include "potentials/potential.h"

typedef struct GradientTable GradientTable;

// The table takes `phi`'s parameters to be constant, and overwrites its activations.
GradientTable *gradient_table_create(ModelBuilder *builder, Potential *phi);
// Sets `theta` [row_count] to phi' at `x`. Where no polynomial applies, phi is evaluated directly.
void gradient_table_evaluate(GradientTable *table, const EvalContext *context, const Row *x, Row *theta,
                             int row_count);
