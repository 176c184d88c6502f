symsweep_add_module(optim
  SOURCES
    adam.c
    broyden.c
    lbfgs.c
    quasi_newton.c
  KERNEL_SOURCES
    adam_kernel.c
  HEADERS
    adam.h
    optim.h
    quasi_newton.h
  DEPENDS backends blas
)
