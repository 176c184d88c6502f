#include "archive/missing_validation.h"
#include "base/number.h"
#include "cli/command.h"
#include "cli/output/table_layout.h"
#include "query/short_runs.h"
#include "settings/axis.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

// The address of this string marks an option that is absent.
static const char absent_option[] = "";

static struct {
    const char *metric, *rows, *columns, *format, *below, *best_by;
    const char *best; // This is null after --best without a value.
    const char **where;
    int is_per_seed;
} options = {.metric = "test_mse", .rows = "", .columns = "", .format = "text", .best = absent_option};

static const struct poptOption option_table[] = {
    STRING_OPTION("metric", &options.metric, "M", "one of 'symsweep list metrics' (test_mse)"),
    STRING_OPTION("rows", &options.rows, "K,..", "keys of the rows (model, and as needed)"),
    STRING_OPTION("columns", &options.columns, "K,..", "keys of the columns (system)"),
    STRING_OPTION("format", &options.format, "F", "text, markdown, latex or csv (text)"),
    FLAG_OPTION("per-seed", &options.is_per_seed, "a row for each run"),
    {.longName = "best",
     .argInfo = POPT_ARG_STRING | POPT_ARGFLAG_OPTIONAL,
     .arg = &options.best,
     .descrip = "the seed, and value of KEY, of lowest validation error",
     .argDescrip = "KEY"},
    STRING_OPTION("best-by", &options.best_by, "M", "like --best, but the single run of lowest M"),
    STRING_OPTION("below", &options.below, "X", "count the runs whose metric is below X"),
    {.longName = "where",
     .argInfo = POPT_ARG_ARGV,
     .arg = &options.where,
     .descrip = "keep the runs that satisfy it; also <=, >, >=",
     .argDescrip = "'M<X'"},
    POPT_TABLEEND,
};

// Returns the archive's path and the filters. If popt took one of them as the optional value of --best, this
// restores it.
static StringList collect_positional_arguments(Arena *arena, const Arguments *arguments) {
    bool has_archive = arguments->count && (!argument_is_assignment(arguments->items[0]) ||
                                            access(arguments->items[0], F_OK) == 0);
    bool is_best_positional = options.best && options.best != absent_option &&
                              (!has_archive || argument_is_assignment(options.best));
    StringList positional = {};
    if (is_best_positional && !has_archive)
        *ARENA_PUSH(arena, positional.items, positional.count) = options.best;
    for (size_t i = 0; i < arguments->count; i++)
        *ARENA_PUSH(arena, positional.items, positional.count) = arguments->items[i];
    if (is_best_positional && has_archive)
        *ARENA_PUSH(arena, positional.items, positional.count) = options.best;
    if (is_best_positional)
        options.best = nullptr;
    return positional;
}

static const char *format_conditions(Arena *arena) {
    size_t count = 0;
    while (options.where && options.where[count])
        count++;
    return count ? arena_printf(arena, " with %s", string_join(arena, options.where, count, " and ")) : "";
}

// A run in format 1 takes milliseconds to validate, which a plain table of another metric does not spend.
static bool may_use_validation() {
    return options.best != absent_option || options.best_by || options.is_per_seed || options.where ||
           column_lookup(options.metric, &(Error){}) ==
               column_lookup(metric_table[METRIC_VALIDATION_MSE].name, &(Error){});
}

static bool has_short_runs(Selection selection) {
    for (size_t i = 0; i < selection.count; i++)
        if (row_is_short_run(selection.rows[i]))
            return true;
    return false;
}

typedef struct {
    Selection last_runs;
    bool is_sweep_unfinished;
} StoppedCandidates;

// Sets `stopped` to the last runs of the stopped candidates that match the filters and are not in
// `selection`.
static bool select_runs(Arena *arena, StringList positional, Selection *selection, StoppedCandidates *stopped,
                        Error *error) {
    if (!positional.count)
        return error_set_input(error, "too few arguments; usage: symsweep table %s", table_command.usage);
    Archive *archive = archive_open(arena, positional.items[0], error);
    if (archive && archive_get_summary(archive).warning)
        fprintf(stderr, "%s\n", archive_get_summary(archive).warning);
    bool ok = archive && filter_select_runs(arena, archive_get_summary(archive), positional.items + 1,
                                            positional.count - 1, selection, error);
    if (ok && !has_short_runs(*selection)) {
        ok = filter_match_runs(arena, archive_get_summary(archive), positional.items + 1,
                               positional.count - 1, &stopped->last_runs, error);
        stopped->last_runs =
            selection_find_stopped_runs(arena, archive_get_summary(archive), stopped->last_runs);
        stopped->is_sweep_unfinished =
            work_queue_compute_progress(archive_get_work_queue(archive), false).waiting_count > 0;
    }
    if (ok && may_use_validation())
        ok = archive_complete_validation(archive, selection->rows, selection->count, error);
    archive_close(archive);
    if (!ok)
        return false;
    size_t failed_count = options.is_per_seed ? 0 : selection_remove_failed_runs(selection);
    if (failed_count)
        fprintf(stderr, "failed runs omitted: %zu ('symsweep status' gives the reasons)\n", failed_count);
    for (const char **condition = options.where; condition && *condition; condition++)
        if (!selection_apply_condition(arena, selection, *condition, error))
            return error_add_context(error, "--where");
    if (!selection->count)
        fprintf(stderr, "no results%s\n", format_conditions(arena));
    return true;
}

// An empty selection has no constants, so `names` are then not validated.
static bool parse_key_option(const Grouping *grouping, const char *option_name, const char *names,
                             FactorList *factors, Error *error) {
    return !grouping->selection.count ||
           factor_list_parse(grouping->arena, grouping->factors, names, factors, error) ||
           error_add_context(error, "%s", option_name);
}

static bool parse_threshold(double *threshold, Error *error) {
    *threshold = NAN;
    if (options.below && !number_parse(options.below, threshold))
        return error_set_input(error, "--below: '%.64s' is not a number", options.below);
    return !options.below || !options.is_per_seed ||
           error_set_input(
               error,
               "--below counts the seeds of a group and cannot be combined with --per-seed; use --where");
}

// A second table would break a file in CSV or LaTeX.
static void print_stopped_candidates(Arena *arena, StoppedCandidates stopped, const OutputFormat *format) {
    if (format != &format_table[FORMAT_TEXT] && format != &format_table[FORMAT_MARKDOWN]) {
        fputs("candidates that a search stopped are omitted; the filter status=stopped selects them\n",
              stderr);
        return;
    }
    OutputTable table = {.arena = arena, .format = format};
    table_layout_add_stopped_candidates(&table, stopped.last_runs, stopped.is_sweep_unfinished);
    putchar('\n');
    format->print_table(&table);
}

static bool print_table(Arena *arena, const Arguments *arguments, Error *error) {
    StringList positional = collect_positional_arguments(arena, arguments);
    int format_index = name_table_lookup(NAME_TABLE(format_table), options.format, "format", error);
    int metric_column = format_index < 0 ? -1 : column_lookup_metric(options.metric, error);
    TableView view = {.conditions = format_conditions(arena)};
    Selection selection = {};
    StoppedCandidates stopped = {};
    if (metric_column < 0 || !parse_threshold(&view.threshold, error) ||
        !select_runs(arena, positional, &selection, &stopped, error))
        return false;
    if (has_short_runs(selection))
        view.conditions = arena_printf(arena, "%s, with short runs of a search", view.conditions);
    Grouping grouping = grouping_create(arena, selection, metric_column);
    PivotQuery query = {.should_select_best = options.best != absent_option || options.best_by};
    if (!ranking_parse_metric(options.best_by, &query.best_by, error))
        return error_add_context(error, "--best-by");
    if (!parse_key_option(&grouping, "--rows", options.rows, &query.rows, error) ||
        !parse_key_option(&grouping, "--columns", options.columns, &query.columns, error) ||
        !parse_key_option(&grouping, "--best", options.best ? options.best : "", &query.best_over, error))
        return false;
    if (!pivot_create(&grouping, query, &view.pivot, error))
        return error_add_context(error, "--best");
    OutputTable table = {.arena = arena, .format = &format_table[format_index]};
    if (options.is_per_seed)
        table_layout_add_runs(&table, &view.pivot);
    else if (!table_layout_add_groups(&table, &view, error))
        return false;
    table.format->print_table(&table);
    if (stopped.last_runs.count)
        print_stopped_candidates(arena, stopped, table.format);
    return true;
}

static int table_execute(Arena *arena, const Arguments *arguments, Error *error) {
    return command_get_exit_status(print_table(arena, arguments, error), error);
}

const Command table_command = {
    .name = "table",
    .usage = "ARCHIVE [KEY=VALUE...] [OPTION...]",
    .summary = "Tabulate an archive's results, with medians over the seeds",
    .examples = "  symsweep table lattice.h5\n"
                "  symsweep table lattice.h5 system=nls:6 --rows family --columns depth --format latex\n"
                "  symsweep table lattice.h5 --per-seed --format csv > runs.csv\n"
                "  symsweep table types.h5 --best model\n"
                "  symsweep table types.h5 --below 1e-5 --columns init\n"
                "  symsweep table types.h5 --metric generator_error --where 'train_mse<1e-5'\n",
    .options = option_table,
    .max_argument_count = SIZE_MAX,
    .execute = table_execute,
};
