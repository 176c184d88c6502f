#include "run/blas_threads.h"

#include <cblas.h>
#include <omp.h>

void blas_use_one_thread() {
    openblas_set_num_threads(1);
    omp_set_num_threads(1); // An OpenMP build of OpenBLAS reads this limit, which each thread has separately.
}
