// Mutual exclusion of writers without flock: a file beside the archive names its holder, whose heartbeat
// thread updates the modification time.
#pragma once

#include "base/arena.h"
#include "base/task_control.h"

typedef struct Lease Lease;

// `archive_path` is resolved. Returns null if the holder is alive. If the holder has just died on another
// host, the call waits up to 60 s for the lease to expire.
[[nodiscard]] Lease *lease_acquire(Arena *arena, const char *archive_path, const TaskControl *control,
                                   Error *error);
// Fails if another writer has acquired the lease, which is possible while this process is suspended.
[[nodiscard]] bool lease_validate(const Lease *lease, Error *error);
// Returns the result of the last heartbeat, without a system call.
bool lease_is_held_cached(const Lease *lease);
void lease_release(Lease *lease);

// Returns a description such as "process 123 on node7", or null at once if the lease is absent or stale.
const char *lease_find_holder(Arena *arena, const char *archive_path);
