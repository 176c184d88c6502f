#include "mpi/launcher.h"

#include "base/strings.h"

#include <stdlib.h>

// Returns null unless mpirun started this process.
static const char *find_world_size() {
    return getenv("OMPI_COMM_WORLD_SIZE");
}

// Returns null unless a launcher with a process management interface, such as srun, started this process.
static const char *find_pmi_rank() {
    const char *rank = getenv("PMIX_RANK");
    return rank ? rank : getenv("PMI_RANK");
}

bool launcher_is_worker_rank() {
    const char *rank = getenv("OMPI_COMM_WORLD_RANK");
    if (!rank)
        rank = find_pmi_rank();
    return rank && !string_equals(rank, "0");
}

bool launcher_needs_mpi() {
    const char *world_size = find_world_size();
    return world_size ? !string_equals(world_size, "1") : find_pmi_rank() != nullptr;
}

bool launcher_is_mpirun() {
    return find_world_size() != nullptr;
}

bool launcher_is_single_node() {
    const char *world_size = find_world_size(), *local_size = getenv("OMPI_COMM_WORLD_LOCAL_SIZE");
    return world_size && local_size && string_equals(world_size, local_size);
}

bool launcher_validate_rank_count(int rank_count, Error *error) {
    // Under mpirun, a Slurm step may be that of its daemons. MPICH's mpirun sets MPI_LOCALNRANKS.
    const char *mpirun_count = getenv("MPI_LOCALNRANKS") ? getenv("PMI_SIZE") : find_world_size();
    const char *started_count = mpirun_count ? mpirun_count : getenv("SLURM_STEP_NUM_TASKS");
    if (!started_count || strtol(started_count, nullptr, 10) <= rank_count)
        return true;
    return error_set_input(error, "%s started %s processes, but MPI connected only %d; %s",
                           mpirun_count ? "mpirun" : "srun", started_count, rank_count,
                           mpirun_count ? "use the mpirun of the MPI library that 'symsweep --version' names"
                                        : "start symsweep with 'srun --mpi=pmix' or with mpirun");
}
