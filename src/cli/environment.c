#include "cli/environment.h"

#include "backends/backend.h"
#include "base/strings.h"
#include "io/files.h"

#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

// The block sizes of OpenBLAS's older kernels depend on the cache size, so the baseline uses Nehalem's.
static const char *const openblas_core_names[BACKEND_COUNT] = {
    [BACKEND_GENERIC] = "Nehalem", [BACKEND_AVX2] = "Haswell", [BACKEND_AVX512] = "SkylakeX"};
// libm's functions round differently with fused multiply-add, which a baseline processor may lack.
static constexpr char NO_FMA_TUNABLE[] = "glibc.cpu.hwcaps=-FMA,-FMA4";

static const char *get_variable(const char *name) {
    const char *value = getenv(name);
    return value ? value : "";
}

bool environment_apply_instruction_set(Arena *arena, const char **argv, Error *error) {
#ifndef __x86_64__
    return true; // The kernel names are those of x86-64.
#endif
    // An invalid selection is reported by the command.
    if (!*get_variable("SYMSWEEP_ISA") || !backend_validate_selection(&(Error){}))
        return true;
    Backend backend = backend_get_selected();
    const char *tunables = get_variable("GLIBC_TUNABLES");
    bool needs_tunable = backend == BACKEND_GENERIC && !strstr(tunables, NO_FMA_TUNABLE);
    if (!needs_tunable && string_equals(get_variable("OPENBLAS_CORETYPE"), openblas_core_names[backend]))
        return true;
    tunables = arena_printf(arena, "%s%s%s", tunables, *tunables ? ":" : "", NO_FMA_TUNABLE);
    // Unlike /proc/self/exe, this path keeps the name of the process.
    const char *program_path = (const char *)getauxval(AT_EXECFN); // NOLINT(performance-no-int-to-ptr)
    if (setenv("OPENBLAS_CORETYPE", openblas_core_names[backend], true) == 0 &&
        (!needs_tunable || setenv("GLIBC_TUNABLES", tunables, true) == 0))
        execv(program_path, (char *const *)argv);
    return error_set_file(error, "apply SYMSWEEP_ISA by executing", program_path);
}
