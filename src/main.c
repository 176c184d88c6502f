#include "base/name_table.h"
#include "base/strings.h"
#include "cli/command.h"
#include "cli/commands/version.h"
#include "cli/environment.h"
#include "mpi/launcher.h"
#include "run/blas_threads.h"

#include <errno.h>
#include <malloc.h>
#include <stdio.h>

static const Command *const commands[] = {
    &run_command,   &status_command,  &merge_command, &remove_command,
    &table_command, &predict_command, &list_command,
};

typedef struct {
    Arena arena;
    int argc;
    const char **argv;
    int exit_status;
} Invocation;

static void print_usage(FILE *stream) {
    fputs("Usage: symsweep COMMAND [ARGUMENT...]\n\n"
          "Trains sweeps of neural networks that learn physical dynamics.\n\nCommands:\n",
          stream);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(stream, "  %-8s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\nExample:\n"
          "  mpirun -n 2 symsweep run system=nls:6,nls:10 model=TLx4,QPx4 seed=0..4 -o lattice.h5\n"
          "  symsweep table lattice.h5\n\n"
          "'symsweep COMMAND --help' has options and examples; 'symsweep --version' describes this build.\n",
          stream);
}

static const Command *find_command(const char *name, Error *error) {
    const char *names[COUNT_OF(commands)];
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        names[i] = commands[i]->name;
    int index = name_table_lookup(NAME_TABLE(names), name, "command", error);
    return index < 0 ? nullptr : commands[index];
}

static int dispatch_command(Arena *arena, int argc, const char **argv, Error *error) {
    const char *name = argc > 1 ? argv[1] : "";
    const Command *command = find_command(name, error);
    if (command)
        return command_main(command, arena, argc, argv, error);
    bool is_help_requested =
        string_equals(name, "--help") || string_equals(name, "-h") || string_equals(name, "help");
    bool is_version_requested = string_equals(name, "--version");
    if (argc > 1 && !is_help_requested && !is_version_requested && !launcher_is_worker_rank())
        return ERROR_INPUT;
    *error = (Error){};
    if (launcher_is_worker_rank())
        return 0;
    if (is_version_requested)
        return command_get_exit_status(version_print(error), error);
    print_usage(is_help_requested ? stdout : stderr);
    return is_help_requested ? 0 : ERROR_INPUT;
}

static bool run_invocation(void *context, Error *error) {
    Invocation *invocation = context;
    if (!environment_apply_instruction_set(&invocation->arena, invocation->argv, error))
        return false;
    blas_use_one_thread();
    invocation->exit_status = dispatch_command(&invocation->arena, invocation->argc, invocation->argv, error);
    if (fflush(stdout) != 0 || ferror(stdout))
        return error_set_failure(error, "cannot write the output: %s", strerror(errno));
    return true;
}

// By default malloc returns the memory of each small run to the kernel, and the next run faults it in again.
// These are the largest values to which glibc itself raises the two thresholds.
static void configure_allocator() {
    static constexpr int MMAP_THRESHOLD_BYTES = 32 << 20;
    mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD_BYTES);
    mallopt(M_TRIM_THRESHOLD, 2 * MMAP_THRESHOLD_BYTES);
}

int main(int argc, const char **argv) {
    configure_allocator();
    Invocation invocation = {.argc = argc, .argv = argv};
    Error error = {};
    if (!arena_run_guarded(run_invocation, &invocation, &error))
        invocation.exit_status = ERROR_FAILURE;
    if (invocation.exit_status != 0 && *error.message)
        fprintf(stderr, "symsweep: %s\n", error.message);
    arena_free(&invocation.arena);
    return invocation.exit_status;
}
