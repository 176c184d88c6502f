// Model strings: their parsed form, their canonical form, and the data that they can be trained on.
#pragma once

#include "base/error.h"
#include "base/parameter_layout.h"
#include "base/task.h"

// A reversible model is rho Phi(h / 2)^-1 rho Phi(h / 2), where Phi is the named model and rho negates p.
typedef enum { SYMMETRY_NONE, SYMMETRY_REVERSIBLE, SYMMETRY_COUNT } Symmetry;

typedef struct EquationsRequest EquationsRequest; // See models/trajectory_model.h.

typedef struct ModelSpec {
    const char *name;   // The canonical form: TLx4, conj:QPx2:EH, hnn:damped.
    const char *family; // The name without its depth: TL, g-sympnet, conj, hnn.
    int depth;          // The number of layers; 0 for a vector field.

    // The architecture sets these properties. Other modules test them, and never the architecture itself.
    Task default_task;       // TASK_COUNT if the data source chooses the default.
    bool is_vector_field;    // The model gives dx/dt, and a step integrates it.
    bool is_symplectic;      // Each step is a symplectic map, whatever the parameters.
    bool is_flow;            // One evaluation with step s + t equals an evaluation with s and one with t.
    bool is_trained;         // If it is false, no key of Adam or the quasi-Newton methods applies.
    bool is_least_squares;   // The model is linear. It is a vector field if the samples are derivatives.
    bool is_formula;         // The model is a sparse sum of terms, which a regression chooses.
    bool uses_hidden;        // The key `hidden` changes the model.
    bool learns_hamiltonian; // The model is hnn with the canonical matrix, so its energy is the true one.
    bool is_enumeration;     // The string is conj:...:any, which model_spec_enumerate_types expands.
    // The model assumes no canonical pairs, so each coordinate has its own scale.
    bool has_independent_scales;
    // The model is the same at each site of a ring, and no tensor but `units` depends on the number of sites.
    bool is_lattice_model;
    const char *default_hidden; // If it is not null, it replaces the budget's default for the key `hidden`.
    // It is null unless the model is fitted to whole trajectories. Such a model's chain has no stages.
    struct Equations *(*create_equations)(Arena *arena, const struct ModelSpec *spec,
                                          const EquationsRequest *request);

    // The remaining fields are private to this module.
    size_t architecture_index; // The row in models/architectures/registry.c.
    const char *codes;         // The layer codes with repetitions expanded; for conj, those of psi.
    const char *core;          // The core of a conjugated flow; "" for other models.
    int layer_size;            // A width, a degree, or a number of sublayers or substeps.
    int order;                 // The order of a splitting method.
    bool has_trig;             // A formula's library has sines and cosines.
    bool learns_frame;         // With a normalisation, it also learns the origin and the aspect ratio.
    int structure_index;       // The kind of matrix G in dx/dt = G grad H.
} ModelSpec;

// The properties of the data and the keys that determine a model's tensors.
typedef struct {
    int dimension; // The length of a state: 2n, except for allen-cahn.
    Task task;
    HiddenSizes hidden;
    InitScheme init;
    Symmetry symmetry;
    const char *terms;        // The user's terms of a formula, or null.
    bool is_resized;          // A lattice model was trained on a different number of sites.
    bool is_lattice;          // The system has the form that strang needs.
    bool is_recorded;         // The data are a recording in any units, so a vector field learns from steps.
    bool is_user_hamiltonian; // The data come from the key `hamiltonian`, in any units.
} ModelShape;

// Returns whether the model, the loss and relative_mse follow the scale and origin of each coordinate.
static inline bool model_shape_has_user_units(const ModelShape *shape) {
    return shape->is_recorded || shape->is_user_hamiltonian;
}

typedef struct {
    size_t parameter_count; // The number of trained parameters.
    double flops;           // An estimate for one sample's gradient.
    size_t working_bytes;   // An estimate for one thread.
} ModelCost;

[[nodiscard]] bool model_spec_parse(Arena *arena, const char *string, ModelSpec *spec, Error *error);
// Returns TASK_COUNT if the data source chooses the task. It reads only `dimension` and `is_recorded` of
// `shape`.
Task model_spec_get_default_task(const ModelSpec *spec, const ModelShape *shape);
// Sets the properties of a parsed `spec` that depend on the task.
void model_spec_apply_shape(ModelSpec *spec, const ModelShape *shape);
// Rejects a model that cannot be built for `shape` or has more than MAX_PARAMETERS parameters.
[[nodiscard]] bool model_spec_validate(const ModelSpec *spec, const ModelShape *shape, Error *error);
// Sets `names` [`count`] to the model strings that an enumeration expands to for `n` degrees of freedom.
[[nodiscard]] bool model_spec_enumerate_types(Arena *arena, const ModelSpec *spec, int n, const char ***names,
                                              size_t *count, Error *error);
// Returns whether `init` gives the model different initial parameters from INIT_STANDARD.
bool model_spec_uses_init(const ModelSpec *spec, InitScheme init);
// Returns the revisions of the architecture and of each layer that the model uses, for the run's id.
const char *model_spec_format_revisions(Arena *arena, const ModelSpec *spec);
// Estimates the cost without allocating the model's memory. `spec` must be valid for `shape`.
ModelCost model_spec_estimate_cost(const ModelSpec *spec, const ModelShape *shape);

// Sets `form` and `description` to row `index` of `symsweep list models`. Returns false past the last row.
bool model_spec_describe(size_t index, const char **form, const char **description);
