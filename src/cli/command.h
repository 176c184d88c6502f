// A command is a file that exports one Command, and an entry in the table of main.c.
#pragma once

#include "base/arena.h"

#include <popt.h>

// These are rows of an option table. `variable` points to a string, or to an int for a flag.
#define STRING_OPTION(name, variable, value_name, description)                                               \
    {.longName = (name),                                                                                     \
     .argInfo = POPT_ARG_STRING,                                                                             \
     .arg = (void *)(variable),                                                                              \
     .descrip = (description),                                                                               \
     .argDescrip = (value_name)}
#define FLAG_OPTION(name, variable, description)                                                             \
    {.longName = (name), .argInfo = POPT_ARG_NONE, .arg = (variable), .descrip = (description)}

typedef struct {
    const char *const *items; // These are the positional arguments after the command's name.
    size_t count;
    const char *program;      // This is argv[0].
    const char *command_line; // This is all of argv, quoted for a shell.
} Arguments;

typedef struct {
    const char *name;
    const char *usage; // The usage line shows this after `name`.
    const char *summary;
    const char *examples; // Each line is indented.
    // The options point to the command's static variables. This may be null; --help is always added.
    const struct poptOption *options;
    size_t min_argument_count, max_argument_count;
    // If this is true, every rank executes the command. Otherwise, and for an invalid option, only a
    // launcher's first rank prints anything.
    bool is_parallel;
    // Runs under arena_run_guarded and returns the exit status. The caller prints any message in `error`.
    int (*execute)(Arena *arena, const Arguments *arguments, Error *error);
} Command;

// Returns the exit status of an operation that returned `ok` and, if that is false, filled `error`.
static inline int command_get_exit_status(bool ok, const Error *error) {
    return ok ? 0 : (int)error->kind;
}

// Returns `argument` in a form that a POSIX shell parses as that one argument.
const char *shell_quote(Arena *arena, const char *argument);

// Parses the options, handles --help, executes `command` and returns the exit status. argv[1] is its name.
[[nodiscard]] int command_main(const Command *command, Arena *arena, int argc, const char **argv,
                               Error *error);

extern const Command run_command, status_command, merge_command, remove_command;
extern const Command table_command, predict_command, list_command;
