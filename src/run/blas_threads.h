#pragma once

// Limits the calling thread's BLAS calls to one thread: more would change the bits and compete with other
// ranks. Every thread that the program starts calls this before BLAS; an OpenMP team inherits the limit.
void blas_use_one_thread();
