// Queries of an MPI launcher's environment variables. None of them initialises MPI.
#pragma once

#include "base/error.h"

// Whether a launcher started this process with a rank above 0.
bool launcher_is_worker_rank();
// Whether a launcher started this process, unless the launcher reports that it is the only rank.
bool launcher_needs_mpi();
// Whether Open MPI's mpirun started this process.
bool launcher_is_mpirun();
// Whether mpirun reports that all ranks are on this node.
bool launcher_is_single_node();
// Fails if the launcher started more processes than the `rank_count` that MPI connected. Each would be a
// master.
[[nodiscard]] bool launcher_validate_rank_count(int rank_count, Error *error);
