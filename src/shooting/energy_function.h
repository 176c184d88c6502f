// The scalar function a . tanh(W z + b) + P(z), where P is a polynomial. The features z are the arguments,
// each angle as two periodic functions, and then the parameters. Only kernel sources include this.
#pragma once

#include "base/random.h"
#include "shooting/equation_ops.h"

typedef struct EnergyFunction EnergyFunction;

typedef struct {
    int argument_count, parameter_count, width;
    int position_count;         // The first arguments are this many positions,
    const double *angle_scales; // with these angle scales; see SeriesUnits.
    bool is_dissipation;        // The function starts at 0, and all its terms can be pruned.
} EnergySpec;

// The derivatives of an energy function. Row i of `gradient` and `hessian` belongs to argument i.
typedef struct {
    Vec *gradient;
    Vec *hessian; // It is null if only the gradient is needed.
    ptrdiff_t hessian_stride;
    const FieldValue *field; // Its weight Jacobian receives that of the gradient.
} EnergyDerivatives;

// Appends the function's weights to `equations`, whose forces are its gradient.
EnergyFunction *energy_function_create(Arena *arena, const EnergySpec *spec, Random *random,
                                       Equations *equations);
// `weights` are those of all the equations, and must remain valid until the next call.
void energy_function_load_weights(EnergyFunction *function, const double *weights);
// Sets `derivatives` at `x`. Of the weight Jacobian, only the function's own columns are set.
void energy_function_differentiate(EnergyFunction *function, const Vec *x, const Vec *parameters,
                                   const EnergyDerivatives *derivatives);
