// Selection of the reader for a file of observations.
#pragma once

#include "data/observations.h"
#include "readers/reader_spec.h"

// Detects the file's format from its content, and reads every row, also those with missing values. The
// observations live in `arena`. Errors do not include the path.
[[nodiscard]] bool observations_read(Arena *arena, const ReaderSpec *spec, Observations *observations,
                                     Error *error);
