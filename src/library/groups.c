// Exports the groups of query/groups.h with their names.
#include "library/api_guard.h"
#include "library/archive_handle.h"
#include "query/group_names.h"
#include "query/short_runs.h"

typedef struct {
    symsweep_groups groups; // The caller receives a pointer to this first member.
    Arena arena;
} GroupsHandle;

typedef struct {
    Arena arena; // On success, `handle` takes ownership of this.
    const char *metric;
    const symsweep_archive *archive; // symsweep_group_runs sets this.
    symsweep_groups input;           // symsweep_relabel_groups sets these two.
    const char *omitted_keys;
    GroupsHandle *handle;
} GroupsContext;

bool symsweep_is_rollout_metric(const char *metric) {
    int column = column_lookup(metric, &(Error){});
    return column >= 0 && column_is_rollout_metric(column);
}

static void create_handle(GroupsContext *context, const symsweep_group *items, size_t count) {
    context->handle = ARENA_NEW(&context->arena, GroupsHandle, 1);
    *context->handle = (GroupsHandle){.groups = {items, count}, .arena = context->arena};
}

static symsweep_groups *call_with_context(ApiCallback body, GroupsContext *context, symsweep_error *error) {
    if (api_guard_call(body, context, error))
        return &context->handle->groups;
    arena_free(&context->arena);
    return nullptr;
}

static void convert_to_archive_indices(const symsweep_archive *archive, Selection selection,
                                       RunIndices runs) {
    for (size_t i = 0; i < runs.count; i++)
        runs.items[i] = (size_t)(selection.rows[runs.items[i]] - archive->summary.rows);
}

// Factors own copies of their levels, so the result has no pointer into the archive.
static bool group_runs(void *argument, Error *error) {
    GroupsContext *context = argument;
    Arena *arena = &context->arena;
    int metric_column = column_lookup(context->metric, error);
    Selection selection = selection_create(arena, context->archive->summary);
    selection_remove_short_runs(&selection);
    if (metric_column < 0 || !archive_handle_complete_validation(context->archive, selection, error))
        return false;
    Grouping grouping = grouping_create(arena, selection, metric_column);
    GroupList groups = grouping_partition_runs(&grouping, grouping_find_identity(&grouping));
    const GroupName *names = group_list_assign_names(&grouping, groups, (FactorList){});
    FactorList factors = grouping.factors;
    const char **key_names = ARENA_NEW(arena, const char *, factors.count);
    for (size_t k = 0; k < factors.count; k++)
        key_names[k] = factors.items[k]->name;
    symsweep_group *items = ARENA_NEW(arena, symsweep_group, groups.count);
    for (size_t i = 0; i < groups.count; i++) {
        const RunGroup *group = &groups.items[i];
        const char **key_values = ARENA_NEW(arena, const char *, factors.count);
        for (size_t k = 0; k < factors.count; k++)
            key_values[k] = k == KEY_SEED ? "" : factor_get_level(factors.items[k], group->representative);
        RunIndices ranked_runs =
            selection_rank_runs(arena, grouping.selection, group->runs, RANKING_DEFAULT).runs;
        convert_to_archive_indices(context->archive, selection, group->runs);
        convert_to_archive_indices(context->archive, selection, ranked_runs);
        items[i] = (symsweep_group){.problem = names[i].problem,
                                    .label = names[i].label,
                                    .key_names = key_names,
                                    .key_values = key_values,
                                    .key_count = factors.count,
                                    .runs = group->runs.items,
                                    .run_count = group->runs.count,
                                    .ranked_runs = ranked_runs.items,
                                    .ranked_run_count = ranked_runs.count};
    }
    create_handle(context, items, groups.count);
    return true;
}

symsweep_groups *symsweep_group_runs(const symsweep_archive *archive, const char *metric,
                                     symsweep_error *error) {
    return call_with_context(group_runs, &(GroupsContext){.metric = metric, .archive = archive}, error);
}

// Each input group is represented by one summary row that has only its keys.
static bool relabel_groups(void *argument, Error *error) {
    GroupsContext *context = argument;
    Arena *arena = &context->arena;
    size_t count = context->input.count;
    int metric_column = column_lookup(context->metric, error);
    if (metric_column < 0)
        return false;
    Summary summary = {.rows = ARENA_NEW(arena, SummaryRow, count), .count = count};
    GroupList groups = {ARENA_NEW(arena, RunGroup, count), count};
    symsweep_group *items = ARENA_NEW(arena, symsweep_group, count);
    for (size_t i = 0; i < count; i++) {
        items[i] = context->input.items[i];
        if (items[i].key_count < KEY_COUNT)
            return error_set_input(error, "group %zu has key_count %zu; expected at least %d", i,
                                   items[i].key_count, KEY_COUNT);
        summary.rows[i].key_values = (const char **)items[i].key_values;
        groups.items[i].representative = i;
    }
    Grouping grouping = grouping_create(arena, selection_create(arena, summary), metric_column);
    FactorList omitted = {};
    if (!factor_list_parse(arena, grouping.factors, context->omitted_keys, &omitted, error))
        return false;
    const GroupName *names = group_list_assign_names(&grouping, groups, omitted);
    for (size_t i = 0; i < count; i++) {
        items[groups.items[i].representative].problem = names[i].problem;
        items[groups.items[i].representative].label = names[i].label;
    }
    create_handle(context, items, count);
    return true;
}

symsweep_groups *symsweep_relabel_groups(const symsweep_group *groups, size_t count, const char *metric,
                                         const char *omitted_keys, symsweep_error *error) {
    GroupsContext context = {.metric = metric, .input = {groups, count}, .omitted_keys = omitted_keys};
    return call_with_context(relabel_groups, &context, error);
}

void symsweep_groups_free(symsweep_groups *groups) {
    if (groups)
        api_free_handle_arena(((GroupsHandle *)groups)->arena);
}
