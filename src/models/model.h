// A model that evaluates tiles of samples. Each back end has its own ModelOps. A Model is not thread-safe.
#pragma once

#include "backends/backend.h"
#include "backends/tile.h"
#include "models/spec.h"
#include "potentials/on_site_energy.h"

typedef struct {
    const ModelSpec *spec;
    ModelShape shape;
    int substep_count;    // If it is not 0, a vector field becomes a map of this many Runge-Kutta steps.
    OnSiteEnergy on_site; // Only strang uses it.
    double map_time;      // The duration of a fixed-time map. Only strang uses it, as it cannot learn it.
    bool is_dry_run;      // The model has only a layout and a cost, and cannot be evaluated.
    // The parameters are loaded once, so the model may keep tables of its values, and `apply_adjoint` may
    // omit the gradient in the parameters.
    bool is_for_prediction;
    // The sampling box of a user's Hamiltonian, each [dimension], or null. The normalisation follows it.
    const double *box_centre, *box_half_width;
} ModelConfig;

typedef struct ModelOps ModelOps;

typedef struct {
    const ModelOps *ops;
    int dimension;
    ParameterLayout layout;
    const Tensor *normalisation; // See models/normalisation.h. It is null if the model uses the data's units.
    // The accumulators are the gradient, then sums that `finish_gradient` adds to it. They fill whole cache
    // lines.
    size_t accumulator_count;
    bool has_energy;
    bool needs_series_fit; // The model has potentials of one variable.
    double flops;          // An estimate for one sample's gradient.
    size_t bytes;          // The size of the working memory.
} Model;

// The loss of a tile is the sum of |scale error|^`norm` over the coordinates of its first `count` samples.
typedef struct {
    const Row *x, *h, *y;
    size_t count;
    const double *scales; // [dimension]
    double norm;
} LossTile;

// States are `dimension` rows in the model's normalised units. The step `h` is null for a fixed-time map.
struct ModelOps {
    Model *(*create_model)(Arena *arena, const ModelConfig *config);
    // `parameters` must remain valid until the next call.
    void (*load_parameters)(Model *model, const double *parameters);
    // May follow `load_parameters`. It replaces each potential of one variable by a series, if that is
    // faster for `sample_count` states in the range of `x`.
    void (*fit_series)(Model *model, const Row *x, const Row *h, size_t sample_count);

    // Declares that only the first `sample_count` lanes of the following tiles are used, and whether
    // `apply_adjoint` may follow. The defaults are TILE and true.
    void (*set_tile_usage)(Model *model, int sample_count, bool needs_adjoint);
    // Sets `y` to the image of `x`, or to dx/dt for a vector field.
    void (*apply_forward)(Model *model, const Row *x, const Row *h, Row *y);
    // Follows `apply_forward`, whose `x` and `h` must be unchanged. On entry, `x_bar` holds the adjoint of y.
    void (*apply_adjoint)(Model *model, Row *x_bar, double *accumulators);
    // Follows `apply_forward` likewise. Returns the minimum of `upper_bound` and the singular values of the
    // linear systems that it solved, or NaN if the model solves none.
    double (*compute_min_singular_value)(Model *model, double upper_bound);

    void (*apply_inverse)(Model *model, const Row *y, const Row *h, Row *x);
    // Sets the row `energy` to the learned Hamiltonian, or to 0 unless `has_energy` is set.
    void (*compute_energy)(Model *model, const Row *x, Row *energy);

    // Returns the loss, and adds its gradient divided by `tile->norm` to `accumulators` unless that is null.
    double (*compute_loss)(Model *model, const LossTile *tile, double *accumulators);
    // Completes the gradient at the start of `accumulators`, once after the last tile.
    void (*finish_gradient)(Model *model, double *accumulators);
};

BACKEND_DECLARE(ModelOps, model_ops);

static inline Model *model_create(Arena *arena, const ModelConfig *config, Backend backend) {
    return BACKEND_SELECT(model_ops, backend)->create_model(arena, config);
}

static inline bool model_has_normalisation(const ModelSpec *spec, const ModelShape *shape) {
    return spec->is_vector_field || model_shape_has_user_units(shape);
}

// Returns the type (E, H or P) of each pair in the core of a conjugated flow, or "" for another model.
const char *model_classify_pairs(Arena *arena, const ModelSpec *spec, const Model *model,
                                 const double *parameters);
