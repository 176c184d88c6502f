#include "backends/tile.h"
#include "base/decimal.h"
#include "base/limits.h"
#include "base/number.h"
#include "cli/command.h"
#include "cli/log.h"
#include "readers/text_reader.h"
#include "symsweep.h"

#include <float.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static constexpr double MAX_STEP_COUNT = 1e12;
static constexpr size_t OUTPUT_BUFFER_BYTES = 1 << 16;

static struct {
    const char *from, *along, *steps, *step, *stride, *section, *sites, *best_by;
    int is_inverse, should_print_energy;
} options;

static const struct poptOption option_table[] = {
    STRING_OPTION("from", &options.from, "STATES.csv", "a state in each row; - for standard input"),
    STRING_OPTION("along", &options.along, "TABLE.csv",
                  "a recording, in which the rows to forecast have empty states"),
    STRING_OPTION("steps", &options.steps, "N", "the number of steps (1)"),
    STRING_OPTION("step", &options.step, "H", "the step size (that of the run's rollouts)"),
    STRING_OPTION("stride", &options.stride, "K", "print every Kth state (1)"),
    STRING_OPTION("section", &options.section, "q1=0", "print the upward crossings of this plane"),
    STRING_OPTION("best-by", &options.best_by, "M", "use the single run of lowest M"),
    STRING_OPTION("sites", &options.sites, "M", "apply a lattice model to a ring of M sites"),
    FLAG_OPTION("inverse", &options.is_inverse, "step backwards, by the model's inverse"),
    FLAG_OPTION("energy", &options.should_print_energy, "add a column with the learned energy"),
    POPT_TABLEEND,
};

typedef struct {
    Arena *arena;
    symsweep_model *model;
    symsweep_orbit_spec spec;
} Prediction;

static bool report_library_error(const symsweep_error *cause, Error *error) {
    return cause->code == SYMSWEEP_BAD_INPUT ? error_set_input(error, "%s", cause->message)
                                             : error_set_failure(error, "%s", cause->message);
}

// Leaves `count` unchanged if `text` is null.
static bool parse_count(const char *option_name, const char *text, double min_value, size_t *count,
                        Error *error) {
    double value = (double)*count;
    if ((text && !number_parse(text, &value)) || value != trunc(value) || value < min_value ||
        value > MAX_STEP_COUNT)
        return error_set_input(error, "%s: '%.64s' is not an integer from %g to %g", option_name, text,
                               min_value, MAX_STEP_COUNT);
    *count = (size_t)value;
    return true;
}

static bool parse_options(symsweep_orbit_spec *spec, Error *error) {
    if (options.along)
        return !(options.from || options.steps || options.step || options.stride || options.section ||
                 options.is_inverse || options.should_print_energy) ||
               error_set_input(error, "--along takes its states and times from the table, so it excludes "
                                      "--from, --steps, --step, --stride, --section, --inverse and --energy");
    if (!options.from)
        return error_set_input(error,
                               "predict needs initial states: --from STATES.csv, or --along TABLE.csv");
    *spec = (symsweep_orbit_spec){.step_count = 1,
                                  .stride = 1,
                                  .section = options.section,
                                  .direction = options.is_inverse ? SYMSWEEP_INVERSE : SYMSWEEP_FORWARD};
    return parse_count("--steps", options.steps, 0, &spec->step_count, error) &&
           parse_count("--stride", options.stride, 1, &spec->stride, error) &&
           (!options.step || number_parse(options.step, &spec->step) ||
            error_set_input(error, "--step: '%.64s' is not a number", options.step));
}

// Replaces the model by one for the ring that --sites gives.
static bool resize_model(Prediction *prediction, Error *error) {
    double site_count = 0;
    if (!number_parse(options.sites, &site_count) || site_count != trunc(site_count) || site_count < 1 ||
        site_count > MAX_N)
        return error_set_input(error, "--sites: '%.64s' is not an integer from 1 to %d", options.sites,
                               MAX_N);
    symsweep_error cause;
    symsweep_model *resized = symsweep_model_resize(prediction->model, (size_t)site_count, &cause);
    if (!resized) {
        report_library_error(&cause, error);
        return error_add_context(error, "--sites");
    }
    symsweep_model_close(prediction->model);
    prediction->model = resized;
    return true;
}

// The coordinates have the column names that --from accepts.
static void print_header(const symsweep_info *info, size_t width) {
    fputs("orbit,step,t", stdout);
    size_t n = info->positions;
    for (size_t i = 0; i < width; i++)
        printf(",%c%zu", i < n ? 'q' : 'p', (i < n ? i : i - n) + 1);
    puts(options.should_print_energy ? ",energy" : "");
}

// Writes the first two columns, each with a comma after it.
static char *write_indices(char *cursor, size_t orbit_index, size_t step_index) {
    cursor = decimal_write_integer(cursor, orbit_index);
    *cursor++ = ',';
    cursor = decimal_write_integer(cursor, step_index);
    *cursor++ = ',';
    return cursor;
}

// Writes a comma before each of `count` values, with digits that read back exactly.
static char *write_values(char *cursor, const double *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        *cursor++ = ',';
        cursor = decimal_write_real(cursor, values[i], DBL_DECIMAL_DIG);
    }
    return cursor;
}

// The result has capacity for OUTPUT_BUFFER_BYTES, and then for one more row of `width` coordinates.
static char *allocate_output_buffer(Arena *arena, size_t width) {
    return arena_allocate(arena, OUTPUT_BUFFER_BYTES + (width + 4) * MAX_DECIMAL_BYTES, 1);
}

// `buffer` is from allocate_output_buffer, and `states` is scratch of shape [TILE, dimension].
static bool print_rows(symsweep_model *model, const symsweep_points *points, char *buffer, double *states,
                       symsweep_error *cause) {
    size_t dimension = symsweep_model_info(model)->dimension, row_width = 2 + dimension;
    double energies[TILE] = {};
    char *cursor = buffer;
    for (size_t k = 0; k < points->row_count; k++) {
        const double *row = points->rows + k * row_width;
        if (options.should_print_energy && k % TILE == 0) {
            size_t count = tile_get_sample_count(k, points->row_count);
            for (size_t j = 0; j < count; j++)
                memcpy(states + j * dimension, row + j * row_width + 2, dimension * sizeof *row);
            if (!symsweep_energy(model, states, count, energies, cause))
                return false;
        }
        cursor = write_indices(cursor, points->orbit, (size_t)row[0]);
        cursor = write_values(decimal_write_real(cursor, row[1], DBL_DIG), row + 2, dimension);
        cursor = write_values(cursor, energies + k % TILE, options.should_print_energy ? 1 : 0);
        *cursor++ = '\n';
        if ((size_t)(cursor - buffer) >= OUTPUT_BUFFER_BYTES || k + 1 == points->row_count) {
            fwrite(buffer, 1, (size_t)(cursor - buffer), stdout);
            cursor = buffer;
        }
    }
    return true;
}

static bool print_orbits(const Prediction *prediction, const double *initial_states, size_t count,
                         Error *error) {
    symsweep_model *model = prediction->model;
    const symsweep_info *info = symsweep_model_info(model);
    char *buffer = allocate_output_buffer(prediction->arena, info->dimension);
    double *states = arena_allocate(prediction->arena, TILE, info->dimension * sizeof *states);
    symsweep_error cause;
    symsweep_tracer *tracer = symsweep_tracer_open(model, initial_states, count, &prediction->spec, &cause);
    // A call without states rejects a model that has no energy, before anything is printed.
    bool ok = tracer && (!options.should_print_energy || symsweep_energy(model, nullptr, 0, nullptr, &cause));
    if (ok)
        print_header(info, info->dimension);
    bool has_warned = false;
    for (symsweep_points points = {}; ok && !points.has_ended && !ferror(stdout);) {
        ok = symsweep_tracer_read(tracer, &points, &cause) &&
             print_rows(model, &points, buffer, states, &cause);
        if (*points.warning && !has_warned)
            fprintf(stderr, "warning: %s\n", points.warning);
        has_warned = *points.warning;
    }
    symsweep_tracer_close(tracer);
    return ok || report_library_error(&cause, error);
}

static bool print_forecast(Arena *arena, symsweep_model *model, Error *error) {
    symsweep_error cause;
    symsweep_forecast *forecast = symsweep_predict_along_file(model, options.along, &cause);
    if (!forecast)
        return report_library_error(&cause, error);
    if (*forecast->warning)
        fprintf(stderr, "warning: %s\n", forecast->warning);
    print_header(symsweep_model_info(model), forecast->width);
    char *buffer = allocate_output_buffer(arena, forecast->width);
    for (size_t row = 0; row < forecast->row_count; row++) {
        char *cursor = write_indices(buffer, forecast->orbits[row], forecast->steps[row]);
        cursor = stpcpy(cursor, number_format(forecast->times[row]).string);
        *write_values(cursor, forecast->states + row * forecast->width, forecast->width) = '\0';
        puts(buffer);
    }
    symsweep_forecast_free(forecast);
    return true;
}

static bool run_prediction(Prediction *prediction, const symsweep_choice *choice, Error *error) {
    if (options.sites && !resize_model(prediction, error))
        return false;
    const symsweep_info *info = symsweep_model_info(prediction->model);
    fprintf(stderr, "using run %s: %s on %s, task %s, seed %s, %s %.3g\n", info->id, info->model,
            info->system, info->task, number_format(info->seed).string, choice->metric, choice->value);
    const char *search_round = symsweep_model_get_text(prediction->model, "round");
    if (*search_round)
        log_message("this is a short run from round %s of a search", search_round);
    if (options.along)
        return print_forecast(prediction->arena, prediction->model, error);
    symsweep_error cause; // A call without states rejects a run that needs --along, before the file is read.
    if (!symsweep_compute_rollout_at(prediction->model, nullptr, &(double){0}, 0, info->step, 0,
                                     SYMSWEEP_FORWARD, nullptr, &cause))
        return report_library_error(&cause, error);
    if (!options.step)
        prediction->spec.step = info->step;
    double *initial_states = nullptr, *parameters = nullptr;
    size_t count = 0;
    if (!states_read_with_parameters(prediction->arena, options.from, (int)info->dimension,
                                     (int)info->parameter_count, &initial_states, &parameters, &count, error))
        return false;
    prediction->spec.parameters = parameters;
    return print_orbits(prediction, initial_states, count, error);
}

static int predict_execute(Arena *arena, const Arguments *arguments, Error *error) {
    Prediction prediction = {.arena = arena};
    if (!parse_options(&prediction.spec, error))
        return ERROR_INPUT;
    const char **filters = ARENA_NEW(arena, const char *, arguments->count); // The last item stays null.
    memcpy(filters, arguments->items + 1, (arguments->count - 1) * sizeof *filters);
    symsweep_error cause;
    symsweep_choice choice = {};
    symsweep_archive *archive = symsweep_archive_open(arguments->items[0], &cause);
    if (archive && symsweep_archive_warning(archive))
        log_message("%s", symsweep_archive_warning(archive));
    if (archive && symsweep_select_best_by(archive, filters, options.best_by, &choice, &cause))
        prediction.model = symsweep_model_open(archive, choice.run, &cause);
    symsweep_archive_close(archive);
    bool ok =
        prediction.model ? run_prediction(&prediction, &choice, error) : report_library_error(&cause, error);
    symsweep_model_close(prediction.model);
    return command_get_exit_status(ok, error);
}

const Command predict_command = {
    .name = "predict",
    .usage = "ARCHIVE [KEY=VALUE...] (--from STATES.csv | --along TABLE.csv) [OPTION...]",
    .summary = "Step states with the matching run of lowest validation error",
    .examples = "  symsweep predict lab.h5 model=QPx2 --from starts.csv --steps 100 > orbits.csv\n"
                "  symsweep predict lab.h5 --along next.csv > forecast.csv\n"
                "  echo 1,0 | symsweep predict flows.h5 model=conj:QPQP:E --from - --step 10 --energy\n"
                "  symsweep predict tao.h5 --from starts.csv --steps 1e6 --section q1=0 > section.csv\n"
                "  symsweep predict nls.h5 model=split:KN:6:4 --sites 100 --from states.csv\n"
                "  symsweep predict lab.h5 id=5f0c1e9a7b3d2c48 --from ends.csv --inverse\n",
    .options = option_table,
    .min_argument_count = 1,
    .max_argument_count = SIZE_MAX,
    .execute = predict_execute,
};
