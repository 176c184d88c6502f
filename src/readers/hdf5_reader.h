// The arrays in the root group of an HDF5 file, which may be a MATLAB v7.3 file.
#pragma once

#include "data/observations.h"
#include "readers/reader_spec.h"

bool hdf5_reader_matches_file(const char *path);
[[nodiscard]] bool hdf5_reader_read_observations(Arena *arena, const ReaderSpec *spec,
                                                 Observations *observations, Error *error);
