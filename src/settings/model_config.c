#include "settings/model_config.h"

static void evaluate_on_site_energy(void *system, int order, const double *actions, size_t count,
                                    double *values) {
    for (size_t first_index = 0; first_index < count; first_index += TILE) {
        size_t sample_count = tile_get_sample_count(first_index, count);
        Row action, derivatives[3];
        tile_load(&action, actions + first_index, sample_count, 1);
        system_compute_on_site(system, &action, &derivatives[0], &derivatives[1], &derivatives[2]);
        tile_store(values + first_index, derivatives + order, sample_count, 1);
    }
}

ModelConfig settings_get_model_config(const Settings *settings, System *system) {
    return (ModelConfig){.spec = &settings->model,
                         .shape = settings->shape,
                         .on_site = {.evaluate = evaluate_on_site_energy, .context = system},
                         .map_time = settings->data.time,
                         .box_centre = system ? system->box_centre : nullptr,
                         .box_half_width = system ? system->box_half_width : nullptr};
}
