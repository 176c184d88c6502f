#include "models/trajectory_model.h"

#include "base/name_table.h"
#include "shooting/mechanics.h"

#include <math.h>

// The last tensor holds the angle scales, then the counts of observed coordinates, inputs and parameters.
static constexpr size_t COLUMN_KIND_COUNT = 3;

// A tensor of the parameter vector, and the member of a model that holds its values.
typedef struct {
    Tensor tensor;
    double *values;
} TensorBinding;

typedef struct {
    TensorBinding items[8];
    size_t count, value_count;
} TensorBindings;

static TensorBindings bind_tensors(TrajectoryModel *model, double *columns) {
    ShootingModel *shooting = model->shooting;
    int n = model->shape.n, width = (int)series_get_width(&model->shape);
    const TensorBinding items[] = {
        {{.name = "weights", .shape = {shooting->weight_count}}, shooting->weights},
        {{.name = "centres", .shape = {width}}, model->units.centres},
        {{.name = "scales", .shape = {width}}, model->units.scales},
        {{.name = "noise", .shape = {2 * n}}, shooting->noise},
        {{.name = "max_step", .shape = {1}}, &shooting->max_step},
        {{.name = "segment", .shape = {1}}, &shooting->segment_duration},
        {{.name = "fit", .shape = {1}}, model->formula_fit},
        {{.name = "columns", .shape = {n + (int)COLUMN_KIND_COUNT}}, columns}};
    TensorBindings bindings = {};
    for (size_t k = 0; k < COUNT_OF(items); k++) {
        if (!items[k].values)
            continue;
        bindings.items[bindings.count] = items[k];
        bindings.items[bindings.count++].tensor.offset = bindings.value_count;
        bindings.value_count += tensor_get_size(&items[k].tensor);
    }
    return bindings;
}

TrajectoryModel trajectory_model_create(Arena *arena, const ModelConfig *config, const SeriesShape *shape,
                                        const SeriesUnits *units, uint64_t seed) {
    Random random = random_create_stream(seed, STREAM_PARAMETERS);
    EquationsRequest request = {.model_shape = &config->shape,
                                .series_shape = shape,
                                .units = units,
                                .random = &random,
                                .backend = backend_get_selected()};
    Equations *equations = config->spec->create_equations(arena, config->spec, &request);
    return (TrajectoryModel){*shape, *units, shooting_model_create(arena, equations, shape->n),
                             config->spec->is_formula ? ARENA_NEW(arena, double, 1) : nullptr};
}

Array trajectory_model_encode(Arena *arena, const TrajectoryModel *model) {
    TrajectoryModel copy = *model;
    int n = model->shape.n;
    double columns[MAX_SHOOTING_N + COLUMN_KIND_COUNT];
    memcpy(columns, model->units.angle_scales, sizeof model->units.angle_scales);
    columns[n] = model->shape.output_count;
    columns[n + 1] = model->shape.input_count;
    columns[n + 2] = model->shape.parameter_count;
    TensorBindings bindings = bind_tensors(&copy, columns);
    double *parameters = ARENA_NEW(arena, double, bindings.value_count);
    Tensor *tensors[COUNT_OF(bindings.items)];
    for (size_t k = 0; k < bindings.count; k++) {
        tensors[k] = &bindings.items[k].tensor;
        memcpy(parameters + tensors[k]->offset, bindings.items[k].values,
               tensor_get_size(tensors[k]) * sizeof(double));
    }
    ParameterLayout layout = {.tensors = tensors, .tensor_count = bindings.count};
    return (Array){.name = "parameters",
                   .rank = 1,
                   .shape = {bindings.value_count},
                   .values = parameters,
                   .attribute_name = "layout",
                   .attribute_value = layout_format_json(arena, &layout)};
}

// `counts` is [COLUMN_KIND_COUNT].
static bool are_column_counts_valid(const double *counts, int n) {
    return (counts[0] == n || counts[0] == 2 * n) && counts[1] >= 0 && counts[2] >= 0 &&
           counts[1] + counts[2] <= MAX_SHOOTING_COVARIATES;
}

bool trajectory_model_decode(Arena *arena, const ModelConfig *config, const double *parameters,
                             size_t parameter_count, TrajectoryModel *model, Error *error) {
    int n = config->shape.dimension / 2;
    size_t column_size = (size_t)n + COLUMN_KIND_COUNT;
    if (parameter_count < column_size ||
        !are_column_counts_valid(parameters + parameter_count - COLUMN_KIND_COUNT, n))
        return error_set_failure(error, "the %zu stored parameters of %s do not end in its column counts",
                                 parameter_count, config->spec->name);
    double columns[MAX_SHOOTING_N + COLUMN_KIND_COUNT];
    memcpy(columns, parameters + parameter_count - column_size, column_size * sizeof *columns);
    SeriesShape shape = {.n = n,
                         .output_count = (int)columns[n],
                         .input_count = (int)columns[n + 1],
                         .parameter_count = (int)columns[n + 2]};
    SeriesUnits units = {};
    memcpy(units.angle_scales, columns, (size_t)n * sizeof *columns);
    for (size_t j = 0; j < series_get_width(&shape); j++)
        units.scales[j] = 1;
    // The equations determine where the units are stored, and a formula's equations depend on the units.
    for (int pass = 0; pass <= config->spec->is_formula; pass++) {
        *model = trajectory_model_create(arena, config, &shape, &units, 0);
        TensorBindings bindings = bind_tensors(model, columns);
        if (bindings.value_count != parameter_count)
            return error_set_failure(error, "%s has %zu parameters, but %zu are stored", config->spec->name,
                                     bindings.value_count, parameter_count);
        for (const TensorBinding *item = bindings.items; item < bindings.items + bindings.count; item++)
            memcpy(item->values, parameters + item->tensor.offset,
                   tensor_get_size(&item->tensor) * sizeof(double));
        units = model->units;
    }
    return true;
}

Equations *trajectory_model_create_mechanics(Arena *arena, const ModelSpec *spec,
                                             const EquationsRequest *request) {
    MechanicsSpec mechanics = {.kind = (MechanicsKind)spec->structure_index,
                               .shape = *request->series_shape,
                               .angle_scales = request->units->angle_scales,
                               .width = request->model_shape->hidden.sizes[0]};
    return BACKEND_SELECT(mechanics_factory, request->backend)
        ->create_equations(arena, &mechanics, request->random);
}
