#include "search/shard.h"

#include <stdlib.h>
#include <string.h>

static constexpr int MAX_SHARDS = 1'000'000;

bool shard_parse(const char *argument, Shard *shard, Error *error) {
    static constexpr char DIGITS[] = "0123456789";
    const char *slash = argument + strspn(argument, DIGITS);
    bool is_fraction = slash > argument && *slash == '/' && !slash[1 + strspn(slash + 1, DIGITS)];
    unsigned long index = strtoul(argument, nullptr, 10),
                  count = is_fraction ? strtoul(slash + 1, nullptr, 10) : 0;
    if (count < 1 || count > MAX_SHARDS || index > count)
        return error_set_input(
            error, "--shard takes I/N, such as 2/8, with I at most N and N from 1 to %d; not '%s'",
            MAX_SHARDS, argument);
    *shard = (Shard){(unsigned)(index % count), (unsigned)count};
    return true;
}

bool shard_has_id(Shard shard, Id id) {
    return strtoull(id.string, nullptr, 16) % shard.count == shard.index;
}
