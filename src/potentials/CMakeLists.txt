symsweep_add_module(potentials
  KERNEL_SOURCES
    analytic.c
    bonds.c
    builder.c
    dense.c
    kerr.c
    network.c
    profiles.c
    ridges.c
    sitewise.c
  HEADERS
    builder.h
    network.h
    on_site_energy.h
    potential.h
  DEPENDS backends kernels
)
