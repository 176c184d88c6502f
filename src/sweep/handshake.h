#pragma once

#include "base/task_control.h"
#include "mpi/communicator.h"

// Every rank calls this first. On rank 0 it fails unless all ranks have the same build and a usable back end,
// and it logs a warning if a rank is bound to fewer than `thread_count` cores.
[[nodiscard]] bool handshake_validate_ranks(Arena *arena, Communicator communicator, int thread_count,
                                            const TaskControl *control, Error *error);
