// The objective of the last phase: log(loss) + weight |w|^2.
#pragma once

#include <stddef.h>

typedef struct {
    double weight;
    size_t parameter_count; // the length of w
} Penalty;

// Like a Gaussian prior, the penalty has more weight when `target_count`, the number of fitted values, is
// small.
Penalty penalty_compute(size_t parameter_count, size_t target_count);

// Returns the objective, given the `loss` at `w`. `gradient` is the loss's on entry and the objective's on
// return.
double penalty_apply(Penalty penalty, const double *w, double loss, double *gradient);
// Returns the loss, given the `objective` at `w`.
double penalty_recover_loss(Penalty penalty, const double *w, double objective);
