#include "data/angles.h"

#include "base/number.h"
#include "base/statistics.h"
#include "expr/lowering.h"

#include <ctype.h>
#include <strings.h>

static constexpr double DEGREE_PERIOD = 360;
// Rounding, or noise that was added after wrapping, can widen the range by this factor.
static constexpr double RANGE_TOLERANCE = 1.05;
// Detection requires every change over a step to be below this fraction of the period, once it is unwrapped.
static constexpr double MAX_CHANGE_FRACTION = 0.35;

static bool parse_angle(char *token, int position_count, double *periods, Error *error) {
    double period = RADIAN_PERIOD;
    char *colon = strchr(token, ':');
    if (colon) {
        if (!number_parse(colon + 1, &period) || period <= 0)
            return error_set_input(error, "angles: the period in '%.40s' is not a positive number", token);
        *colon = '\0';
    }
    *token = (char)tolower((unsigned char)*token);
    int index = *token == 'q' ? coordinate_parse_index(token) : -1;
    if (index < 0 || index > position_count || (index == 0 && position_count != 1))
        return error_set_input(error,
                               "angles: '%.40s' is not one of the data's %d positions; write a list such as "
                               "'q1 q2:360', or none",
                               token, position_count);
    periods[index ? index - 1 : 0] = period;
    return true;
}

bool angles_parse(const char *string, int position_count, double *periods, Error *error) {
    Arena scratch = {};
    StringList tokens = string_split(&scratch, strcasecmp(string, "none") == 0 ? "" : string, " \t,;");
    bool ok = true;
    for (size_t i = 0; ok && i < tokens.count; i++)
        ok = !*tokens.items[i] ||
             parse_angle(arena_printf(&scratch, "%s", tokens.items[i]), position_count, periods, error);
    arena_free(&scratch);
    return ok || error_set_key(error, "angles");
}

const char *angles_format(Arena *arena, const double *periods, int position_count) {
    StringList tokens = {};
    for (int i = 0; i < position_count; i++)
        if (periods[i] != 0)
            *ARENA_PUSH(arena, tokens.items, tokens.count) =
                periods[i] == RADIAN_PERIOD
                    ? arena_printf(arena, "q%d", i + 1)
                    : arena_printf(arena, "q%d:%s", i + 1, number_format(periods[i]).string);
    return string_join(arena, tokens.items, tokens.count, " ");
}

// The changes of one coordinate over the pairs. A jump is a change of more than half the period.
typedef struct {
    bool fits_period; // The range of the values is at most the period.
    size_t pair_count, jump_count;
    double max_jump_change, max_other_change; // These are taken modulo the period.
} ChangeInfo;

static ChangeInfo measure_changes(const Trajectories *trajectories, const GapInfo *gaps, int coordinate,
                                  double period) {
    const double *values = trajectories->states + coordinate;
    size_t stride = trajectories->dimension;
    double min_value = *values, max_value = *values;
    ChangeInfo info = {};
    for (size_t row = 0; row < trajectories->row_count; row++) {
        min_value = fmin(min_value, values[row * stride]);
        max_value = fmax(max_value, values[row * stride]);
        if (gaps->steps[row] == 0)
            continue;
        double change = fabs(values[(row + 1) * stride] - values[row * stride]);
        info.pair_count++;
        if (change > period / 2) {
            info.jump_count++;
            info.max_jump_change = fmax(info.max_jump_change, fabs(change - period));
        } else {
            info.max_other_change = fmax(info.max_other_change, change);
        }
    }
    info.fits_period = max_value - min_value <= RANGE_TOLERANCE * period;
    return info;
}

// A coordinate is wrapped if its jumps are a minority, and look like its other changes modulo the period.
static double detect_period(const Trajectories *trajectories, const GapInfo *gaps, int coordinate) {
    for (int i = 0; i < 2; i++) {
        double period = i == 0 ? RADIAN_PERIOD : DEGREE_PERIOD;
        ChangeInfo info = measure_changes(trajectories, gaps, coordinate, period);
        if (info.fits_period && info.jump_count > 0 && 2 * info.jump_count < info.pair_count &&
            info.max_jump_change <= 2 * info.max_other_change &&
            fmax(info.max_jump_change, info.max_other_change) < MAX_CHANGE_FRACTION * period)
            return period;
    }
    return 0;
}

// Returns the middle of the widest interval on the circle that contains none of `angles`, which it reorders.
static double find_branch_cut(double *angles, size_t count, double period) {
    for (size_t i = 0; i < count; i++)
        angles[i] -= period * floor(angles[i] / period);
    statistics_sort_values(angles, count);
    double max_width = angles[0] + period - angles[count - 1], cut = angles[0] - max_width / 2;
    for (size_t i = 1; i < count; i++) {
        if (angles[i] - angles[i - 1] > max_width) {
            max_width = angles[i] - angles[i - 1];
            cut = angles[i] - max_width / 2;
        }
    }
    return cut;
}

// Makes each trajectory continuous, and shifts it by whole periods so that the trajectories' means are as
// close together as possible. The first row keeps its value. Returns the number of jumps.
static size_t unwrap_coordinate(Trajectories *trajectories, int coordinate, double period) {
    Arena scratch = {};
    double *values = trajectories->states + coordinate,
           *means = ARENA_NEW(&scratch, double, trajectories->row_count);
    size_t stride = trajectories->dimension, trajectory_count = 0, jump_count = 0;
    for (size_t first = 0, last = 0; first < trajectories->row_count; first = last + 1) {
        last = trajectories_get_last_row(trajectories, first);
        double turns = 0, sum = values[first * stride];
        for (size_t row = first + 1; row <= last; row++) {
            double previous_turns = turns;
            turns = round((values[(row - 1) * stride] - values[row * stride]) / period);
            jump_count += turns != previous_turns;
            values[row * stride] += turns * period;
            sum += values[row * stride];
        }
        means[trajectory_count++] = sum / (double)(last + 1 - first);
    }
    double cut = find_branch_cut(arena_copy(&scratch, means, trajectory_count, sizeof *means),
                                 trajectory_count, period);
    for (size_t row = 0, k = 0; row < trajectories->row_count; k += trajectories->steps[row++] == 0)
        values[row * stride] +=
            period * (floor((means[0] - cut) / period) - floor((means[k] - cut) / period));
    arena_free(&scratch);
    return jump_count;
}

bool angles_unwrap(Trajectories *trajectories, const GapInfo *gaps, const char *angles, int position_count,
                   double *periods, size_t *wrap_count, Error *error) {
    bool is_specified = angles && *angles;
    if (is_specified && !angles_parse(angles, position_count, periods, error))
        return false;
    for (int i = 0; i < position_count; i++) {
        if (!is_specified)
            periods[i] = detect_period(trajectories, gaps, i);
        if (periods[i] == 0)
            continue;
        ChangeInfo info = measure_changes(trajectories, gaps, i, periods[i]);
        if (info.jump_count > 0 && !info.fits_period) {
            error_set_input(
                error,
                "angles: q%d spans more than its period %g, and changes by over half of it in %zu "
                "steps; for degrees write q%d:360",
                i + 1, periods[i], info.jump_count, i + 1);
            return error_set_key(error, "angles");
        }
        if (info.jump_count > 0)
            *wrap_count += unwrap_coordinate(trajectories, i, periods[i]);
    }
    return true;
}
