#include "query/group_names.h"

typedef struct {
    Arena *arena;
    const Factor *system, *model, *task;
    FactorList data_candidates, training_candidates;
} NamingContext;

// Returns "nls" for "nls:6".
static const char *format_system_without_size(Arena *arena, const SummaryRow *row) {
    const char *label = row_get_system_label(row), *separator = strrchr(label, ':');
    return separator && string_equals(separator + 1, row->key_values[KEY_N])
               ? string_trim(arena, label, (size_t)(separator - label))
               : label;
}

// Returns the family, or for a model string of three parts a form such as "tz:…:32" or "conj:QP…:T".
static const char *format_model_without_depth(Arena *arena, const SummaryRow *row) {
    StringList parts = string_split(arena, row->key_values[KEY_MODEL], ":");
    if (parts.count < 3)
        return row->key_values[KEY_FAMILY];
    const char *layers = parts.items[1];
    char *distinct_codes = ARENA_NEW(arena, char, strlen(layers) + 1), *end = distinct_codes;
    for (const char *code = layers + strspn(layers, "0123456789"); *code; code++)
        if (!strchr(distinct_codes, *code))
            *end++ = *code;
    return arena_printf(arena, "%s:%s…:%s", parts.items[0], distinct_codes, parts.items[2]);
}

static const Factor *create_derived_factor(const Grouping *grouping, Key key,
                                           const char *(*format_value)(Arena *, const SummaryRow *)) {
    Selection selection = grouping->selection;
    const char **values = ARENA_NEW(grouping->arena, const char *, selection.count);
    for (size_t i = 0; i < selection.count; i++)
        values[i] = format_value(grouping->arena, selection.rows[i]);
    return factor_create(grouping->arena, key_table[key].name, key, values, selection.count);
}

static NamingContext create_naming_context(const Grouping *grouping, FactorList omitted) {
    Arena *arena = grouping->arena;
    const Factor **factors = grouping->factors.items;
    NamingContext context = {
        .arena = arena,
        .system = factor_list_contains(omitted, factors[KEY_N])
                      ? create_derived_factor(grouping, KEY_SYSTEM, format_system_without_size)
                      : factors[KEY_SYSTEM],
        .model = factor_list_contains(omitted, factors[KEY_DEPTH])
                     ? create_derived_factor(grouping, KEY_MODEL, format_model_without_depth)
                     : factors[KEY_MODEL],
        .task = factors[KEY_TASK]};
    FactorList candidates = factor_list_subtract(arena, grouping_find_label_candidates(grouping), omitted);
    for (size_t i = 0; i < candidates.count; i++) {
        const Factor *factor = candidates.items[i];
        Key key = factor->key;
        // The combined `constants` would repeat an omitted constant, and `data_hash` identifies `data`.
        if (key == KEY_SYSTEM || key == KEY_MODEL || key == KEY_DATA ||
            (factor == factors[KEY_CONSTANTS] && omitted.count))
            continue;
        if (key_table[key].scope & IN_DATASET_ID)
            factor_list_add(arena, &context.data_candidates, factor);
        if (!(key_table[key].scope & IN_DATASET_ID) || key == KEY_TASK)
            factor_list_add(arena, &context.training_candidates, factor);
    }
    return context;
}

static bool splits_groups(Arena *arena, GroupList groups, FactorList labels, const Factor *fixed_factor,
                          const Factor *candidate, EmptyLevelPolicy policy) {
    labels = factor_list_append(arena, labels, fixed_factor);
    group_list_sort(groups, labels);
    return group_list_is_split_by(groups, labels, candidate, policy);
}

// Returns the model, and each key that differs within one model or is a setting in which two models differ.
static FactorList find_model_labels(const NamingContext *context, GroupList problem) {
    Arena *arena = context->arena;
    FactorList labels = {};
    for (size_t i = 0; problem.count > 1 && i < context->training_candidates.count; i++) {
        const Factor *candidate = context->training_candidates.items[i];
        if (splits_groups(arena, problem, labels, context->model, candidate, EMPTY_LEVELS_COUNTED) ||
            (candidate->key < KEY_FIRST_DERIVED &&
             splits_groups(arena, problem, labels, context->task, candidate, EMPTY_LEVELS_IGNORED)))
            factor_list_add(arena, &labels, candidate);
    }
    return factor_list_concatenate(arena, factor_list_append(arena, (FactorList){}, context->model), labels);
}

// A problem's name gives a constant as "k=1".
static FactorList shorten_constant_names(Arena *arena, FactorList factors) {
    FactorList result = {};
    for (size_t i = 0; i < factors.count; i++) {
        Factor *copy = arena_copy(arena, factors.items[i], 1, sizeof *copy);
        if (strncmp(copy->name, CONSTANT_FACTOR_PREFIX, strlen(CONSTANT_FACTOR_PREFIX)) == 0)
            copy->name += strlen(CONSTANT_FACTOR_PREFIX);
        factor_list_add(arena, &result, copy);
    }
    return result;
}

// `groups` share their system. `names` has shape [groups.count].
static void name_system_groups(const NamingContext *context, GroupList groups, bool is_recording,
                               GroupName *names) {
    Arena *arena = context->arena;
    // On a recording all tasks share one metric, so they belong to one problem.
    FactorList candidates = is_recording ? factor_list_remove(arena, context->data_candidates, context->task)
                                         : context->data_candidates;
    FactorList problem_labels = factor_list_append(arena, (FactorList){}, context->system);
    problem_labels = shorten_constant_names(
        arena, group_list_extend_labels(arena, groups, problem_labels, candidates, EMPTY_LEVELS_COUNTED));
    for (size_t offset = 0; offset < groups.count;) {
        GroupList problem = group_list_get_partition(groups, offset, problem_labels);
        const char *name = factor_list_format_label(arena, problem_labels, problem.items[0].representative);
        FactorList model_labels = find_model_labels(context, problem);
        group_list_sort(problem, model_labels);
        for (size_t i = 0; i < problem.count; i++)
            names[offset++] = (GroupName){
                name, factor_list_format_label(arena, model_labels, problem.items[i].representative)};
    }
}

const GroupName *group_list_assign_names(const Grouping *grouping, GroupList groups, FactorList omitted) {
    NamingContext context = create_naming_context(grouping, omitted);
    GroupName *names = ARENA_NEW(context.arena, GroupName, groups.count);
    FactorList system = {&context.system, 1};
    group_list_sort(groups, system);
    for (size_t offset = 0; offset < groups.count;) {
        GroupList system_groups = group_list_get_partition(groups, offset, system);
        const SummaryRow *row = grouping->selection.rows[system_groups.items[0].representative];
        name_system_groups(&context, system_groups, *row->key_values[KEY_DATA_HASH], names + offset);
        offset += system_groups.count;
    }
    return names;
}
