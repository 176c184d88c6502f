// Smooths tables and forecasts along them.
#include "library/along_table.h"
#include "library/api_guard.h"
#include "models/forecast.h"
#include "readers/registry.h"

typedef struct {
    symsweep_forecast forecast; // This is first, so that the handle points to both.
    Arena arena;                // The handle is allocated from this.
} ForecastHandle;

typedef struct {
    Arena scratch;
    symsweep_model *model;
    Predictor *predictor;
    const symsweep_table *table; // Either this or `path` is set.
    const char *path;
    Observations observations;
    ForecastHandle *handle;
} ForecastContext;

static bool read_file(void *argument, Error *error) {
    ForecastContext *context = argument;
    const char *const *key_values = context->model->key_values;
    ReaderSpec spec = {.path = context->path,
                       .columns = key_values[KEY_COLUMNS],
                       .is_header_preferred = true,
                       .axes = key_values[KEY_AXES],
                       .step = context->model->info.step};
    return observations_read(&context->scratch, &spec, &context->observations, error) ||
           error_add_context(error, "%s", context->path);
}

static bool convert_table(void *argument, Error *error) {
    ForecastContext *context = argument;
    const symsweep_table *table = context->table;
    const symsweep_info *info = &context->model->info;
    if (table->row_count == 0 || (table->width != info->positions && table->width != info->dimension))
        return error_set_input(error, "the table has %zu rows of %zu states; expected rows of %zu or %zu",
                               table->row_count, table->width, info->positions, info->dimension);
    if (!table->times || !table->states || (info->input_count && !table->inputs) ||
        (info->parameter_count && !table->parameters))
        return error_set_input(error, "the table needs times, states, %zu input and %zu parameter columns",
                               info->input_count, info->parameter_count);
    Arena *arena = &context->scratch;
    Observations *observations = &context->observations;
    *observations = (Observations){.items = ARENA_NEW(arena, Observation, table->row_count),
                                   .count = table->row_count,
                                   .dimension = (int)table->width,
                                   .input_count = (int)info->input_count,
                                   .parameter_count = (int)info->parameter_count,
                                   .is_positions_only = table->width < info->dimension,
                                   .location_name = "row"};
    const double *sources[] = {table->states, table->inputs, table->parameters};
    size_t widths[] = {table->width, info->input_count, info->parameter_count};
    const char *label = nullptr;
    for (size_t row = 0; row < table->row_count; row++) {
        double *values = ARENA_NEW(arena, double, observations_get_value_count(observations));
        if (table->trajectories && (row == 0 || table->trajectories[row] != table->trajectories[row - 1]))
            label = arena_printf(arena, "%zu", table->trajectories[row]);
        observations->items[row] =
            (Observation){.label = label, .time = table->times[row], .values = values, .line = row + 1};
        for (size_t k = 0; k < 3; k++)
            for (size_t i = 0; i < widths[k]; i++)
                *values++ = sources[k][row * widths[k] + i];
    }
    return true;
}

// Copies `states` [row, dimension], which are in the order of `table`, to the forecast, in the file's order.
static void fill_forecast(const ForecastContext *context, const AlongTable *table, const double *states) {
    Arena *arena = &context->handle->arena;
    const symsweep_info *info = &context->model->info;
    size_t row_count = table->series.row_count;
    size_t width = predictor_find_trajectory_model(context->predictor) && !info->is_positions_only
                       ? info->dimension
                       : (size_t)table->series.shape.output_count;
    size_t *orbits = ARENA_NEW(arena, size_t, row_count), *steps = ARENA_NEW(arena, size_t, row_count);
    double *times = ARENA_NEW(arena, double, row_count),
           *outputs = arena_allocate(arena, row_count * width, sizeof(double));
    symsweep_forecast *forecast = &context->handle->forecast;
    *forecast = (symsweep_forecast){row_count, width, orbits, steps, times, outputs};
    for (size_t row = 0, first_row = 0, orbit = 0; row < row_count; row++) {
        size_t index = (size_t)(table->rows[row].observation - context->observations.items);
        orbits[index] = orbit;
        steps[index] = row - first_row;
        times[index] = table->rows[row].time;
        memcpy(outputs + index * width, states + row * info->dimension, width * sizeof *outputs);
        if (*series_get_row(&table->series, row) != 0)
            continue;
        const double *parameters =
            series_get_row(&table->series, row) + 1 + info->dimension + info->input_count;
        if (!*forecast->warning &&
            symsweep_check_parameters(context->model, parameters, 1, orbit, forecast->warning))
            symsweep_check_orbits(context->model, states + first_row * info->dimension, 1, row - first_row,
                                  orbit, 0, forecast->warning);
        first_row = row + 1;
        orbit++;
    }
}

static bool compute_forecast(void *argument, Error *error) {
    ForecastContext *context = argument;
    AlongTable table;
    if (!along_table_create(&context->scratch, context->model, &context->observations, &table, error))
        return context->path && error_add_context(error, "%s", context->path);
    Arena arena = {};
    context->handle = ARENA_NEW(&arena, ForecastHandle, 1);
    context->handle->arena = arena;
    fill_forecast(context, &table,
                  forecast_compute_states(&context->scratch, context->predictor, &table.series));
    return true;
}

static symsweep_forecast *create_forecast(ForecastContext context, symsweep_error *error) {
    bool ok = context.table ? api_guard_call(convert_table, &context, error)
                            : api_guard_call_locked(read_file, &context, error);
    Evaluator *evaluator = ok ? evaluator_pool_acquire(context.model, error) : nullptr;
    if (evaluator) {
        context.predictor = evaluator->predictor;
        ok = api_guard_call(compute_forecast, &context, error);
        evaluator_pool_release(context.model, evaluator);
    }
    arena_free(&context.scratch);
    if (ok && evaluator)
        return &context.handle->forecast;
    symsweep_forecast_free((symsweep_forecast *)context.handle);
    return nullptr;
}

symsweep_forecast *symsweep_predict_along(symsweep_model *model, const symsweep_table *table,
                                          symsweep_error *error) {
    return create_forecast((ForecastContext){.model = model, .table = table}, error);
}

symsweep_forecast *symsweep_predict_along_file(symsweep_model *model, const char *path,
                                               symsweep_error *error) {
    return create_forecast((ForecastContext){.model = model, .path = path}, error);
}

void symsweep_forecast_free(symsweep_forecast *forecast) {
    if (forecast)
        api_free_handle_arena(((ForecastHandle *)forecast)->arena);
}
