#include "plan/plan.h"

#include "base/strings.h"
#include "plan/distributions.h"
#include "plan/expansion.h"

#include <stdlib.h>

static constexpr size_t MAX_DISPLAYED_VALUES = 12;
static constexpr size_t MAX_DISPLAYED_GRIDS = 40;

typedef struct {
    const char *path; // The sweep file's path, or "".
    SweepFile file;
    Grid command_line;
} SweepRequest;

static bool is_source_axis(const Axis *axis) {
    return axis->key == KEY_SYSTEM || axis->key == KEY_HAMILTONIAN || axis->key == KEY_DATA;
}

static const Axis *find_source_axis(const Grid *grid) {
    for (size_t i = 0; i < grid->axis_count; i++)
        if (is_source_axis(&grid->axes[i]))
            return &grid->axes[i];
    return nullptr;
}

static bool validate_single_source(const Grid *grid, Error *error) {
    const Axis *first = find_source_axis(grid);
    for (size_t i = 0; i < grid->axis_count; i++) {
        const Axis *axis = &grid->axes[i];
        if (axis != first && is_source_axis(axis)) {
            error_set_input(error, "conflicts with %s; a grid takes only one of system, hamiltonian and data",
                            key_table[first->key].name);
            return axis_add_error_location(axis, axis->line, error);
        }
    }
    return true;
}

static bool validate_required_keys(const Grid *grid, const char *path, Error *error) {
    if (find_source_axis(grid))
        return true;
    error_set_input(error, "no system; set system (see 'symsweep list systems'), hamiltonian or data");
    return *path && error_add_context(error, "%s:%zu", path, grid->line);
}

static bool is_path_axis(const Axis *axis) {
    return axis->key == KEY_DATA || axis->key == KEY_ROLLOUT_FROM;
}

// A repeated key joins its values, so the sweep is the same whether the shell or symsweep expands braces.
static bool parse_assignment(Arena *arena, const char *argument, Grid *grid, Error *error) {
    Axis axis;
    if (!axis_parse_argument(arena, argument, &axis, error))
        return false;
    if (is_path_axis(&axis))
        input_files_split_paths(arena, strchr(argument, '=') + 1, &axis);
    Axis *previous = grid_find_axis(grid, axis.key, axis.member);
    if (!previous || key_table[axis.key].is_single)
        return grid_add_axis(arena, grid, &axis, error);
    for (size_t i = 0; i < axis.count; i++)
        *ARENA_PUSH(arena, previous->items, previous->count) = axis.items[i];
    return true;
}

static bool parse_request(Arena *arena, const char *const *arguments, size_t argument_count,
                          SweepRequest *request, Error *error) {
    *request = (SweepRequest){.path = "", .file.text = ""};
    for (size_t i = 0; i < argument_count; i++) {
        if (!*request->path && !argument_is_assignment(arguments[i]) &&
            (i == 0 || strchr(arguments[i], '.'))) {
            request->path = arguments[i];
            if (!sweep_file_read(arena, request->path, &request->file, error))
                return false;
        } else if (!parse_assignment(arena, arguments[i], &request->command_line, error)) {
            return false;
        }
    }
    if (!request->file.grid_count)
        ARENA_PUSH(arena, request->file.grids, request->file.grid_count)->line = request->file.top_level.line;
    return validate_single_source(&request->command_line, error) &&
           validate_single_source(&request->file.top_level, error);
}

// Adds the axes of `parent` that `grid` does not override.
static void inherit_axes(Arena *arena, Grid *grid, const Grid *parent) {
    bool has_source = find_source_axis(grid);
    for (size_t i = 0; i < parent->axis_count; i++) {
        const Axis *axis = &parent->axes[i];
        if (!grid_find_axis(grid, axis->key, axis->member) && !(has_source && is_source_axis(axis)))
            *ARENA_PUSH(arena, grid->axes, grid->axis_count) = *axis;
    }
}

static int compare_axes(const void *left, const void *right) {
    const Axis *a = left, *b = right;
    return a->key != b->key ? (int)a->key - (int)b->key : strcmp(a->member, b->member);
}

// The command line overrides the grid, which overrides the file's top level. The axes are sorted by key.
static Grid merge_grid(Arena *arena, const SweepRequest *request, size_t grid_index) {
    Grid grid = {.line = request->file.grids[grid_index].line};
    inherit_axes(arena, &grid, &request->command_line);
    inherit_axes(arena, &grid, &request->file.grids[grid_index]);
    inherit_axes(arena, &grid, &request->file.top_level);
    if (!grid_find_axis(&grid, KEY_MODEL, "")) {
        Axis *axis = ARENA_PUSH(arena, grid.axes, grid.axis_count);
        *axis = (Axis){.key = KEY_MODEL,
                       .member = "",
                       .file = *request->path ? request->path : nullptr,
                       .line = grid.line};
        *ARENA_PUSH(arena, axis->items, axis->count) =
            (AxisValue){.string = AUTO_MODEL_NAME, .line = grid.line};
    }
    for (size_t i = 0; i < grid.axis_count; i++)
        if (is_path_axis(&grid.axes[i]))
            input_files_mark_existing_paths(&grid.axes[i]);
    if (grid.axis_count > 1)
        qsort(grid.axes, grid.axis_count, sizeof *grid.axes, compare_axes);
    return grid;
}

// This runs before any range is expanded, so an oversized sweep is rejected without allocating its values.
static bool validate_grids(const SweepRequest *request, Error *error) {
    double run_count = 0;
    for (size_t grid_index = 0; grid_index < request->file.grid_count; grid_index++) {
        Arena scratch = {};
        Grid grid = merge_grid(&scratch, request, grid_index);
        double point_count = 1;
        for (size_t i = 0; i < grid.axis_count; i++)
            point_count *= grid.axes[i].count ? axis_count_values(&grid.axes[i]) : 1;
        size_t trial_count = 0;
        bool ok = validate_single_source(&request->file.grids[grid_index], error) &&
                  validate_required_keys(&grid, request->path, error) &&
                  distributions_count_trials(&grid, &trial_count, error);
        run_count += point_count * (double)(trial_count ? trial_count : 1);
        arena_free(&scratch);
        if (!ok)
            return false;
        if (!expansion_validate_run_count(run_count, error))
            return *request->path && error_add_context(error, "%s:%zu", request->path, grid.line);
    }
    return true;
}

// Returns the index of the last of the consecutive integers that start at `first_index`.
static size_t get_range_end(const Axis *axis, size_t first_index) {
    size_t last_index = first_index;
    bool has_integers = key_table[axis->key].type == KEY_TYPE_INTEGER && !axis_has_distribution(axis);
    while (has_integers && last_index + 1 < axis->count &&
           strtoull(axis->items[last_index + 1].string, nullptr, 10) ==
               strtoull(axis->items[last_index].string, nullptr, 10) + 1)
        last_index++;
    return last_index;
}

static const char *format_axis(Arena *arena, const Axis *axis) {
    const char *string = axis_format_label(arena, axis);
    for (size_t first_index = 0, displayed_count = 0; first_index < axis->count; displayed_count++) {
        if (displayed_count == MAX_DISPLAYED_VALUES)
            return arena_printf(arena, "%s,... (%zu values)", string, axis->count);
        size_t last_index = get_range_end(axis, first_index);
        string =
            arena_printf(arena, "%s%c%s", string, first_index ? ',' : '=', axis->items[first_index].string);
        if (last_index > first_index)
            string = arena_printf(arena, "%s..%s", string, axis->items[last_index].string);
        first_index = last_index + 1;
    }
    return string;
}

static const char *format_grid(Arena *arena, const Grid *grid) {
    const char **parts = ARENA_NEW(arena, const char *, grid->axis_count);
    for (size_t i = 0; i < grid->axis_count; i++)
        parts[i] = format_axis(arena, &grid->axes[i]);
    return string_join(arena, parts, grid->axis_count, "  ");
}

static void collect_unused_keys(const Expansion *expansion, const Grid *grid, StringSet *unused_keys) {
    const StringSet *constants = &expansion->applied_constants;
    for (size_t i = 0; i < grid->axis_count; i++) {
        const Axis *axis = &grid->axes[i];
        if (axis->key == KEY_CONSTANTS ? string_set_find(constants, axis->member) == constants->count
                                       : !expansion->is_applied[axis->key])
            string_set_add(expansion->arena, unused_keys, axis_format_label(expansion->arena, axis));
    }
}

static const char *format_description(const Expansion *expansion, const Grid *grids, size_t grid_count) {
    Arena *arena = expansion->arena;
    const char *text = "";
    StringSet unused_keys = {};
    for (size_t i = 0; i < grid_count; i++) {
        collect_unused_keys(expansion, &grids[i], &unused_keys);
        if (i < MAX_DISPLAYED_GRIDS)
            text = arena_printf(arena, "%s%s\n", text, format_grid(arena, &grids[i]));
    }
    if (grid_count > MAX_DISPLAYED_GRIDS)
        text = arena_printf(arena, "%s... and %zu more grids\n", text, grid_count - MAX_DISPLAYED_GRIDS);
    if (unused_keys.count)
        text = arena_printf(arena, "%sapplies to none of these runs: %s\n", text,
                            string_join(arena, unused_keys.strings, unused_keys.count, ", "));
    const StringSet *summaries = &expansion->files.summaries;
    return arena_printf(arena, "%s%s", text, string_join(arena, summaries->strings, summaries->count, ""));
}

typedef struct {
    Grid *items;
    size_t count;
} GridList;

// Canonicalises `grid`, and appends it to `grids`, or one grid for each trial if it has distributions.
static bool add_concrete_grids(Expansion *expansion, const Grid *grid, GridList *grids, Error *error) {
    Arena *arena = expansion->arena;
    size_t trial_count = 0;
    if (!distributions_count_trials(grid, &trial_count, error))
        return false;
    expansion->is_applied[KEY_TRIALS] |= trial_count > 0;
    for (size_t i = 0; i < grid->axis_count; i++)
        if (!axis_has_distribution(&grid->axes[i]) && !axis_canonicalise(arena, &grid->axes[i], error))
            return false;
    for (size_t trial_index = 0; trial_index < (trial_count ? trial_count : 1); trial_index++) {
        Grid *trial = ARENA_PUSH(arena, grids->items, grids->count);
        if (!distributions_sample_grid(arena, grid, trial_index, trial, error) ||
            !expansion_count_runs(expansion, trial, error))
            return false;
    }
    return true;
}

bool plan_load(Arena *arena, const char *const *arguments, size_t argument_count, Plan *plan, Error *error) {
    SweepRequest request;
    if (!parse_request(arena, arguments, argument_count, &request, error) || !validate_grids(&request, error))
        return false;
    Expansion expansion = {.arena = arena, .path = request.path, .files.arena = arena};
    expansion.is_applied[KEY_SEARCH] = true;
    size_t grid_count = request.file.grid_count;
    GridList concrete_grids = {};
    Grid *grids = ARENA_NEW(arena, Grid, grid_count);
    for (size_t grid_index = 0; grid_index < grid_count; grid_index++) {
        Grid *grid = &grids[grid_index];
        *grid = merge_grid(arena, &request, grid_index);
        if (!add_concrete_grids(&expansion, grid, &concrete_grids, error))
            return false;
    }
    for (size_t i = 0; i < concrete_grids.count; i++)
        if (!expansion_add_grid(&expansion, &concrete_grids.items[i], error))
            return false;
    *plan = (Plan){.path = request.path,
                   .text = request.file.text,
                   .axes_description = format_description(&expansion, grids, grid_count)};
    return expansion_create_runs(&expansion, plan, error);
}
