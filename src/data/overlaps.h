// The detection of states that a recording holds more than once, and the merging of overlapping trajectories.
#pragma once

#include "data/trajectories.h"

// Returns [row_count]: for each row, the index of the first row that has the same state.
const size_t *overlaps_find_first_rows(Arena *arena, const Trajectories *trajectories);

// Removes the stretches that are copies of earlier ones, joins each trajectory to one that starts at its last
// row, and makes trajectories that share a state adjacent. Shuffled pairs and overlapping windows thus become
// the trajectories that they were cut from. Replaces the arrays of `trajectories` and `gaps`, and returns the
// number of pairs that were removed.
size_t overlaps_merge(Arena *arena, Trajectories *trajectories, GapInfo *gaps);
