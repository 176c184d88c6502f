symsweep_add_module(run
  SOURCES
    blas_threads.c
    cost_estimate.c
    linear_baseline.c
    result.c
    run.c
    stored_validation.c
    validation_cache.c
  HEADERS
    blas_threads.h
    linear_baseline.h
    result.h
    run.h
    stored_validation.h
    validation_cache.h
  DEPENDS models data train evaluate settings blas openmp
)
