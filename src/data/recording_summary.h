// The description of a recording that `run` prints before it trains.
#pragma once

#include "data/recording.h"

// Returns lines that each end in a newline. `reader_lines` are the summary lines of the observations.
const char *recording_format_summary(Arena *arena, const char *path, const Recording *recording,
                                     StringList reader_lines);
