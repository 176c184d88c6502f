#include "plan/expansion.h"

#include "base/number.h"
#include "base/strings.h"
#include "plan/auto_candidates.h"
#include "plan/initial_parameters.h"
#include "settings/braces.h"
#include "settings/constants.h"
#include "settings/resolve.h"
#include "symbolic/user_terms.h"

// An iterator over the points of a grid. The system's keys come first, so they change least often.
typedef struct {
    Expansion *expansion;
    const Grid *grid;
    const Axis *seed_axis;
    size_t iterated_axis_count; // The later axes stay at their first value.
    size_t *value_indices;      // [grid->axis_count]
    const char *user_values[KEY_COUNT];
    const AutoFamily *auto_family; // This is null unless the current model comes from model=auto.
    bool is_deeper_variant;
    SourceInfo source;
    Arena source_arena, run_arena;
    Error *error;
} GridCursor;

bool expansion_validate_run_count(double run_count, Error *error) {
    return run_count <= MAX_RUNS ||
           error_set_input(error, "the sweep has at least %s runs, which exceeds the limit of %d",
                           number_format(run_count).string, MAX_RUNS);
}

// Returns true if the source may change with `key` or a later key. `time` is the step of a file without a
// clock.
static bool affects_source(const GridCursor *cursor, Key key) {
    return key < KEY_NAME || (*cursor->user_values[KEY_DATA] && key <= KEY_TIME);
}

// Prefixes the error with the location of the current value of `key`, or else of the grid. Returns false.
static bool add_error_location(const GridCursor *cursor, Key key) {
    for (size_t i = 0; i < cursor->grid->axis_count; i++) {
        Axis axis = cursor->grid->axes[i];
        axis.member = "";
        if (axis.key == key)
            return axis_add_error_location(&axis, axis.items[cursor->value_indices[i]].line, cursor->error);
    }
    return *cursor->expansion->path &&
           error_add_context(cursor->error, "%s:%zu", cursor->expansion->path, cursor->grid->line);
}

// Copies the current values of the keys in [`first_key`, `end_key`) to `user_values`. The members of a key
// are joined into one value, as in "a=1 k=2" or "L=q*p; M=q".
static void load_values(GridCursor *cursor, Key first_key, Key end_key) {
    for (Key key = first_key; key < end_key; key++)
        cursor->user_values[key] = "";
    for (size_t i = 0; i < cursor->grid->axis_count; i++) {
        const Axis *axis = &cursor->grid->axes[i];
        if (axis->key < first_key || axis->key >= end_key)
            continue;
        const char *value = axis->items[cursor->value_indices[i]].string;
        const char *prefix = cursor->user_values[axis->key];
        const char *separator = axis->key == KEY_CONSTANTS ? " " : "; ";
        if (*axis->member)
            value = arena_printf(&cursor->source_arena, "%s%s%s=%s", prefix, *prefix ? separator : "",
                                 axis->member, value);
        cursor->user_values[axis->key] = value;
    }
}

// Returns the key that selects the data source.
static Key get_source_key(const GridCursor *cursor) {
    if (*cursor->user_values[KEY_SYSTEM])
        return KEY_SYSTEM;
    return *cursor->user_values[KEY_DATA] ? KEY_DATA : KEY_HAMILTONIAN;
}

static void record_applied_constants(GridCursor *cursor) {
    Expansion *expansion = cursor->expansion;
    const char *constants = cursor->source.canonical.system.constants;
    for (size_t i = 0; constants && i < cursor->grid->axis_count; i++) {
        const char *name = cursor->grid->axes[i].member;
        if (*name && *constants_get_value(&cursor->source_arena, constants, name))
            string_set_add(expansion->arena, &expansion->applied_constants, name);
    }
}

static bool load_source(GridCursor *cursor) {
    arena_free(&cursor->source_arena);
    load_values(cursor, 0, KEY_NAME);
    load_values(cursor, KEY_TIME, KEY_TIME + 1);
    const struct Recording *recording = nullptr;
    if (*cursor->user_values[KEY_DATA]) {
        recording = input_files_read_recording(&cursor->expansion->files, cursor->user_values, cursor->error);
        if (!recording)
            return add_error_location(cursor, KEY_DATA);
    }
    SourceSpec spec = settings_parse_source(cursor->user_values, recording);
    if (!source_describe(&cursor->source_arena, &spec, &cursor->source, cursor->error))
        return add_error_location(cursor, key_get_from_error(cursor->error, get_source_key(cursor)));
    record_applied_constants(cursor);
    return true;
}

static SearchKind get_search_kind(const GridCursor *cursor) {
    const Axis *axis = grid_find_axis(cursor->grid, KEY_SEARCH, "");
    SearchKind kind = axis ? (SearchKind)name_table_find(key_table[KEY_SEARCH].choices, axis->items[0].string)
                           : SEARCH_GRID;
    return cursor->auto_family && (!axis || kind == SEARCH_HALVING) ? SEARCH_AUTO : kind;
}

// Returns the names of the constants in the terms of the run with `key_values`, which stores only their
// values.
static StringList find_term_constants(GridCursor *cursor, const char *const *user_values,
                                      const char *const *key_values) {
    return user_terms_find_constants(&cursor->run_arena, *key_values[KEY_TERMS] ? user_values[KEY_TERMS] : "",
                                     user_values[KEY_CONSTANTS]);
}

// Returns the arguments for the `user_values` that apply to the run with `key_values`.
static StringList format_arguments(GridCursor *cursor, const char *const *user_values,
                                   const char *const *key_values) {
    Arena *arena = cursor->expansion->arena;
    StringList arguments = {};
    for (Key key = 0; key < KEY_FIRST_DERIVED; key++) {
        bool is_applied = *key_values[key] || (key == KEY_CONSTANTS &&
                                               find_term_constants(cursor, user_values, key_values).count);
        if (key == KEY_SEED || !*user_values[key] || !is_applied)
            continue;
        size_t previous_count = arguments.count;
        for (size_t i = 0; i < cursor->grid->axis_count; i++) {
            const Axis *axis = &cursor->grid->axes[i];
            if (axis->key == key && *axis->member)
                *ARENA_PUSH(arena, arguments.items, arguments.count) =
                    arena_printf(arena, "%s.%s=%s", key_table[key].name, axis->member,
                                 axis->items[cursor->value_indices[i]].string);
        }
        if (arguments.count == previous_count)
            *ARENA_PUSH(arena, arguments.items, arguments.count) =
                arena_printf(arena, "%s=%s", key_table[key].name, user_values[key]);
    }
    return arguments;
}

// Returns null if the current run is in no search.
static PlannedCandidate *create_candidate(GridCursor *cursor, const char *const *user_values,
                                          const char *const *key_values) {
    SearchKind search = get_search_kind(cursor);
    if (search == SEARCH_GRID)
        return nullptr;
    PlannedCandidate candidate = {.search = search,
                                  .is_deeper_variant = cursor->is_deeper_variant,
                                  .is_reference = cursor->auto_family && cursor->auto_family->is_reference,
                                  .max_search_flops =
                                      auto_get_max_flops(&cursor->source, cursor->user_values),
                                  .arguments = format_arguments(cursor, user_values, key_values)};
    return arena_copy(cursor->expansion->arena, &candidate, 1, sizeof candidate);
}

static void store_template(GridCursor *cursor, const char *const *user_values,
                           const char *const *key_values) {
    Expansion *expansion = cursor->expansion;
    const char **interned = ARENA_NEW(expansion->arena, const char *, KEY_COUNT);
    const char **previous =
        expansion->template_count ? expansion->templates[expansion->template_count - 1].key_values : nullptr;
    for (Key key = 0; key < KEY_COUNT; key++) {
        expansion->is_applied[key] |= *key_values[key] && *cursor->user_values[key];
        if (previous && string_equals(previous[key], key_values[key])) {
            interned[key] = previous[key];
        } else {
            size_t index = string_set_add(expansion->arena, &expansion->interned_values, key_values[key]);
            interned[key] = expansion->interned_values.strings[index];
        }
    }
    StringList term_constants = find_term_constants(cursor, user_values, key_values);
    for (size_t i = 0; i < term_constants.count; i++)
        string_set_add(expansion->arena, &expansion->applied_constants, term_constants.items[i]);
    *ARENA_PUSH(expansion->arena, expansion->templates, expansion->template_count) =
        (RunTemplate){.key_values = interned,
                      .seed_axis = cursor->seed_axis,
                      .grid_line = cursor->grid->line,
                      .candidate = create_candidate(cursor, user_values, key_values)};
}

static bool add_template(GridCursor *cursor, const char *model) {
    const char *key_values[KEY_COUNT];
    memcpy(key_values, cursor->user_values, sizeof key_values);
    key_values[KEY_MODEL] = model;
    bool needs_starts = cursor->source.has_orbits && !cursor->source.canonical.recording;
    if (needs_starts && !input_files_read_starts(&cursor->expansion->files, cursor->source.dimension,
                                                 key_values, cursor->error))
        return add_error_location(cursor, KEY_ROLLOUT_FROM);
    const char *user_values[KEY_COUNT];
    memcpy(user_values, key_values, sizeof user_values);
    if (cursor->auto_family
            ? !auto_family_resolve_run(&cursor->run_arena, cursor->auto_family, &cursor->source, user_values,
                                       key_values, cursor->error)
            : !resolve_run(&cursor->run_arena, &cursor->source, key_values, cursor->error))
        return add_error_location(cursor, key_get_from_error(cursor->error, KEY_MODEL));
    if (!initial_parameters_attach(&cursor->expansion->files, key_values, cursor->error))
        return add_error_location(cursor, KEY_INIT_FROM);
    store_template(cursor, user_values, key_values);
    return true;
}

static bool count_runs(GridCursor *cursor, const char *) {
    size_t run_count = 1;
    for (size_t i = cursor->iterated_axis_count; i < cursor->grid->axis_count; i++)
        run_count *= cursor->grid->axes[i].count;
    cursor->expansion->run_count += run_count;
    return expansion_validate_run_count((double)cursor->expansion->run_count, cursor->error) ||
           add_error_location(cursor, KEY_MODEL);
}

typedef bool ModelVisitor(GridCursor *cursor, const char *model);

// Omits the models that do not suit the problem. Fails, with the first one's error, only if none does.
static bool visit_auto_models(GridCursor *cursor, ModelVisitor *visit) {
    Error first_error = {};
    bool has_model = false;
    for (size_t index = 0; (cursor->auto_family = auto_family_find(index)); index++) {
        const char *pattern = cursor->auto_family->models;
        size_t count = get_search_kind(cursor) == SEARCH_AUTO ? (size_t)braces_count_values(pattern) : 1;
        for (size_t i = 0; i < count && auto_family_is_suitable(cursor->auto_family, &cursor->source); i++) {
            cursor->is_deeper_variant = i > 0;
            if (!visit(cursor, braces_format_value(&cursor->run_arena, pattern, i))) {
                first_error = *first_error.message ? first_error : *cursor->error;
                *cursor->error = (Error){};
                break;
            }
            has_model = true;
        }
    }
    cursor->is_deeper_variant = false;
    if (has_model && cursor->expansion->run_count <= MAX_RUNS)
        return true;
    *cursor->error = first_error;
    return false;
}

// Calls `visit` for the current model string, or for each model that `auto` or its `any` expands to.
static bool visit_models(GridCursor *cursor, ModelVisitor *visit) {
    arena_free(&cursor->run_arena);
    load_values(cursor, KEY_NAME, KEY_FIRST_DERIVED);
    if (string_equals(cursor->user_values[KEY_MODEL], AUTO_MODEL_NAME))
        return visit_auto_models(cursor, visit);
    ModelSpec spec;
    const char **models = &cursor->user_values[KEY_MODEL];
    size_t model_count = 1;
    if (!model_spec_parse(&cursor->run_arena, *models, &spec, cursor->error) ||
        (spec.is_enumeration && !model_spec_enumerate_types(&cursor->run_arena, &spec, cursor->source.n,
                                                            &models, &model_count, cursor->error)))
        return add_error_location(cursor, KEY_MODEL);
    for (size_t i = 0; i < model_count; i++)
        if (!visit(cursor, models[i]))
            return false;
    return true;
}

// Moves to the next point in row-major order. Returns the outermost axis that changed, or null at the end.
static const Axis *advance_cursor(GridCursor *cursor) {
    for (size_t i = cursor->iterated_axis_count; i-- > 0;) {
        const Axis *axis = &cursor->grid->axes[i];
        if (axis != cursor->seed_axis && ++cursor->value_indices[i] < axis->count)
            return axis;
        cursor->value_indices[i] = 0;
    }
    return nullptr;
}

static bool traverse_grid(Expansion *expansion, const Grid *grid, size_t iterated_axis_count,
                          ModelVisitor *visit, Error *error) {
    GridCursor cursor = {.expansion = expansion,
                         .grid = grid,
                         .seed_axis = grid_find_axis(grid, KEY_SEED, ""),
                         .iterated_axis_count = iterated_axis_count,
                         .value_indices = ARENA_NEW(expansion->arena, size_t, grid->axis_count),
                         .error = error};
    for (Key key = 0; key < KEY_COUNT; key++)
        cursor.user_values[key] = "";
    bool ok = true;
    for (const Axis *changed = grid->axes; ok && changed; changed = advance_cursor(&cursor))
        ok = (!affects_source(&cursor, changed->key) || load_source(&cursor)) && visit_models(&cursor, visit);
    arena_free(&cursor.source_arena);
    arena_free(&cursor.run_arena);
    return ok;
}

// The expansion of `any` depends only on the system, so the axes after the model need no iteration.
bool expansion_count_runs(Expansion *expansion, const Grid *grid, Error *error) {
    const Axis *model_axis = grid_find_axis(grid, KEY_MODEL, "");
    return traverse_grid(expansion, grid, (size_t)(model_axis - grid->axes) + 1, count_runs, error);
}

bool expansion_add_grid(Expansion *expansion, const Grid *grid, Error *error) {
    return traverse_grid(expansion, grid, grid->axis_count, add_template, error);
}

// `original` and `duplicate` are the key values of two runs with the same run id.
static bool validate_duplicate(const Expansion *expansion, size_t grid_line, const char *const *original,
                               const char *const *duplicate, Error *error) {
    if (string_equals(id_compute_rollout(original).string, id_compute_rollout(duplicate).string))
        return true;
    return error_set_input(error,
                           "%s:%zu: this grid repeats a run of %.64s with different rollout keys or "
                           "invariants, but a run stores one rollout; give those keys the same values in "
                           "both grids",
                           expansion->path, grid_line, duplicate[KEY_MODEL]);
}

bool expansion_create_runs(Expansion *expansion, Plan *plan, Error *error) {
    Arena *arena = expansion->arena;
    StringSet ids = {};
    plan->runs = ARENA_NEW(arena, PlannedRun, expansion->run_count);
    plan->attachments = expansion->files.attachments;
    for (size_t i = 0; i < expansion->template_count; i++) {
        const RunTemplate *template = &expansion->templates[i];
        size_t seed_count = template->seed_axis ? template->seed_axis->count : 1;
        size_t *run_indices = template->candidate ? ARENA_NEW(arena, size_t, seed_count) : nullptr;
        if (template->candidate) {
            template->candidate->run_indices = run_indices;
            template->candidate->run_count = seed_count;
            *ARENA_PUSH(arena, plan->candidates, plan->candidate_count) = *template->candidate;
        }
        for (size_t seed_index = 0; seed_index < seed_count; seed_index++) {
            const char **key_values = template->key_values;
            if (seed_index > 0) {
                key_values = arena_copy(arena, key_values, KEY_COUNT, sizeof *key_values);
                key_values[KEY_SEED] = template->seed_axis->items[seed_index].string;
            }
            Id id = id_compute_run(key_values);
            size_t run_index = string_set_add(arena, &ids, id.string);
            if (run_index == plan->run_count)
                plan->runs[plan->run_count++] = (PlannedRun){.id = id, .key_values = key_values};
            else if (!validate_duplicate(expansion, template->grid_line, plan->runs[run_index].key_values,
                                         key_values, error))
                return false;
            if (run_indices)
                run_indices[seed_index] = run_index;
            else
                plan->runs[run_index].is_required = true;
        }
    }
    return true;
}
