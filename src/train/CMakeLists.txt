symsweep_add_module(train
  SOURCES
    loss.c
    problem.c
    tiled_samples.c
    trainer.c
  HEADERS
    loss.h
    problem.h
    tiled_samples.h
    trainer.h
  DEPENDS backends optim models data blas openmp
)
