// A vector field is a stage whose `apply_forward` returns dx/dt. All rows of its states are adjacent and
// start at `q`, so the dimension may be odd.
#pragma once

#include "models/architectures/architecture.h"

// Sets the properties that all vector fields share.
INLINE void field_set_properties(ModelSpec *spec) {
    spec->default_task = TASK_FIELD;
    spec->is_vector_field = spec->uses_hidden = true;
    spec->is_symplectic = false;
}

// Appends exactly one stage to `chain`.
typedef void FieldFactory(Chain *chain, const ModelConfig *config);

// Adds the field if `config->substep_count` is 0, else that many steps of the classical Runge-Kutta method.
void field_build_chain(Chain *chain, const ModelConfig *config, FieldFactory *add_field);
