#include "models/resize.h"

#include "models/model.h"
#include "models/normalisation.h"

#include <string.h>

static bool is_site_uniform(Normalisation normalisation, size_t n) {
    for (size_t i = 0; i < 2 * n; i++) {
        size_t first_site = i < n ? 0 : n;
        if (normalisation.centre[i] != normalisation.centre[first_site] ||
            normalisation.scale[i] != normalisation.scale[first_site])
            return false;
    }
    return true;
}

// Fills `values`, for `site_count` sites, from the site-uniform normalisation `source` of `n` sites.
static void resize_normalisation(double *values, size_t site_count, Normalisation source, size_t n) {
    size_t dimension = 2 * site_count;
    for (size_t i = 0; i < dimension; i++) {
        values[i] = source.centre[i < site_count ? 0 : n];
        values[dimension + i] = source.scale[i < site_count ? 0 : n];
    }
    normalisation_set_duration(values, dimension, source.duration);
}

// The normalisation is the last tensor of a parameter vector.
static bool resize_parameters(Arena *arena, size_t n, size_t site_count, Array *parameters, Error *error) {
    size_t stored_count = array_get_size(parameters);
    size_t normalisation_size = (size_t)normalisation_get_size(2 * (int)n);
    if (stored_count < normalisation_size)
        return error_set_input(error,
                               "the array 'parameters' has %zu values, but its normalisation needs %zu",
                               stored_count, normalisation_size);
    size_t shared_count = stored_count - normalisation_size;
    Normalisation source = normalisation_view(parameters->values + shared_count, 2 * (ptrdiff_t)n);
    if (!is_site_uniform(source, n))
        return error_set_input(error, "the run scales each site differently; train it again to resize it");
    size_t count = shared_count + (size_t)normalisation_get_size(2 * (int)site_count);
    double *values = ARENA_NEW(arena, double, count);
    memcpy(values, parameters->values, shared_count * sizeof *values);
    resize_normalisation(values + shared_count, site_count, source, n);
    *parameters = (Array){.name = parameters->name, .rank = 1, .shape = {count}, .values = values};
    return true;
}

bool model_resize(Arena *arena, const ModelSpec *spec, size_t site_count, ModelShape *shape,
                  Array *parameters, Error *error) {
    if (!spec->is_lattice_model)
        return error_set_input(error,
                               "%.60s is not a lattice model; only a layer string or split of the layers N, "
                               "B, V, U and K, or a lattice formula, applies to another number of sites",
                               spec->name);
    if (spec->is_formula && shape->dimension < 6 && shape->dimension != 2 * (int)site_count)
        return error_set_input(error,
                               "the formula was fitted with n = %d, where a site's two neighbours cannot be "
                               "distinguished; fit it on 3 or more sites",
                               shape->dimension / 2);
    if (model_has_normalisation(spec, shape) &&
        !resize_parameters(arena, (size_t)shape->dimension / 2, site_count, parameters, error))
        return false;
    shape->is_resized = shape->dimension != 2 * (int)site_count;
    shape->dimension = 2 * (int)site_count;
    return true;
}
