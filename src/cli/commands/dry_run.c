#include "cli/commands/dry_run.h"

#include "base/strings.h"
#include "cli/command.h"
#include "cli/log.h"
#include "cli/output/quantity.h"
#include "io/files.h"
#include "run/run.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

// Returns true for the keys that identify a run, and for those that vary within `plan`.
static bool should_print_key(const Plan *plan, Key key) {
    if (key == KEY_SYSTEM || key == KEY_HAMILTONIAN || key == KEY_DATA || key == KEY_MODEL || key == KEY_SEED)
        return true;
    for (size_t i = 1; key != KEY_NAME && i < plan->run_count; i++)
        if (!string_equals(plan->runs[i].key_values[key], plan->runs[0].key_values[key]))
            return true;
    return false;
}

static void print_assignments(Arena *arena, const Plan *plan, const Schedule *schedule) {
    bool is_printed[KEY_FIRST_DERIVED];
    for (Key key = 0; key < KEY_FIRST_DERIVED; key++)
        is_printed[key] = should_print_key(plan, key);
    for (const Assignment *assignment = schedule->assignments;
         assignment < schedule->assignments + schedule->assignment_count; assignment++) {
        fputs(assignment->run->id.string, stdout);
        for (Key key = 0; key < KEY_FIRST_DERIVED; key++)
            if (is_printed[key] && *assignment->run->key_values[key])
                printf(" %s=%s", key_table[key].name, shell_quote(arena, assignment->run->key_values[key]));
        if (*assignment->run->key_values[KEY_ROUND])
            printf(" (round %s)", assignment->run->key_values[KEY_ROUND]);
        puts(assignment->work == WORK_TRAIN ? "" : " (no training)");
    }
}

static void print_estimates(const Schedule *schedule) {
    double total_seconds = 0, max_seconds = 0;
    for (size_t i = 0; i < schedule->assignment_count; i++) {
        total_seconds += schedule->assignments[i].estimated_seconds;
        max_seconds = fmax(max_seconds, schedule->assignments[i].estimated_seconds);
    }
    printf("%zu run%s: %zu done before, %zu to do\n", schedule->planned_count,
           string_get_plural_suffix(schedule->planned_count),
           schedule->planned_count - schedule->assignment_count, schedule->assignment_count);
    if (!schedule->assignment_count)
        return;
    printf("time:    about %.*f core-hours; the longest run about %s\n", total_seconds < 36 ? 4 : 2,
           total_seconds / 3600, quantity_format_duration(max_seconds).string);
    printf("memory:  about %s a rank\n", quantity_format_bytes(schedule->memory_bytes).string);
    printf("archive: about %s more\n", quantity_format_bytes(schedule->added_bytes).string);
}

bool dry_run_print(Arena *arena, const Plan *plan, Strategy *strategy, const char *path, Error *error) {
    if (path && !path_resolve(arena, path))
        return error_set_input(error, "cannot write %s: %s", path, strerror(errno));
    bool has_archive = path && access(path, F_OK) == 0;
    Archive *archive = has_archive ? archive_open(arena, path, error) : nullptr;
    if (archive && archive_get_summary(archive).warning)
        log_message("%s", archive_get_summary(archive).warning);
    Schedule schedule;
    bool ok = (archive || !has_archive) && schedule_create(arena, plan, strategy, archive, &schedule, error);
    archive_close(archive);
    if (!ok)
        return false;
    fputs(plan->axes_description, stderr);
    print_assignments(arena, plan, &schedule);
    print_estimates(&schedule);
    double search_flops = strategy_estimate_search_flops(strategy);
    if (search_flops > 0 && schedule.assignment_count)
        printf("search:  later rounds depend on these results; all rounds take up to about %s on one core\n",
               quantity_format_duration(search_flops / RUN_FLOPS_PER_SECOND).string);
    return true;
}
