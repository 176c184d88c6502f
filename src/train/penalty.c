#include "train/penalty.h"

#include <cblas.h>
#include <math.h>

static constexpr double MIN_WEIGHT = 1e-3;
static constexpr double PRIOR_STRENGTH = 4;

Penalty penalty_compute(size_t parameter_count, size_t target_count) {
    return (Penalty){.weight = fmax(MIN_WEIGHT, PRIOR_STRENGTH / (double)target_count),
                     .parameter_count = parameter_count};
}

static double compute_term(Penalty penalty, const double *w) {
    return penalty.weight * cblas_ddot((int)penalty.parameter_count, w, 1, w, 1);
}

double penalty_apply(Penalty penalty, const double *w, double loss, double *gradient) {
    cblas_daxpby((int)penalty.parameter_count, 2 * penalty.weight, w, 1, 1 / loss, gradient, 1);
    return log(loss) + compute_term(penalty, w);
}

double penalty_recover_loss(Penalty penalty, const double *w, double objective) {
    return exp(objective - compute_term(penalty, w));
}
