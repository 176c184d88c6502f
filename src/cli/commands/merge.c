#include "archive/merge.h"
#include "base/strings.h"
#include "cli/command.h"
#include "cli/log.h"
#include "cli/signals.h"

#include <stdint.h>

static char *output_path;

static const struct poptOption option_table[] = {
    {.longName = "output",
     .shortName = 'o',
     .argInfo = POPT_ARG_STRING,
     .arg = (void *)&output_path,
     .descrip = "the archive to create or extend",
     .argDescrip = "ARCHIVE.h5"},
    POPT_TABLEEND,
};

static int merge_execute(Arena *arena, const Arguments *arguments, Error *error) {
    if (!output_path)
        return command_get_exit_status(
            error_set_input(error, "merge needs an archive to write: -o ARCHIVE.h5"), error);
    TaskControl control = signals_install_handlers();
    MergeReport report;
    if (!archive_merge(arena, arguments->items, arguments->count, output_path, &control, &report, error)) {
        if (!*control.stop)
            return (int)error->kind;
        error_set_failure(error, "stopped; run the same command again to resume");
        return STATUS_STOPPED;
    }
    log_message("%s has %zu run%s, %zu of them new", output_path, report.run_count,
                string_get_plural_suffix(report.run_count), report.added_count);
    if (report.differing_count)
        log_message("%zu of the copies differed", report.differing_count);
    if (report.waiting_count)
        log_message("the merged sweeps have %zu run%s still to do", report.waiting_count,
                    string_get_plural_suffix(report.waiting_count));
    return 0;
}

const Command merge_command = {
    .name = "merge",
    .usage = "ARCHIVE... -o ARCHIVE.h5",
    .summary = "Combine archives, or compact a stopped sweep's journal into its archive",
    .examples = "  symsweep merge part-*.h5 -o results.h5\n"
                "  symsweep merge results.h5 -o results.h5\n",
    .options = option_table,
    .min_argument_count = 1,
    .max_argument_count = SIZE_MAX,
    .execute = merge_execute,
};
