// NumPy's formats: one array in a .npy file, or named arrays in a .npz file, which is a ZIP archive of them.
#pragma once

#include "data/observations.h"
#include "readers/reader_spec.h"

#define NPY_MAGIC "\x93NUMPY"

[[nodiscard]] bool npy_reader_read_observations(Arena *arena, const ReaderSpec *spec,
                                                Observations *observations, Error *error);
[[nodiscard]] bool npz_reader_read_observations(Arena *arena, const ReaderSpec *spec,
                                                Observations *observations, Error *error);
