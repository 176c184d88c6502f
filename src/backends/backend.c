#include "backends/backend.h"

#include "base/name_table.h"

#include <stdlib.h>

const char *const backend_names[BACKEND_COUNT] = {"baseline", "avx2", "avx512"};

bool backend_is_available(Backend backend) {
#ifndef WITHOUT_AVX2
#ifndef WITHOUT_AVX512
    if (backend == BACKEND_AVX512)
        return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq");
#endif
    if (backend == BACKEND_AVX2)
        return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#endif
    return backend == BACKEND_GENERIC;
}

// On failure, `backend` is the available back end with the widest vectors.
static bool select_backend(Backend *backend, Error *error) {
    *backend = BACKEND_COUNT - 1;
    while (!backend_is_available(*backend))
        --*backend;
    const char *requested = getenv("SYMSWEEP_ISA");
    if (!requested || !*requested)
        return true;
    int index = name_table_lookup(NAME_TABLE(backend_names), requested, "instruction set", error);
    if (index < 0)
        return false;
    if (!backend_is_available((Backend)index))
        return error_set_input(error, "this processor or build does not support the instruction set %s",
                               requested);
    *backend = (Backend)index;
    return true;
}

Backend backend_get_selected() {
    Backend backend = BACKEND_GENERIC;
    select_backend(&backend, &(Error){});
    return backend;
}

bool backend_validate_selection(Error *error) {
    return select_backend(&(Backend){BACKEND_GENERIC}, error) || error_add_context(error, "SYMSWEEP_ISA");
}
