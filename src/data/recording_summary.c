#include "data/recording_summary.h"

#include "data/angles.h"

static const char *format_size(Arena *arena, const Recording *recording) {
    const char *dimension = recording->dimension % 2
                                ? arena_printf(arena, "dimension %d", recording->dimension)
                                : arena_printf(arena, "n = %d", recording->dimension / 2);
    size_t trajectory_count = recording->report.trajectory_count;
    return arena_printf(arena, "%s, %zu %s, %zu rows", dimension, trajectory_count,
                        trajectory_count == 1 ? "trajectory" : "trajectories", recording->report.row_count);
}

static const char *format_step(Arena *arena, const Recording *recording) {
    if (!recording->is_uniform)
        return arena_printf(arena, "step: uneven, mean %.6g, maximum %.6g", recording->step,
                            recording->max_step);
    if (recording->report.clock_resolution > 0)
        return arena_printf(arena, "step: %.6g, fitted to a clock that is rounded to %.1g", recording->step,
                            recording->report.clock_resolution);
    return arena_printf(arena, "step: %.6g", recording->step);
}

static void add_line(Arena *arena, StringList *lines, const char *line) {
    *ARENA_PUSH(arena, lines->items, lines->count) = line;
}

static void add_count(Arena *arena, StringList *lines, const char *label, size_t count, const char *noun,
                      const char *suffix) {
    if (count)
        add_line(arena, lines,
                 arena_printf(arena, "%s: %zu %s%s%s", label, count, noun, string_get_plural_suffix(count),
                              suffix));
}

static void add_angles(Arena *arena, StringList *lines, const Recording *recording) {
    StringList angles = {};
    for (int i = 0; i < recording_get_position_count(recording); i++)
        if (recording->periods[i] != 0)
            add_line(arena, &angles,
                     recording->periods[i] == RADIAN_PERIOD
                         ? arena_printf(arena, "q%d with period 2\u03c0", i + 1)
                         : arena_printf(arena, "q%d with period %g", i + 1, recording->periods[i]));
    size_t wrap_count = recording->report.wrap_count;
    if (angles.count)
        add_line(arena, lines,
                 arena_printf(arena, "angles: %s; %zu jump%s unwrapped",
                              string_join(arena, angles.items, angles.count, ", "), wrap_count,
                              string_get_plural_suffix(wrap_count)));
}

const char *recording_format_summary(Arena *arena, const char *path, const Recording *recording,
                                     StringList reader_lines) {
    const RecordingReport *report = &recording->report;
    StringList lines = {};
    add_line(arena, &lines, arena_printf(arena, "%s: %s", path, format_size(arena, recording)));
    for (size_t i = 0; i < reader_lines.count; i++)
        add_line(arena, &lines, reader_lines.items[i]);
    add_count(arena, &lines, "skipped", report->missing_row_count, "row", " with missing values");
    add_count(arena, &lines, "skipped", report->duplicate_row_count, "duplicate row", "");
    add_line(arena, &lines, format_step(arena, recording));
    add_count(arena, &lines, "skipped", report->gap_count, "gap", " in time");
    add_angles(arena, &lines, recording);
    if (recording->is_positions_only)
        add_line(arena, &lines, "positions only: p is dq/dt, from a parabola through five rows");
    add_count(arena, &lines, "skipped", report->shared_pair_count, "held-out pair",
              " with a state that occurs in another set");
    add_line(arena, &lines,
             arena_printf(arena, "split: %zu training pairs, %zu validation pairs, %zu test pairs",
                          recording->train_pair_count, recording->validation_pair_count,
                          recording->test_pair_count));
    return arena_printf(arena, "%s\n", string_join(arena, lines.items, lines.count, "\n  "));
}
