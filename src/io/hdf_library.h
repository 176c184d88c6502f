// The HDF5 library as a whole. Callers do not need its header.
#pragma once

#include "base/arena.h"

// Starts HDF5 without its exit handler, which would crash on closing a file after a failed write. A program
// that writes archives must call this before any other HDF5 function, and before MPI_Init: a parallel HDF5
// that starts later shuts down in MPI_Finalize.
void hdf_initialise_library();
// Returns the name and version of the loaded HDF5 library.
const char *hdf_format_version(Arena *arena);
