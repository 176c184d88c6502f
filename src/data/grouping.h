// The assignment of observations to trajectories.
#pragma once

#include "data/observations.h"

typedef struct {
    const Observation *observation;
    double time;   // It is the observation's time, or a multiple of `fixed_step`.
    bool is_first; // The observation starts a trajectory.
} GroupedObservation;

// Returns [observations->count] entries: the trajectories in the order of their first rows, each with its
// rows in file order. Rows with missing values are included, and the times are not validated.
const GroupedObservation *grouping_sort_observations(Arena *arena, const Observations *observations);
