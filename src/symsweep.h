// libsymsweep reads a sweep's archive and evaluates its trained models.
//
// The library needs no MPI, and never prints or exits. Every function is thread-safe, also on a shared
// handle, except that closing a handle must follow every other use of it. A function that can fail returns
// false or NULL and fills `error`, which may be NULL.
#ifndef SYMSWEEP_H
#define SYMSWEEP_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

enum { SYMSWEEP_FAILURE = 1, SYMSWEEP_BAD_INPUT = 2 };

typedef struct {
    int code; // This is SYMSWEEP_FAILURE or SYMSWEEP_BAD_INPUT.
    char message[1024];
} symsweep_error;

const char *symsweep_version(void);

// ---- Archives. Runs are indexed from 0, in the order of their ids.

typedef struct symsweep_archive symsweep_archive;

// The handle is a snapshot of the runs that have ended, also during a sweep. It never blocks the sweep.
symsweep_archive *symsweep_archive_open(const char *path, symsweep_error *error);
void symsweep_archive_close(symsweep_archive *archive);
size_t symsweep_run_count(const symsweep_archive *archive);
// Returns lines that name the runs deleted by hand and a missing journal, or NULL if nothing is missing.
const char *symsweep_archive_warning(const symsweep_archive *archive);

// `filters` is NULL, or a NULL-terminated list of strings such as "model=QPx4", "seed=0..4" or "id=...".
// Writes the indices of the matching runs to `runs`, of shape [symsweep_run_count], and their count to
// `count`.
bool symsweep_select(const symsweep_archive *archive, const char *const *filters, size_t *runs, size_t *count,
                     symsweep_error *error);

enum { SYMSWEEP_COMPARISON_BYTES = 384 };

typedef struct {
    size_t run;
    const char *metric; // This static string names the metric that ranked the runs.
    double value;       // This is the run's value of `metric`.
    // For a recording, these sentences compare the run with predicting no change and with the linear fit.
    char comparison[SYMSWEEP_COMPARISON_BYTES];
} symsweep_choice;

// Chooses among the finished ones of the `count` run indices in `runs`. If `metric` is NULL, the choice is
// the best seed of the setting with the lowest median validation error. Otherwise it is the run with the
// lowest value of `metric`. Fails, naming the key to filter by, if the runs' errors are not comparable.
bool symsweep_choose_run(const symsweep_archive *archive, const size_t *runs, size_t count,
                         const char *metric, symsweep_choice *choice, symsweep_error *error);
// Applies symsweep_choose_run to the runs that match `filters`.
bool symsweep_select_best_by(const symsweep_archive *archive, const char *const *filters, const char *metric,
                             symsweep_choice *choice, symsweep_error *error);
// Does the same with a NULL `metric`.
bool symsweep_select_best(const symsweep_archive *archive, const char *const *filters, size_t *run,
                          symsweep_error *error);

// ---- The summary has a row for each run, with its id, keys, status and metrics.

typedef enum { SYMSWEEP_TEXT, SYMSWEEP_INTEGER, SYMSWEEP_REAL } symsweep_type;

// Returns the name of a column and sets `type`, which may be NULL. Returns NULL if `column` is out of range.
const char *symsweep_column(size_t column, symsweep_type *type);
// Returns the name of a real column "constants.NAME", of which there is one for each constant in `archive`.
// Returns NULL if `index` is out of range.
const char *symsweep_get_constant_column(const symsweep_archive *archive, size_t index);
// Each copies the values of `column` for `count` runs from index `first`. Where the column does not apply, a
// string is "" and a number is NaN. Metrics can be read only as numbers. The strings belong to `archive`.
// The text column "system_label" holds a built-in system's name, or the `name` of a user's system.
bool symsweep_texts(const symsweep_archive *archive, const char *column, size_t first, size_t count,
                    const char **texts, symsweep_error *error);
bool symsweep_numbers(const symsweep_archive *archive, const char *column, size_t first, size_t count,
                      double *numbers, symsweep_error *error);

enum { SYMSWEEP_NUMBER_BYTES = 32 };

// Writes to `string`, of SYMSWEEP_NUMBER_BYTES bytes, the canonical text that a key with `value` has.
bool symsweep_format_number(double value, char *string, symsweep_error *error);

typedef struct {
    bool has_velocities; // The second half of a state holds velocities, not momenta.
    bool is_dissipative; // The true flow does not conserve the energy.
    bool is_map;         // The system is a single map, with no flow.
} symsweep_system_traits;

// `system` is a value of the column "system". Every trait is false unless it names a built-in system.
bool symsweep_describe_system(const char *system, symsweep_system_traits *traits, symsweep_error *error);

// ---- A group holds the runs that differ only in their seed. It is one cell of `symsweep table`.

typedef struct {
    const char *problem; // This is the system, with the data keys that distinguish the system's datasets.
    const char *label;   // This is the model, with the keys that distinguish the problem's groups.
    // Both have shape [key_count]: every key, then the constants. `system` is the label, and `seed` is "".
    const char *const *key_names, *const *key_values;
    size_t key_count;
    const size_t *runs; // These are run indices, in order of seed. Failed runs are included.
    size_t run_count;
    const size_t *ranked_runs; // These are the finished runs, in the order of symsweep_select_best.
    size_t ranked_run_count;
} symsweep_group;

typedef struct {
    const symsweep_group *items;
    size_t count;
} symsweep_groups;

// Returns true if `metric` depends on the rollout keys. Only for such a metric do these keys split a group.
bool symsweep_is_rollout_metric(const char *metric);
// Groups all runs for a comparison of `metric`, in natural order of problem and label. The result does not
// depend on `archive` staying open.
symsweep_groups *symsweep_group_runs(const symsweep_archive *archive, const char *metric,
                                     symsweep_error *error);
// Returns shallow copies of `groups`, in the same order, with the problems and labels that distinguish them
// from each other. These omit `omitted_keys`, a list such as "n,hidden". Only `key_values` and `key_count`
// are read, so the groups may come from several archives.
symsweep_groups *symsweep_relabel_groups(const symsweep_group *groups, size_t count, const char *metric,
                                         const char *omitted_keys, symsweep_error *error);
void symsweep_groups_free(symsweep_groups *groups);
// Sorts `values`, none of which may be NaN, and returns their median as tables compute it; NaN if there is
// none.
double symsweep_compute_median(double *values, size_t count);

// ---- Stored arrays.

typedef enum { SYMSWEEP_RUN, SYMSWEEP_DATASET, SYMSWEEP_TRUE_ORBITS } symsweep_part;

typedef struct {
    const char *name;
    int rank;
    size_t shape[3];
    const double *values; // The order is row-major.
    // These are the name and value of an attribute, such as the `layout` of `parameters`, or NULL.
    const char *attribute, *attribute_text;
} symsweep_array;

typedef struct {
    const symsweep_array *items;
    size_t count;
} symsweep_arrays;

symsweep_arrays *symsweep_arrays_read(const symsweep_archive *archive, size_t run, symsweep_part part,
                                      symsweep_error *error);
void symsweep_arrays_free(symsweep_arrays *arrays);

// ---- Trained models. States are rows of q1..qn, p1..pn, in the units of the training data.

typedef struct symsweep_model symsweep_model;

typedef struct {
    const char *id, *system, *model, *task;
    double seed, train_mse;
    size_t dimension; // This is the length of a state.
    double step;      // This is a map's own step; otherwise the run's rollout step, or a recording's `time`.
    bool any_step;    // This is false for a map, which accepts only its own step, to within 5%.
    bool has_energy, has_true_energy, has_true_map;
    size_t positions;      // This is the count of q coordinates: half of `dimension`, or all for allen-cahn.
    double validation_mse; // This is NaN for a run of a recording in format 1.
    // The learned energy has the units of the true one. Otherwise it is defined only up to a factor.
    bool has_energy_scale;
    // These describe the columns of the model's recording.
    size_t input_count, parameter_count;
    bool is_positions_only;
    bool has_vector_field; // The model has a learned field or a learned energy.
} symsweep_info;

// The model does not depend on `archive` staying open.
symsweep_model *symsweep_model_open(const symsweep_archive *archive, size_t run, symsweep_error *error);
// Opens the model of the run that symsweep_select_best selects from the archive at `path`.
symsweep_model *symsweep_model_load(const char *path, const char *const *filters, symsweep_error *error);
// Does the same with symsweep_select_best_by. `choice` may be NULL.
symsweep_model *symsweep_model_load_by(const char *path, const char *const *filters, const char *metric,
                                       symsweep_choice *choice, symsweep_error *error);
// Returns the model as `size` bytes, which belong to `model`. They hold its whole run, the dataset
// included, with a checksum, and refer to no archive or process.
const void *symsweep_model_get_bytes(const symsweep_model *model, size_t *size);
// Opens a model from a copy of those bytes.
symsweep_model *symsweep_model_decode(const void *bytes, size_t size, symsweep_error *error);
// Opens a copy of a lattice model that applies the same parameters to a ring of `site_count` sites, from 1 to
// 1000. Fails for other models. On another ring than the trained one, the true map and energy are not known.
symsweep_model *symsweep_model_resize(const symsweep_model *model, size_t site_count, symsweep_error *error);
// Writes the model's run, with its dataset, as an archive of one run. It replaces an archive of one run at
// `path`, and fails if any other file is there.
bool symsweep_model_save(const symsweep_model *model, const char *path, symsweep_error *error);
void symsweep_model_close(symsweep_model *model);
const symsweep_info *symsweep_model_info(const symsweep_model *model);
// Returns the run's value of a key or of a text column such as "formula", or NULL if there is no such column.
const char *symsweep_model_get_text(const symsweep_model *model, const char *column);
// Returns the name of a metric, or NULL if `index` is out of range.
const char *symsweep_get_metric_name(size_t index);
// Returns the run's value of that metric, or NaN if it does not apply.
double symsweep_model_get_metric(const symsweep_model *model, size_t index);

// In each function, `states` has shape [count, dimension]. A state that diverges gives non-finite values.
// `next` and `previous` have the same shape, and may alias `states`.
bool symsweep_step(symsweep_model *model, const double *states, size_t count, double step, double *next,
                   symsweep_error *error);
// Inverts symsweep_step with the same `step`.
bool symsweep_step_back(symsweep_model *model, const double *states, size_t count, double step,
                        double *previous, symsweep_error *error);

typedef enum { SYMSWEEP_FORWARD, SYMSWEEP_INVERSE } symsweep_direction;

// Applies symsweep_step, or symsweep_step_back, `step_count` times. `orbits` has shape
// [step_count + 1, count, dimension]; its first block is a copy of `states`, which may overlap `orbits`.
bool symsweep_compute_rollout(symsweep_model *model, const double *states, size_t count, double step,
                              size_t step_count, symsweep_direction direction, double *orbits,
                              symsweep_error *error);
// Does the same for a run with parameter columns. `parameters` has shape [count, parameter_count].
bool symsweep_compute_rollout_at(symsweep_model *model, const double *states, const double *parameters,
                                 size_t count, double step, size_t step_count, symsweep_direction direction,
                                 double *orbits, symsweep_error *error);

enum { SYMSWEEP_WARNING_BYTES = 512 };

// Returns false if a state in `orbits`, of shape [step_count + 1, count, dimension], is not finite or exceeds
// the range of the training data by a fifth of its width. `warning`, of SYMSWEEP_WARNING_BYTES bytes, then
// names the orbit, the step, the coordinate and its range, counting from `first_orbit` and `first_step`.
bool symsweep_check_orbits(const symsweep_model *model, const double *orbits, size_t count, size_t step_count,
                           size_t first_orbit, size_t first_step, char *warning);
// Does the same for the `parameters` [count, parameter_count] of those orbits.
bool symsweep_check_parameters(const symsweep_model *model, const double *parameters, size_t count,
                               size_t first_orbit, char *warning);

// `jacobians` has shape [count, dimension, dimension]: entry (i, j) is d next_i / d state_j.
bool symsweep_jacobian(symsweep_model *model, const double *states, size_t count, double step,
                       double *jacobians, symsweep_error *error);
// Computes the learned energy, which is defined up to a constant. `energies` has shape [count].
bool symsweep_energy(symsweep_model *model, const double *states, size_t count, double *energies,
                     symsweep_error *error);

// Computes dx/dt, of shape [count, dimension]; see `has_vector_field`. `covariates` has shape
// [count, input_count + parameter_count], and may be NULL if that is empty. For a run without p, the second
// half of a state is dq/dt.
bool symsweep_compute_vector_field(symsweep_model *model, const double *states, const double *covariates,
                                   size_t count, double *derivatives, symsweep_error *error);

// These evaluate the system that the model was trained on; see `has_true_map` and `has_true_energy`.
bool symsweep_true_step(symsweep_model *model, const double *states, size_t count, double step, double *next,
                        symsweep_error *error);
bool symsweep_true_energy(symsweep_model *model, const double *states, size_t count, double *energies,
                          symsweep_error *error);

// ---- Long orbits. A tracer returns selected points of one orbit after another, in memory that is bounded
// whatever the number of steps. Only one thread at a time may use a tracer.

typedef struct symsweep_tracer symsweep_tracer;

typedef struct {
    double step;
    size_t step_count;
    symsweep_direction direction;
    const double *parameters; // The shape is [count, parameter_count]. It may be NULL if that is empty.
    size_t stride;            // The points are those at multiples of this many steps; 0 means 1.
    // If it is not NULL, this is a plane such as "q1=0", and the points are its upward crossings.
    const char *section;
} symsweep_orbit_spec;

// The pointers are valid until the next call with the tracer.
typedef struct {
    bool has_ended;   // Every point has been returned, and there are no rows.
    size_t orbit;     // This is the index of the initial state.
    size_t row_count; // It may be 0 before the end, so that a caller can stop a long search.
    // The shape is [row_count, 2 + dimension]: the number of whole steps taken, the time, and the state.
    const double *rows;
    const char *warning; // This is "", or the first warning of a symsweep_check_ function so far.
} symsweep_points;

// `model` must outlive the tracer. `states` and `spec` are copied.
symsweep_tracer *symsweep_tracer_open(symsweep_model *model, const double *states, size_t count,
                                      const symsweep_orbit_spec *spec, symsweep_error *error);
// Sets `points` to the next rows.
bool symsweep_tracer_read(symsweep_tracer *tracer, symsweep_points *points, symsweep_error *error);
void symsweep_tracer_close(symsweep_tracer *tracer);

// ---- Forecasts along a table. The leading rows of each trajectory hold states, to which the model is
// fitted; in the remaining rows the states are missing. A run with inputs or without p accepts only these
// calls.

typedef struct {
    size_t row_count;
    const size_t
        *trajectories; // This labels each row. If it is NULL, a reset of the time starts a trajectory.
    const double *times;
    size_t width;         // This is the model's `dimension`, or `positions` for a table without p.
    const double *states; // The shape is [row_count, width]. A missing value is NaN.
    const double *inputs,
        *parameters; // The shapes are [row_count, input_count] and [row_count, parameter_count].
} symsweep_table;

// A forecast has the rows of its table, in the same order.
typedef struct {
    size_t row_count, width;
    const size_t *orbits, *steps; // These count the trajectories, and the rows of each, from 0.
    const double *times;
    const double *states;                 // The shape is [row_count, width]. Angles are not wrapped.
    char warning[SYMSWEEP_WARNING_BYTES]; // This is "", or the first warning of a symsweep_check_ function.
} symsweep_forecast;

symsweep_forecast *symsweep_predict_along(symsweep_model *model, const symsweep_table *table,
                                          symsweep_error *error);
// Reads the table from `path`, in any form of a recording. The path "-" is standard input.
symsweep_forecast *symsweep_predict_along_file(symsweep_model *model, const char *path,
                                               symsweep_error *error);
void symsweep_forecast_free(symsweep_forecast *forecast);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
