// A sequential build of OpenBLAS is thread-safe only if it was made with USE_LOCKING, which it does not
// report. A BLAS or LAPACK call that several threads can reach therefore stands between these calls. With a
// threaded build they do nothing.
#pragma once

void blas_acquire_lock();
void blas_release_lock();
