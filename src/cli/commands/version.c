#include "cli/commands/version.h"

#include "backends/backend.h"
#include "base/build_info.h"
#include "io/hdf_library.h"
#include "mpi/communicator.h"
#include "plan/yaml_loader.h"

#include <cblas.h>
#include <lapacke.h>
#include <stdio.h>

bool version_print(Error *error) {
    if (!backend_validate_selection(error))
        return false;
    printf("symsweep %s (commit %s)\n", build_version, build_commit);
    printf("instruction set: %s (available:", backend_names[backend_get_selected()]);
    for (Backend backend = 0; backend < BACKEND_COUNT; backend++)
        if (backend_is_available(backend))
            printf(" %s", backend_names[backend]);
    puts(")");
    Arena arena = {};
    lapack_int major = 0, minor = 0, patch = 0;
    LAPACKE_ilaver(&major, &minor, &patch);
    printf("%s\n%s\n%s\nLAPACK %d.%d.%d\n%s\n", communicator_format_version(&arena),
           hdf_format_version(&arena), openblas_get_config(), major, minor, patch,
           yaml_loader_format_version(&arena));
    arena_free(&arena);
    return true;
}
