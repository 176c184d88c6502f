// Trajectories and states in text tables. Errors name the line and the column of a bad cell.
#pragma once

#include "data/observations.h"
#include "readers/reader_spec.h"

[[nodiscard]] bool text_reader_read_observations(Arena *arena, const ReaderSpec *spec,
                                                 Observations *observations, Error *error);

// Reads a state from each row, as q1..qn, p1..pn or as a header says, into `states` [state_count, dimension].
// There is at least one. The path "-" is standard input. Errors include the path.
[[nodiscard]] bool states_read(Arena *arena, const char *path, int dimension, double **states,
                               size_t *state_count, Error *error);
// Does the same for rows with `parameter_count` parameters after the state, and sets `parameters`
// [state_count, parameter_count].
[[nodiscard]] bool states_read_with_parameters(Arena *arena, const char *path, int dimension,
                                               int parameter_count, double **states, double **parameters,
                                               size_t *state_count, Error *error);
