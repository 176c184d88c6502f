#include "readers/reader_spec.h"

#include <stdlib.h>
#include <string.h>

const char *reader_expand_path(Arena *arena, const char *path) {
    const char *home = getenv("HOME");
    return home && strncmp(path, "~/", 2) == 0 ? arena_printf(arena, "%s%s", home, path + 1) : path;
}
