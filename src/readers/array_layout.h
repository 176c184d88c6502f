// The layouts that all array formats share: pairs x, t, y; trajectories x with times t; or one table.
#pragma once

#include "data/observations.h"
#include "readers/array_file.h"
#include "readers/reader_spec.h"

[[nodiscard]] bool array_layout_read_observations(Arena *arena, const ArrayFile *file, const ReaderSpec *spec,
                                                  Observations *observations, Error *error);
