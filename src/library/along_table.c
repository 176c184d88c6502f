#include "library/along_table.h"

#include "base/finite.h"
#include "base/strings.h"
#include "data/angles.h"

static bool validate_columns(const symsweep_info *info, const Observations *observations, Error *error) {
    size_t n = info->positions, width = (size_t)observations->dimension;
    if (info->dimension != 2 * n || n > MAX_SHOOTING_N)
        return error_set_input(error,
                               "fitting an initial state needs an even dimension of at most %d, not %zu",
                               2 * MAX_SHOOTING_N, info->dimension);
    if (observations->is_paired)
        return error_set_input(error, "the file holds pairs of states, but trajectories are needed");
    if (width != (observations->is_positions_only ? n : 2 * n) || (info->is_positions_only && width != n))
        return error_set_input(error, "the table has %zu state column%s, but the run has %zu q and %zu p",
                               width, string_get_plural_suffix(width), n, info->is_positions_only ? 0 : n);
    return ((size_t)observations->input_count == info->input_count &&
            (size_t)observations->parameter_count == info->parameter_count) ||
           error_set_input(error,
                           "the table has %d input and %d parameter columns, but the run has %zu and %zu",
                           observations->input_count, observations->parameter_count, info->input_count,
                           info->parameter_count);
}

static bool validate_row(const symsweep_info *info, const Observations *observations,
                         const GroupedObservation *row, Error *error) {
    size_t width = (size_t)observations->dimension, first_parameter = width + info->input_count;
    const double *values = row->observation->values;
    if (!isfinite(row->time))
        return error_set_input(error, "the time is missing or not finite");
    for (size_t i = 0; i < width; i++)
        if (isinf(values[i]))
            return error_set_input(error, "the state is infinite");
    if (!are_all_finite(values + width, info->input_count + info->parameter_count))
        return error_set_input(error, "an input or a parameter is missing; only state cells may be empty");
    if (row->is_first)
        return are_all_finite(values, width) ||
               error_set_input(error, "a trajectory must start with a complete state");
    double step = row->time - row[-1].time;
    if (!(step > 0))
        return error_set_input(error, "the time %.15g does not exceed the previous one, %.15g", row->time,
                               row[-1].time);
    if (!info->any_step && trajectories_exceeds_step_tolerance(step, info->step))
        return error_set_input(error, "a map accepts only its own step, %g, not %g", info->step, step);
    for (size_t i = 0; i < info->parameter_count; i++)
        if (values[first_parameter + i] != row[-1].observation->values[first_parameter + i])
            return error_set_input(error, "parameter%zu changes within a trajectory", i + 1);
    return true;
}

// Copies the rows of `trajectory`, and removes the jumps of its angles. Returns how many have a complete
// state.
static size_t copy_trajectory(const AlongTable *table, Segment trajectory, const double *periods) {
    const SeriesShape *shape = &table->series.shape;
    size_t complete_count = 0, output_count = (size_t)shape->output_count;
    double angles[MAX_SHOOTING_N];
    for (size_t k = 0; k < trajectory.row_count; k++) {
        const GroupedObservation *row = &table->rows[trajectory.first_row + k];
        double *values = series_get_row(&table->series, trajectory.first_row + k), *q = values + 1;
        values[0] = k + 1 < trajectory.row_count ? row[1].time - row->time : 0;
        memcpy(q, row->observation->values, output_count * sizeof *q);
        memcpy(q + 2 * (ptrdiff_t)shape->n, row->observation->values + output_count,
               (size_t)series_get_covariate_count(shape) * sizeof *q);
        complete_count += are_all_finite(q, output_count);
        for (int i = 0; i < shape->n; i++)
            if (periods[i] != 0 && !isnan(q[i]))
                angles[i] = q[i] = k == 0 ? q[i] : q[i] - periods[i] * round((q[i] - angles[i]) / periods[i]);
    }
    return complete_count;
}

bool along_table_create(Arena *arena, const symsweep_model *model, const Observations *observations,
                        AlongTable *table, Error *error) {
    const symsweep_info *info = &model->info;
    double periods[MAX_SHOOTING_N] = {};
    if (!validate_columns(info, observations, error) ||
        (*model->key_values[KEY_ANGLES] &&
         !angles_parse(model->key_values[KEY_ANGLES], (int)info->positions, periods, error)))
        return false;
    SeriesShape shape = {.n = (int)info->positions,
                         .input_count = observations->input_count,
                         .parameter_count = observations->parameter_count,
                         .output_count = observations->dimension};
    size_t row_count = observations->count;
    *table =
        (AlongTable){.series = {shape, row_count,
                                arena_allocate(arena, row_count * series_get_width(&shape), sizeof(double))},
                     .rows = grouping_sort_observations(arena, observations)};
    for (size_t row = 0, first_row = 0; row < row_count; row++) {
        if (!validate_row(info, observations, &table->rows[row], error))
            return error_add_context(error, "%s %zu", observations->location_name,
                                     table->rows[row].observation->line);
        if (row + 1 < row_count && !table->rows[row + 1].is_first)
            continue;
        size_t complete_count = copy_trajectory(table, (Segment){first_row, row + 1 - first_row}, periods);
        if (observations->is_positions_only && complete_count < 2)
            return error_set_input(error,
                                   "%s %zu: without p, a trajectory needs the positions of at least 2 rows",
                                   observations->location_name, table->rows[first_row].observation->line);
        first_row = row + 1;
    }
    return true;
}
