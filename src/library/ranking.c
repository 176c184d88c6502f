// Exports the ranking of query/best_run.h.
#include "base/statistics.h"
#include "library/api_guard.h"
#include "library/archive_handle.h"
#include "query/baselines.h"
#include "query/best_run.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    Arena arena;
    const symsweep_archive *archive;
    const size_t *run_indices;
    size_t run_count;
    const char *metric;
    symsweep_choice *choice;
} ChoiceContext;

static bool choose_run(void *argument, Error *error) {
    ChoiceContext *context = argument;
    Arena *arena = &context->arena;
    Selection selection = {ARENA_NEW(arena, const SummaryRow *, context->run_count), context->run_count};
    for (size_t i = 0; i < selection.count; i++) {
        if (!archive_handle_validate_range(context->archive, context->run_indices[i], 1, error))
            return false;
        selection.rows[i] = &context->archive->summary.rows[context->run_indices[i]];
    }
    Metric best_by;
    Ranking ranking;
    if (!ranking_parse_metric(context->metric, &best_by, error) ||
        !archive_handle_complete_validation(context->archive, selection, error) ||
        !selection_find_best_runs(arena, selection, best_by, &ranking, error))
        return false;
    size_t best_index = ranking.runs.items[0];
    *context->choice = (symsweep_choice){.run = context->run_indices[best_index],
                                         .metric = metric_table[ranking.metric].name,
                                         .value = selection.rows[best_index]->metrics[ranking.metric]};
    snprintf(context->choice->comparison, sizeof context->choice->comparison, "%s",
             row_format_baseline_comparison(arena, selection.rows[best_index]));
    return true;
}

bool symsweep_choose_run(const symsweep_archive *archive, const size_t *runs, size_t count,
                         const char *metric, symsweep_choice *choice, symsweep_error *error) {
    ChoiceContext context = {
        .archive = archive, .run_indices = runs, .run_count = count, .metric = metric, .choice = choice};
    bool ok = api_guard_call(choose_run, &context, error);
    arena_free(&context.arena);
    return ok;
}

// Without filters, symsweep_select omits only short runs.
static bool validate_has_full_run(Summary summary, const char *const *filters, size_t selected_count,
                                  Error *error) {
    return selected_count || !summary.count || (filters && *filters) ||
           error_set_input(error, "the archive has only short runs of a search; resume the search, or add "
                                  "status=stopped to select them");
}

bool symsweep_select_best_by(const symsweep_archive *archive, const char *const *filters, const char *metric,
                             symsweep_choice *choice, symsweep_error *error) {
    size_t *runs = calloc(archive->summary.count + 1, sizeof *runs), count = 0;
    Error cause = {};
    bool ok =
        api_guard_report(runs || error_set_failure(&cause, "out of memory"), &cause, error) &&
        symsweep_select(archive, filters, runs, &count, error) &&
        api_guard_report(validate_has_full_run(archive->summary, filters, count, &cause), &cause, error) &&
        symsweep_choose_run(archive, runs, count, metric, choice, error);
    free(runs);
    return ok;
}

bool symsweep_select_best(const symsweep_archive *archive, const char *const *filters, size_t *run,
                          symsweep_error *error) {
    symsweep_choice choice = {};
    if (!symsweep_select_best_by(archive, filters, nullptr, &choice, error))
        return false;
    *run = choice.run;
    return true;
}

double symsweep_compute_median(double *values, size_t count) {
    return count ? statistics_compute_median(values, count) : NAN;
}
