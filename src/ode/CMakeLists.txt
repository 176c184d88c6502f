symsweep_add_module(ode
  SOURCES
    integrator.c
  KERNEL_SOURCES
    dop853_kernel.c
  HEADERS
    dop853.h
    integrator.h
  DEPENDS backends
)
