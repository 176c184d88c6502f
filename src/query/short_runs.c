#include "query/short_runs.h"

#include "base/string_set.h"
#include "settings/ids.h"

#include <math.h>

void selection_remove_short_runs(Selection *selection) {
    size_t original_count = selection->count;
    selection->count = 0;
    for (size_t i = 0; i < original_count; i++)
        if (!row_is_short_run(selection->rows[i]))
            selection->rows[selection->count++] = selection->rows[i];
}

// A full run is longer than any short one.
static double get_round(const SummaryRow *row) {
    return row_is_short_run(row) ? key_values_get_number(row->key_values, KEY_ROUND) : INFINITY;
}

Selection selection_find_stopped_runs(Arena *arena, Summary summary, Selection selection) {
    StringSet candidates = {};
    for (size_t i = 0; i < selection.count; i++)
        if (row_is_short_run(selection.rows[i]))
            string_set_add(arena, &candidates, selection.rows[i]->key_values[KEY_CANDIDATE]);
    double *last_rounds = ARENA_NEW(arena, double, candidates.count + 1); // The last is for all other runs.
    for (const SummaryRow *row = summary.rows; candidates.count && row < summary.rows + summary.count;
         row++) {
        size_t index =
            string_set_find(&candidates, row_is_short_run(row) ? row->key_values[KEY_CANDIDATE]
                                                               : id_compute_setting(row->key_values).string);
        last_rounds[index] = fmax(last_rounds[index], get_round(row));
    }
    Selection stopped = {};
    for (size_t i = 0; i < selection.count; i++) {
        const SummaryRow *row = selection.rows[i];
        if (row_is_short_run(row) &&
            get_round(row) == last_rounds[string_set_find(&candidates, row->key_values[KEY_CANDIDATE])])
            *ARENA_PUSH(arena, stopped.rows, stopped.count) = row;
    }
    return stopped;
}
