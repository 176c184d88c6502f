#include "sweep/handshake.h"

#include "backends/backend.h"
#include "base/build_info.h"
#include "base/strings.h"

#include <sched.h>
#include <stdio.h>
#include <unistd.h>

// Ranks from different builds exchange this struct, so its layout must never change.
typedef struct {
    char fingerprint[32], version[32], commit[64], host[128], error_message[256];
    int64_t core_count;
} RankInfo;

static RankInfo get_local_rank_info() {
    RankInfo info = {.core_count = CPU_SETSIZE};
    snprintf(info.fingerprint, sizeof info.fingerprint, "%s", build_fingerprint);
    snprintf(info.version, sizeof info.version, "%s", build_version);
    snprintf(info.commit, sizeof info.commit, "%s", build_commit);
    gethostname(info.host, sizeof info.host - 1);
    Error error;
    if (!backend_validate_selection(&error))
        snprintf(info.error_message, sizeof info.error_message, "%.*s", (int)sizeof info.error_message - 1,
                 error.message);
    cpu_set_t affinity;
    if (sched_getaffinity(0, sizeof affinity, &affinity) == 0)
        info.core_count = CPU_COUNT(&affinity);
    return info;
}

static const char *format_build(Arena *arena, const RankInfo *rank_infos, int rank) {
    const RankInfo *info = &rank_infos[rank];
    return arena_printf(arena, "rank %d on %s has %s (commit %s, %s)", rank, info->host, info->version,
                        info->commit, info->fingerprint);
}

bool handshake_validate_ranks(Arena *arena, Communicator communicator, int thread_count,
                              const TaskControl *control, Error *error) {
    RankInfo local_info = get_local_rank_info(),
             *rank_infos =
                 ARENA_NEW(arena, RankInfo, communicator.rank ? 1 : (size_t)communicator.rank_count);
    communicator_gather(communicator, &local_info, rank_infos, sizeof local_info);
    if (communicator.rank > 0)
        return true;
    int min_cores_rank = 0;
    for (int rank = 0; rank < communicator.rank_count; rank++) {
        if (!string_equals(rank_infos[rank].fingerprint, local_info.fingerprint))
            return error_set_input(error, "the ranks are from different builds of symsweep: %s, but %s",
                                   format_build(arena, rank_infos, 0), format_build(arena, rank_infos, rank));
        if (*rank_infos[rank].error_message)
            return error_set_input(error, "rank %d on %s: %s", rank, rank_infos[rank].host,
                                   rank_infos[rank].error_message);
        if (rank_infos[rank].core_count < rank_infos[min_cores_rank].core_count)
            min_cores_rank = rank;
    }
    if (rank_infos[min_cores_rank].core_count < thread_count)
        control->log_message(
            "--threads is %d, but rank %d is bound to %d core(s); give mpirun --bind-to none or "
            "--map-by slot:PE=%d, and Slurm --cpus-per-task=%d",
            thread_count, min_cores_rank, (int)rank_infos[min_cores_rank].core_count, thread_count,
            thread_count);
    return true;
}
