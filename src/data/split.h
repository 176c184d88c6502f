// The division of recorded trajectories into training, validation and test rows.
#pragma once

#include "data/trajectories.h"

typedef enum : unsigned char { SUBSET_TRAIN, SUBSET_VALIDATION, SUBSET_TEST } Subset;

typedef struct {
    const Subset *subsets; // It is [row_count].
    // It is [row_count]: whether a row's state also occurs in an earlier subset, so that no sample may hold
    // it.
    const bool *is_excluded;
} Split;

// The test set has about 20% of the rows and the validation set 15%: the last complete trajectories if there
// are enough, and otherwise the end of each trajectory.
Split split_assign_rows(Arena *arena, const Trajectories *trajectories);
