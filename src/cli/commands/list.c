#include "base/strings.h"
#include "cli/command.h"
#include "cli/output/output_table.h"
#include "data/source.h"
#include "evaluate/metrics.h"
#include "models/spec.h"
#include "settings/budgets.h"
#include "settings/keys.h"

#define ADD_ROW(table, ...) add_row(table, (const char *[]){__VA_ARGS__, nullptr})

// `cells` ends with a null pointer.
static void add_row(OutputTable *table, const char *const *cells) {
    for (; *cells; cells++)
        output_table_add_string(table, *cells);
    output_table_end_row(table);
}

static bool list_systems(OutputTable *table, Error *error) {
    Arena *arena = table->arena;
    ADD_ROW(table, "system", "state", "q_box", "p_box", "time", "step", "meaning");
    SystemListing listing;
    for (size_t index = 0; system_find_listing(arena, index, &listing); index++) {
        SourceInfo info;
        if (!source_describe(arena, &(SourceSpec){.system.builtin = listing.example}, &info, error))
            return false;
        const char *dimension = !strchr(listing.form, ':') ? string_format_number(arena, info.dimension)
                                : info.dimension == info.n ? "n"
                                                           : "2n";
        bool has_time = !info.is_time_fixed && !info.unsupported_reason[TASK_MAP];
        ADD_ROW(table, listing.form, dimension, info.q_box ? info.q_box : "", info.p_box ? info.p_box : "",
                has_time ? string_format_number(arena, info.map_time) : "",
                has_time ? string_format_number(arena, info.max_step) : "", listing.description);
    }
    return true;
}

static bool list_models(OutputTable *table, Error *) {
    ADD_ROW(table, "model", "meaning");
    ADD_ROW(table, AUTO_MODEL_NAME, "the default: a search among the models that suit the problem");
    const char *form = nullptr, *description = nullptr;
    for (size_t index = 0; model_spec_describe(index, &form, &description); index++)
        ADD_ROW(table, form, description);
    return true;
}

static void add_budget_row(OutputTable *table, const char *name, const char *models,
                           const TrainingDefaults *defaults, const char *description) {
    Arena *arena = table->arena;
    const char *learning_rate =
        defaults->final_learning_rate > 0
            ? arena_printf(arena, "%g to %g", defaults->learning_rate, defaults->final_learning_rate)
            : string_format_number(arena, defaults->learning_rate);
    ADD_ROW(table, name, models, string_format_number(arena, (double)defaults->adam),
            string_format_number(arena, (double)defaults->lbfgs),
            string_format_number(arena, (double)defaults->broyden),
            string_format_number(arena, (double)defaults->batch), learning_rate,
            string_format_number(arena, defaults->clip),
            string_join(arena, defaults->hidden, SIZE_CLASS_COUNT, ", "), description);
}

static bool list_budgets(OutputTable *table, Error *) {
    ADD_ROW(table, "budget", "models", "adam", "lbfgs", "broyden", "batch", "learning_rate", "clip",
            "hidden (n = 1, 2, 3+, 10+)", "meaning");
    for (const Budget *budget = budget_table; budget < budget_table + BUDGET_COUNT; budget++) {
        add_budget_row(table, budget->name, "maps", &budget->maps, budget->description);
        add_budget_row(table, budget->name, "energy", &budget->fields, "the same for hnn, latent and node");
    }
    return true;
}

static bool list_keys(OutputTable *table, Error *) {
    ADD_ROW(table, "key", "default", "meaning");
    for (Key key = 0; key < KEY_COUNT; key++) {
        const KeyInfo *info = &key_table[key];
        const char *default_description = key >= KEY_FIRST_DERIVED ? "(derived)" : info->default_description;
        ADD_ROW(table, info->name, default_description ? default_description : "", info->description);
    }
    return true;
}

static bool list_metrics(OutputTable *table, Error *) {
    ADD_ROW(table, "metric", "meaning");
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        ADD_ROW(table, metric_table[metric].name, metric_table[metric].description);
    ADD_ROW(table, "seconds", "the wall time of the run");
    ADD_ROW(table, "cpu_seconds", "its CPU time, summed over its threads");
    return true;
}

static const struct {
    const char *name;
    bool (*add_rows)(OutputTable *table, Error *error);
} topics[] = {
    {"systems", list_systems}, {"models", list_models},   {"budgets", list_budgets},
    {"keys", list_keys},       {"metrics", list_metrics},
};

static int list_execute(Arena *arena, const Arguments *arguments, Error *error) {
    int topic_index = name_table_lookup(NAME_TABLE(topics), arguments->items[0], "topic", error);
    OutputTable table = {.arena = arena, .format = &format_table[FORMAT_TEXT]};
    if (topic_index < 0 || !topics[topic_index].add_rows(&table, error))
        return (int)error->kind;
    table.format->print_table(&table);
    return 0;
}

const Command list_command = {
    .name = "list",
    .usage = "systems|models|budgets|keys|metrics",
    .summary = "List the names that sweeps and tables use",
    .examples = "  symsweep list systems\n"
                "  symsweep list keys\n",
    .min_argument_count = 1,
    .max_argument_count = 1,
    .execute = list_execute,
};
