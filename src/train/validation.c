#include "train/validation.h"

#include <math.h>
#include <string.h>

static constexpr size_t HOLD_OUT_DIVISOR = 10;

Validation *validation_create(Arena *arena, LossTerms terms, size_t parameter_count) {
    Validation *validation = ARENA_NEW(arena, Validation, 1);
    *validation = (Validation){.terms = terms,
                               .parameter_count = parameter_count,
                               .selected_parameters = ARENA_NEW(arena, double, parameter_count),
                               .min_loss = INFINITY};
    return validation;
}

// The held-out samples are consecutive, because neighbours on an orbit or in a recording are correlated.
Validation *validation_hold_out(Arena *arena, LossTerms *train, size_t parameter_count) {
    const TiledSamples *samples = train->samples;
    size_t held_out_count = samples->count / HOLD_OUT_DIVISOR, train_count = samples->count - held_out_count;
    if (!held_out_count)
        return nullptr;
    TiledSamples *parts = ARENA_NEW(arena, TiledSamples, 2);
    parts[0] = tiled_samples_create_slice(arena, samples, 0, train_count);
    parts[1] = tiled_samples_create_slice(arena, samples, train_count, held_out_count);

    Validation *validation = validation_create(arena, *train, parameter_count);
    train->samples = &parts[0];
    validation->terms.samples = &parts[1];
    validation->tolerance = 1 / sqrt((double)tiled_samples_get_target_count(&parts[1]));
    return validation;
}

bool validation_select(Validation *validation, const double *w, double loss) {
    bool is_selected = loss <= validation->min_loss * (1 + validation->tolerance);
    if (is_selected) {
        validation->min_loss = fmin(loss, validation->min_loss);
        memcpy(validation->selected_parameters, w, validation->parameter_count * sizeof *w);
    }
    return is_selected;
}
