symsweep_add_module(evaluate
  SOURCES
    metrics.c
    rollout.c
    sample_metrics.c
    window_error.c
  HEADERS
    metric_inputs.h
    metrics.h
    rollout.h
    sample_metrics.h
    window_error.h
  DEPENDS shooting models data train blas
)
