// The division of a sweep among independent processes.
#pragma once

#include "settings/ids.h"

// A run's shard depends only on its id, so that editing a sweep moves no run to another shard. A search
// belongs to the shard of its problem's id.
typedef struct {
    unsigned index, count;
} Shard;

// Parses "I/N". Shard N is shard 0, so the indices of a job array may start at 0 or at 1.
[[nodiscard]] bool shard_parse(const char *argument, Shard *shard, Error *error);
bool shard_has_id(Shard shard, Id id);
