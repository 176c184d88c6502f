#include "plan/distributions.h"

#include "base/number.h"
#include "base/strings.h"
#include "plan/sobol.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

// Values are rounded, so that they are readable and a run's id does not depend on the last bit of exp.
static constexpr int SIGNIFICANT_DIGITS = 6;
static constexpr int MAX_SIGNIFICANT_DIGITS = 17;

typedef enum { DISTRIBUTION_LOGUNIFORM, DISTRIBUTION_UNIFORM, DISTRIBUTION_RANDINT } DistributionKind;
static const char *const distribution_names[] = {"loguniform", "uniform", "randint"};

typedef struct {
    DistributionKind kind;
    double low, high;
    const char *end; // The character after the closing parenthesis.
} Distribution;

// Returns the start of the first distribution in `string`, or null.
static const char *find_distribution(const char *string, DistributionKind *kind) {
    for (; *string; string++) {
        for (*kind = 0; *kind < COUNT_OF(distribution_names); (*kind)++) {
            size_t length = strlen(distribution_names[*kind]);
            if (strncasecmp(string, distribution_names[*kind], length) == 0 && string[length] == '(')
                return string;
        }
    }
    return nullptr;
}

bool axis_has_distribution(const Axis *axis) {
    if (axis->key == KEY_DATA || key_table[axis->key].is_single)
        return false;
    for (size_t i = 0; i < axis->count; i++)
        if (find_distribution(axis->items[i].string, &(DistributionKind){}))
            return true;
    return false;
}

bool distributions_count_trials(const Grid *grid, size_t *trial_count, Error *error) {
    *trial_count = 0;
    const Axis *axis = grid->axes;
    while (axis < grid->axes + grid->axis_count && !axis_has_distribution(axis))
        axis++;
    if (axis == grid->axes + grid->axis_count)
        return true;
    const Axis *trials_axis = grid_find_axis(grid, KEY_TRIALS, "");
    if (!trials_axis) {
        error_set_input(error, "a distribution needs the number of points to draw, such as trials=16");
        return axis_add_error_location(axis, axis->line, error);
    }
    Arena scratch = {};
    Axis canonical = *trials_axis;
    bool ok = axis_canonicalise(&scratch, &canonical, error);
    *trial_count = ok ? strtoull(canonical.items[0].string, nullptr, 10) : 0;
    arena_free(&scratch);
    return ok;
}

// `distribution->kind` is set on entry.
static bool parse_distribution(Arena *arena, const char *start, Distribution *distribution, Error *error) {
    const char *name = distribution_names[distribution->kind], *arguments = start + strlen(name) + 1;
    size_t length = strcspn(arguments, ")");
    StringList bounds = string_split(arena, string_trim(arena, arguments, length), ",");
    if (!arguments[length] || bounds.count != 2 || !number_parse(bounds.items[0], &distribution->low) ||
        !number_parse(bounds.items[1], &distribution->high))
        return error_set_input(
            error, "'%.64s' is not %s(a,b) with two numbers; in a YAML list, put it in quotes", start, name);
    distribution->end = arguments + length + 1;
    double low = distribution->low, high = distribution->high;
    const char *cause = nullptr;
    if (low > high)
        cause = "the first bound exceeds the second";
    else if (!isfinite(high - low))
        cause = "the difference of the bounds is not finite";
    else if (distribution->kind == DISTRIBUTION_LOGUNIFORM && low <= 0)
        cause = "the bounds must be greater than 0; they are values, not exponents, as in "
                "loguniform(1e-4,1e-1)";
    else if (distribution->kind == DISTRIBUTION_RANDINT && (low != trunc(low) || high != trunc(high)))
        cause = "the bounds must be integers";
    return !cause ||
           error_set_input(error, "%s(%.32s,%.32s): %s", name, bounds.items[0], bounds.items[1], cause);
}

// Returns the value at the quantile `fraction`.
static double compute_quantile(const Distribution *distribution, double fraction, bool is_integer) {
    double low = distribution->low, high = distribution->high;
    if (distribution->kind == DISTRIBUTION_RANDINT)
        return low + floor(fraction * (high - low + 1));
    double value = distribution->kind == DISTRIBUTION_UNIFORM
                       ? low + fraction * (high - low)
                       : exp(log(low) + fraction * (log(high) - log(low)));
    if (is_integer)
        return fmin(fmax(round(value), ceil(low)), floor(high));
    // A narrow interval needs more digits to separate its points.
    double extra_digits = fmax(floor(log10(fmax(fabs(low), fabs(high)) / (high - low))), 0);
    NumberString rounded;
    snprintf(rounded.string, sizeof rounded.string, "%.*g",
             (int)fmin(SIGNIFICANT_DIGITS + extra_digits, MAX_SIGNIFICANT_DIGITS), value);
    return fmin(fmax(strtod(rounded.string, nullptr), low), high);
}

// Replaces the distributions of `*string`, which take consecutive Sobol dimensions from `*dimension`.
static bool sample_string(Arena *arena, Key key, size_t trial_index, int *dimension, const char **string,
                          Error *error) {
    bool is_integer =
        key_table[key].type == KEY_TYPE_INTEGER || key == KEY_MODEL || key == KEY_HIDDEN || key == KEY_SYSTEM;
    const char *sampled = "", *rest = *string;
    Distribution distribution = {};
    for (const char *start; (start = find_distribution(rest, &distribution.kind)); rest = distribution.end) {
        if (!parse_distribution(arena, start, &distribution, error))
            return false;
        if (*dimension == MAX_SOBOL_DIMENSIONS)
            return error_set_input(error, "the grid exceeds the limit of %d distributions",
                                   MAX_SOBOL_DIMENSIONS);
        double fraction = sobol_compute_coordinate((uint32_t)trial_index, (*dimension)++);
        double value = compute_quantile(&distribution, fraction, is_integer);
        bool needs_parentheses = value < 0 && key_is_expression(key);
        sampled = arena_printf(arena, "%s%.*s%s%s%s", sampled, (int)(start - rest), rest,
                               needs_parentheses ? "(" : "", number_format(value).string,
                               needs_parentheses ? ")" : "");
    }
    *string = arena_printf(arena, "%s%s", sampled, rest);
    return true;
}

// The values of one axis are alternatives, so they share their dimensions, which start at `*dimension`.
static bool sample_axis(Arena *arena, Axis *axis, size_t trial_index, int *dimension, Error *error) {
    if (!axis_expand_braces(arena, axis, error))
        return false;
    int first_dimension = *dimension;
    for (AxisValue *item = axis->items; item < axis->items + axis->count; item++) {
        int end_dimension = key_table[axis->key].separator ? *dimension : first_dimension;
        if (!sample_string(arena, axis->key, trial_index, &end_dimension, &item->string, error))
            return axis_add_error_location(axis, item->line, error);
        *dimension = end_dimension > *dimension ? end_dimension : *dimension;
    }
    return axis_canonicalise(arena, axis, error);
}

bool distributions_sample_grid(Arena *arena, const Grid *grid, size_t trial_index, Grid *trial,
                               Error *error) {
    *trial = *grid;
    trial->axes = arena_copy(arena, grid->axes, grid->axis_count, sizeof *grid->axes);
    int dimension = 0;
    for (Axis *axis = trial->axes; axis < trial->axes + trial->axis_count; axis++)
        if (axis_has_distribution(axis) && !sample_axis(arena, axis, trial_index, &dimension, error))
            return false;
    return true;
}
