#include "run/stored_validation.h"

#include "base/strings.h"
#include "evaluate/sample_metrics.h"
#include "run/validation_cache.h"
#include "settings/model_config.h"
#include "settings/values.h"

#include <math.h>

bool stored_validation_is_missing(const char *const *key_values, RunStatus status, const double *metrics) {
    return status != RUN_FAILED && !*key_values[KEY_DATA_HASH] && isnan(metrics[METRIC_VALIDATION_MSE]);
}

double stored_validation_compute(Arena *arena, const char *const *key_values, const ArrayList *arrays) {
    Error error;
    Settings settings;
    const Array *parameters = array_list_find(arrays, "parameters");
    if (!parameters || !settings_parse_stored(arena, key_values, &settings, &error))
        return NAN;
    const DataSource *source = source_create(arena, &settings.source, &error);
    if (!source || source->dimension != settings.shape.dimension)
        return NAN;
    Dataset dataset = {.dimension = source->dimension};
    ModelConfig config = settings_get_model_config(&settings, source->system);
    MetricInputs inputs = {
        .model = config.spec,
        .predictor = predictor_create(arena, &config, parameters->values, array_get_size(parameters), &error),
        .system = source->system,
        .dataset = &dataset};
    if (!inputs.predictor || !validation_cache_load(arena, id_compute_validation(key_values), source,
                                                    &settings.data, &dataset.validation, &error))
        return NAN;
    return metrics_compute_validation_mse(arena, &inputs);
}
