// Gives the runs of simulated sources in format 1 the `validation_mse` that they were stored without.
#pragma once

#include "archive/archive.h"

// Computes `validation_mse` for each of `rows` [count] that lacks it, from its stored parameters. It writes
// to the rows, which only cache the value, and never to the file. It fails if a run cannot be read.
[[nodiscard]] bool archive_complete_validation(const Archive *archive, const SummaryRow *const *rows,
                                               size_t count, Error *error);
