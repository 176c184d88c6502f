#include "archive/writer.h"
#include "base/strings.h"
#include "cli/command.h"
#include "cli/log.h"
#include "cli/signals.h"
#include "query/filter.h"

#include <stdint.h>
#include <stdio.h>

static int is_dry_run;

static const struct poptOption option_table[] = {
    FLAG_OPTION("dry-run", &is_dry_run, "list the matching runs, and remove nothing"),
    POPT_TABLEEND,
};

static bool select_runs(Arena *arena, const Arguments *arguments, Summary summary, Selection *selection,
                        Error *error) {
    return filter_match_runs(arena, summary, arguments->items + 1, arguments->count - 1, selection, error);
}

static void print_runs(Selection selection) {
    for (size_t i = 0; i < selection.count; i++) {
        const SummaryRow *row = selection.rows[i];
        printf("%s  %s  %s  seed %s  %s\n", row->id, row_get_system_label(row), row->key_values[KEY_MODEL],
               row->key_values[KEY_SEED], run_status_names[row->status]);
    }
}

static int remove_runs(Arena *arena, const Arguments *arguments, Error *error) {
    const char *path = arguments->items[0];
    TaskControl control = signals_install_handlers();
    ArchiveWriter *writer = writer_open(arena, path, &control, error);
    if (!writer)
        return (int)error->kind;
    Summary summary = archive_get_summary(writer_get_archive(writer));
    Selection selection;
    bool ok = select_runs(arena, arguments, summary, &selection, error) &&
              (!selection.count || writer_remove_runs(writer, selection.rows, selection.count, error));
    writer_close(writer);
    if (ok) {
        log_message("removed %zu run%s; %s has %zu left", selection.count,
                    string_get_plural_suffix(selection.count), path, summary.count - selection.count);
    } else if (*control.stop) {
        error_set_failure(error, "stopped; no run was removed");
        return STATUS_STOPPED;
    }
    return command_get_exit_status(ok, error);
}

static int remove_execute(Arena *arena, const Arguments *arguments, Error *error) {
    if (arguments->count < 2)
        return command_get_exit_status(
            error_set_input(error, "remove needs a filter, such as model=QPx3 or status=failed"), error);
    // Reading comes first, because a writer would create an archive that does not exist.
    Summary summary;
    if (!summary_read(arena, arguments->items[0], &summary, error))
        return (int)error->kind;
    if (!is_dry_run)
        return remove_runs(arena, arguments, error);
    if (summary.warning)
        log_message("%s", summary.warning);
    Selection selection;
    if (!select_runs(arena, arguments, summary, &selection, error))
        return (int)error->kind;
    print_runs(selection);
    log_message("would remove %zu of %zu run%s", selection.count, summary.count,
                string_get_plural_suffix(summary.count));
    return 0;
}

const Command remove_command = {
    .name = "remove",
    .usage = "ARCHIVE KEY=VALUE... [--dry-run]",
    .summary = "Remove the matching runs from an archive, and free their space",
    .examples = "  symsweep remove results.h5 model=QPx3 seed=5..9 --dry-run\n"
                "  symsweep remove results.h5 status=failed\n",
    .options = option_table,
    .min_argument_count = 1,
    .max_argument_count = SIZE_MAX,
    .execute = remove_execute,
};
