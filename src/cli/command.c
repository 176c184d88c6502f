#include "cli/command.h"

#include "archive/publishing.h"
#include "backends/backend.h"
#include "base/name_table.h"
#include "base/strings.h"
#include "io/hdf_library.h"
#include "mpi/launcher.h"

#include <stdio.h>
#include <string.h>

static constexpr int OPTION_HELP = 1;
static constexpr size_t MAX_OPTION_COUNT = 32;

const char *shell_quote(Arena *arena, const char *argument) {
    static const char safe_characters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";
    if (*argument && !argument[strspn(argument, safe_characters)])
        return argument;
    char *quoted = ARENA_NEW(arena, char, 4 * strlen(argument) + 3), *end = quoted;
    *end++ = '\'';
    for (; *argument; argument++) {
        if (*argument == '\'')
            end = stpcpy(end, "'\\'");
        *end++ = *argument;
    }
    *end = '\'';
    return quoted;
}

static const char *format_command_line(Arena *arena, int argc, const char **argv) {
    const char **quoted = ARENA_NEW(arena, const char *, (size_t)argc);
    for (int i = 0; i < argc; i++)
        quoted[i] = shell_quote(arena, publishing_shorten_argument(arena, argv[i]));
    return string_join(arena, quoted, (size_t)argc, " ");
}

static bool report_option_error(const Command *command, poptContext context, int popt_status, Error *error) {
    const char *option_name = poptBadOption(context, POPT_BADOPTION_NOALIAS);
    if (popt_status != POPT_ERROR_BADOPT)
        return error_set_input(error, "%s: %s", option_name, poptStrerror(popt_status));
    const char *names[MAX_OPTION_COUNT] = {"help"};
    size_t count = 1;
    for (const struct poptOption *option = command->options; option && option->longName; option++)
        names[count++] = option->longName;
    NameTable name_table = {.rows = names, .count = count, .stride = sizeof *names};
    if (name_table_lookup(name_table, option_name + strspn(option_name, "-"), "option", error) >= 0)
        error_set_input(error, "unknown option '%s'; options are in lower case, after two dashes",
                        option_name);
    return false;
}

// Returns true if the command should be executed. After --help it returns false and leaves `error` empty.
static bool parse_arguments(const Command *command, Arena *arena, poptContext context, Arguments *arguments,
                            Error *error) {
    const char *usage = arena_printf(arena, "symsweep %s %s", command->name, command->usage);
    int popt_status = poptGetNextOpt(context);
    if (popt_status == OPTION_HELP) {
        if (launcher_is_worker_rank())
            return false;
        poptSetOtherOptionHelp(context, arena_printf(arena, "%s\n\n%s.\n", usage, command->summary));
        poptPrintHelp(context, stdout, 0);
        printf("\nExamples:\n%s", command->examples);
        return false;
    }
    if (popt_status < -1)
        return report_option_error(command, context, popt_status, error);
    poptGetArg(context); // This skips the command's name.
    const char **positional = nullptr;
    for (const char *argument = poptGetArg(context); argument; argument = poptGetArg(context))
        *ARENA_PUSH(arena, positional, arguments->count) = arena_printf(arena, "%s", argument);
    arguments->items = positional;
    if (arguments->count < command->min_argument_count || arguments->count > command->max_argument_count)
        return error_set_input(error, "too %s arguments; usage: %s",
                               arguments->count < command->min_argument_count ? "few" : "many", usage);
    // The ranks of a parallel command validate the back end together, later.
    return command->is_parallel || backend_validate_selection(error);
}

int command_main(const Command *command, Arena *arena, int argc, const char **argv, Error *error) {
    hdf_initialise_library();
    static const struct poptOption empty_table[] = {POPT_TABLEEND};
    const struct poptOption options[] = {
        {.argInfo = POPT_ARG_INCLUDE_TABLE,
         .arg = (void *)(command->options ? command->options : empty_table)},
        {.longName = "help", .shortName = 'h', .val = OPTION_HELP, .descrip = "show this help"},
        POPT_TABLEEND,
    };
    Arguments arguments = {.program = argv[0], .command_line = format_command_line(arena, argc, argv)};
    poptContext context = poptGetContext(nullptr, argc - 1, argv + 1, options, POPT_CONTEXT_KEEP_FIRST);
    bool should_execute = parse_arguments(command, arena, context, &arguments, error);
    poptFreeContext(context);
    if (launcher_is_worker_rank() && !(should_execute && command->is_parallel)) {
        // On a non-zero exit status the launcher would kill the first rank before it printed the error.
        *error = (Error){};
        return 0;
    }
    return should_execute ? command->execute(arena, &arguments, error) : (int)error->kind;
}
