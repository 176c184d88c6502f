#include "io/hdf_library.h"

#include <hdf5.h>

void hdf_initialise_library() {
    H5dont_atexit();
    H5open();
    H5set_free_list_limits(-1, -1, -1, -1, -1, -1); // The attributes of a few runs exceed the default limits.
}

const char *hdf_format_version(Arena *arena) {
    unsigned major = 0, minor = 0, release = 0;
    H5get_libversion(&major, &minor, &release);
    return arena_printf(arena, "HDF5 %u.%u.%u", major, minor, release);
}
